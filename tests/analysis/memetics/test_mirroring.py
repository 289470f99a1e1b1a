"""What is derived for a mirror image, against what is found in the image once it is really mirrored."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_images

from memetrics.analysis.memetics.comparison import compare
from memetrics.analysis.memetics.layout import find_layout
from memetrics.analysis.memetics.mirroring import mirrored_layout, mirrored_picture
from memetrics.analysis.memetics.picture import Box, Keypoints, Line, Picture
from memetrics.analysis.memetics.retrieval import ImageIndex, Signature, shortlist_of
from memetrics.features.descriptions.keypoints import find_keypoints
from tests.analysis.memetics.test_matching import compared
from tests.support.scenes import recompressed, scene, with_sticker


def described(image, lines=()):
    pixels = np.asarray(image)
    return Picture(pixels, list(lines), find_keypoints(pixels, np.zeros(pixels.shape[:2], bool)))


def beside(*parts):
    return Image.fromarray(np.hstack(parts))


def test_derived_features_are_those_of_the_mirrored_photo():
    photo = Image.fromarray(load_sample_images().images[0])
    derived, real = mirrored_picture(described(photo)), described(ImageOps.mirror(photo))
    likeness = derived.keypoints.descriptors.astype(float) @ real.keypoints.descriptors.astype(float).T / 512**2
    offsets = derived.keypoints.places - real.keypoints.places[likeness.argmax(axis=1)]
    assert np.array_equal(derived.pixels, real.pixels)
    assert np.median(likeness.max(axis=1)) > 0.99
    assert (np.abs(offsets).max(axis=1) < 1).mean() > 0.75  # coarser octaves sample other columns
    assert np.median(offsets, axis=0) == pytest.approx([0, 0], abs=0.1)


def test_lines_and_panels_change_sides():
    image = beside(np.full((320, 60, 3), 255, np.uint8), scene(5, (160, 320)), scene(7, (300, 320)))
    picture = described(image, [Line(Box(70, 10, 150, 40), "left")])
    assert mirrored_picture(picture).lines == [Line(Box(370, 10, 450, 40), "left")]
    derived = mirrored_layout(find_layout(described(image)), image.width)
    real = find_layout(described(ImageOps.mirror(image)))
    assert len(real.panels) == 2
    assert np.array([derived.content, *sorted(derived.panels)]) == pytest.approx(
        np.array([real.content, *sorted(real.panels)]), abs=2
    )


def test_a_mirrored_repost_is_a_copy():
    comparison = compared(recompressed(ImageOps.mirror(scene(20)).resize((340, 272)), 40), scene(20))
    assert (comparison.mirrored, bool(comparison.novelty)) == (True, False)
    assert min(comparison.share, comparison.their_share) > 0.9


def test_each_region_is_where_its_own_image_has_the_element():
    sticker = scene(2, (170, 170))
    ours, theirs = (
        with_sticker(scene(8), sticker, (30, 100)),
        with_sticker(scene(9), ImageOps.mirror(sticker), (60, 20)),
    )
    comparison = compared(ours, theirs)
    assert (comparison.mirrored, comparison.novelty.other_imagery) == (True, True)
    assert np.multiply(comparison.region, ours.size * 2) == pytest.approx([30, 100, 200, 270], abs=15)
    assert np.multiply(comparison.their_region, ours.size * 2) == pytest.approx([60, 20, 230, 190], abs=25)


def test_a_symmetric_subject_is_mirrored_only_if_the_rest_is():
    half = scene(4, (110, 320))
    image = beside(scene(5, (100, 320)), half, ImageOps.mirror(half), scene(7, (100, 320)))
    straight, mirrored = compared(image, recompressed(image, 40)), compared(image, ImageOps.mirror(image))
    assert (straight.mirrored, mirrored.mirrored, mirrored.share > 0.9) == (False, True, True)


@pytest.mark.parametrize(("features", "matches"), [(9, [True, False]), (20, [True, True])])
def test_a_mirrored_match_needs_more_features_than_a_straight_one(features, matches):
    ours = described(scene(20))
    chosen = np.unique(ours.keypoints.places[:200], axis=0, return_index=True)[1][::3][:features]
    few = replace(ours, keypoints=Keypoints(ours.keypoints.places[chosen], ours.keypoints.descriptors[chosen]))
    layout = find_layout(ours)
    assert [bool(compare(few, layout, theirs, layout)) for theirs in (ours, mirrored_picture(ours))] == matches


def test_unrelated_pictures_match_neither_way():
    assert compared(scene(20), ImageOps.mirror(scene(23))) is None


def test_the_index_finds_a_mirrored_element_by_its_features_alone():
    sticker = scene(2, (170, 170))
    images = [scene(seed) for seed in range(30, 50)]
    images[3] = with_sticker(images[3], sticker, (30, 100))
    images[17] = with_sticker(images[17], ImageOps.mirror(sticker), (200, 40))
    signatures = [Signature(np.zeros(2, np.float32), described(image).keypoints.descriptors) for image in images]
    assert 17 in shortlist_of([ImageIndex(range(20), signatures).rank(signatures[3], 2)], 2)
