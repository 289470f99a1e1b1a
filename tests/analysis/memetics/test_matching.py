import numpy as np
from PIL import Image, ImageOps

from memetrics.analysis.memetics.comparison import compare
from memetrics.analysis.memetics.layout import find_layout
from memetrics.analysis.memetics.picture import Picture
from memetrics.analysis.memetics.retrieval import ImageIndex, Signature, shortlist_of
from memetrics.analysis.memetics.text import letters
from memetrics.analysis.memetics.trends import same_texts
from memetrics.features.descriptions.keypoints import find_keypoints
from tests.support.scenes import scene, with_sticker


def compared(*images):
    pictures = [np.asarray(image) for image in images]
    pictures = [Picture(each, [], find_keypoints(each, np.zeros(each.shape[:2], bool))) for each in pictures]
    return compare(*(part for picture in pictures for part in (picture, find_layout(picture))))


def test_a_pasted_face_is_novel():
    assert compared(scene(20), with_sticker(scene(20), scene(22, (110, 110)), (150, 100))).novelty.other_imagery


def test_a_picture_in_other_colours_is_another_template_but_a_grey_one_is_not():
    picture = scene(20)
    lightness, blueness, redness = picture.convert("YCbCr").split()
    opposite = Image.merge("YCbCr", [lightness, *map(ImageOps.invert, (blueness, redness))]).convert("RGB")
    others = (opposite, picture.convert("L").convert("RGB"))
    assert [compared(picture, other).is_same_picture for other in others] == [False, True]


def test_a_second_view_of_one_subject_is_not_the_same_picture():
    """Seen from elsewhere, near things shift against far ones."""
    first = np.asarray(scene(20))
    rows, columns = np.indices(first.shape[:2])
    shifts = np.asarray(
        Image.fromarray(np.random.default_rng(0).uniform(-14, 14, (2, 8, 10)).astype("f")[0]).resize((400, 320))
    )
    second = first[(rows + shifts[::-1]).astype(int).clip(0, 319), (columns + shifts).astype(int).clip(0, 399)]
    assert compared(first, second) is None


def test_the_approximate_index_finds_a_small_shared_element():
    rng = np.random.default_rng(0)
    centres = rng.integers(0, 120, (300, 128))
    descriptors = (centres[rng.integers(300, size=(120, 500))] + rng.integers(0, 30, (120, 500, 128))).astype(np.uint8)
    descriptors[7, :25] = descriptors[110, :25] + rng.integers(0, 6, (25, 128))
    signatures = [Signature(np.zeros(16, np.float32), each) for each in descriptors]
    shortlist = shortlist_of([ImageIndex(range(120), signatures).rank(signatures[7], 2)], 2)
    assert (110 in shortlist, len(shortlist) <= 4) == (True, True)


def test_texts_match_through_dropped_spaces_but_not_by_a_stock_phrase():
    texts = [
        "One does not simply walk into Mordor",
        "0NEDOES NOT SIMPLYWALK INTOM0RDOR!",
        "one does not simply forget the keys at home",
    ]
    assert same_texts(list(map(letters, [*texts, "oh no", "oh no"])), range(5)) == {0: [1], 1: [0]}
