import cv2
import numpy as np
import pytest

from memetrics.analysis.memetics.picture import Box, Line
from memetrics.analysis.templates.boxes import fill_boxes, learn_boxes


def line(text, left, top, right, bottom):
    return Line(Box(left, top, right, bottom), text, outlined=True)


def test_captions_keep_their_box_when_they_touch_or_one_is_missing():
    upper, lower = line("up", 50, 0, 350, 40), line("down", 50, 100, 350, 140)
    touching = [line("a", 0, 0, 400, 40), line("b", 0, 40, 400, 80), line("c", 0, 90, 400, 130)]
    boxes = learn_boxes([touching, [upper, lower], [lower], [upper, lower]])
    assert fill_boxes(boxes, touching[:1] + touching[2:]) == ["a", "c"]
    assert fill_boxes(boxes, [lower]) == ["", "down"]


def test_columns_are_read_one_after_the_other():
    lines = [
        line("1", 0, 0, 150, 30),
        line("3", 250, 2, 400, 32),
        line("2", 0, 30, 150, 60),
        line("4", 250, 32, 400, 62),
    ]
    assert fill_boxes(learn_boxes([lines, lines]), lines) == ["1 2", "3 4"]


def test_a_label_that_one_meme_adds_makes_no_box():
    usual = [line("caption", 50, 0, 350, 40)]
    assert len(learn_boxes([usual, usual, [*usual, line("stray", 0, 300, 80, 330)], usual])) == 1


@pytest.mark.parametrize("angle", [-20, 0, 25])
def test_a_slanted_caption_gives_a_box_at_its_angle(angle):
    bottom_left, *others = cv2.boxPoints(((200, 150), (240, 40), angle))
    slanted = Line.at(np.array([*others, bottom_left]).round().astype(np.int32))
    [box] = learn_boxes([[slanted]])
    assert (box.x + box.width / 2, box.y + box.height / 2, box.angle) == pytest.approx((200, 150, angle), abs=1)
    assert (box.width, box.height) == pytest.approx((228, 28), abs=2)  # less the margin that OCR leaves
