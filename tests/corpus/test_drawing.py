import numpy as np
import pytest
from PIL import Image

from memetrics.corpus.drawing import draw_meme

BLUE = Image.new("RGB", (300, 300), "blue")


def lettered_thirds(boxes):
    is_white = np.asarray(draw_meme(BLUE, boxes)).min(axis=2) > 240
    return [bool(third.any()) for third in np.array_split(is_white, 3)]


@pytest.mark.parametrize(
    ("boxes", "thirds"),
    [([], [0, 0, 0]), (["top"], [1, 0, 0]), (["", "bottom"], [0, 0, 1]), (["top", "one", "two"], [1, 0, 1])],
)
def test_the_first_box_is_on_top_and_the_rest_below(boxes, thirds):
    assert lettered_thirds(boxes) == thirds


@pytest.mark.parametrize("text", ["word " * 10_000, "w" * 50_000])
def test_a_long_caption_gets_a_band_and_leaves_the_picture_whole(text):
    meme = np.asarray(draw_meme(BLUE, [text]))
    assert 600 < len(meme) < 1500
    assert (meme[-600:] == (0, 0, 255)).all()
    assert meme[:-600].any()
    assert not meme[:-600, [0, -1]].any()  # no letter is cut off at a side
