"""Blanks from memes whose lines are written down, against the picture that they were drawn on."""

import numpy as np

from memetrics.analysis.memetics.picture import Box, Line, Picture
from memetrics.analysis.templates.blanks import recover_blank
from memetrics.analysis.templates.members import Member
from memetrics.features.descriptions.keypoints import find_keypoints
from tests.support.scenes import scene, written

TRUE = written(scene(3), (150, 150), "SIGN", 30, "yellow")
SIGN = Line(Box(146, 150, 230, 186), "SIGN")


def meme(top, picture=TRUE, scale=1):
    image = written(picture, (20, top), "WWWWWWWWWW", 36, "white")
    pixels = np.asarray(image.resize((round(400 * scale), round(320 * scale))))
    lines = [Line(Box(18, top + 2, 380, top + 42), "caption"), SIGN]
    lines = [Line(Box(*(round(edge * scale) for edge in each.box)), each.text) for each in lines]
    picture = Picture(pixels, lines, None)
    return Picture(pixels, lines, find_keypoints(pixels, picture.lettering))


def errors(base, *others):
    members = [Member.itself(base), *(Member.on(base, other) for other in others)]
    assert all(member.is_aligned for member in members)
    return np.abs(recover_blank(base, members) - np.asarray(TRUE, float)).mean(axis=2)


def test_each_pixel_comes_from_a_meme_without_text_there_and_a_sign_stays():
    assert errors(meme(10), meme(260)).max() <= 1


def test_a_larger_and_darker_meme_leaves_no_seam():
    darker = TRUE.point(lambda value: max(0, value - 15))
    assert errors(meme(10), meme(260, darker, 1.3))[10:52].mean() < 6


def test_what_all_cover_is_painted_out():
    base = meme(10)
    is_letter = (base.pixels != np.asarray(TRUE)).any(axis=2)
    before = np.abs(base.pixels - np.asarray(TRUE, float)).mean(axis=2)[is_letter].mean()
    assert errors(base)[is_letter].mean() < before * 2 / 3
