import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.datasets import load_sample_images

from memetrics.analysis.memetics.picture import text_mask
from memetrics.features.descriptions.ocr import find_lines


@pytest.mark.parametrize("small_print", [False, True])
def test_a_photo_is_not_taken_for_one_large_letter(small_print):
    portrait = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
    photos = [portrait, portrait.crop((130, 60, 390, 340)), *map(Image.fromarray, load_sample_images().images)]
    for photo in photos:
        pixels = np.asarray(photo.resize((400, 400)))
        assert text_mask(pixels, find_lines(pixels, small_print=small_print)).mean() < 0.25
