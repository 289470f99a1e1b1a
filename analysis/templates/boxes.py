"""Learns where a family's captions go, and sorts a meme's lines into those boxes. All is in the base's frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_high

import numpy as np
from numpy.typing import NDArray

from ..memetics.blocks import blocks_of, in_reading_order
from ..memetics.picture import Box, Line
from ..memetics.text import text_of

_SAME_PLACE = 0.4
_USED_BY = 0.25
_LEVEL = 4  # degrees
_MARGIN = 0.15  # of a line's thickness, which OCR leaves around its letters
_SPREAD = (15, 85)  # percentiles, so that one stray caption does not stretch a box


@dataclass(frozen=True)
class TextBox:
    """A rectangle in pixels, turned clockwise about its middle."""

    x: float
    y: float
    width: float
    height: float
    angle: float
    outlined: bool

    def distance_to(self, line: Line) -> tuple[float, float]:
        """Returns how far the line's middle lies outside the box, and how far from its middle."""
        middle = np.array([self.x + self.width / 2, self.y + self.height / 2])
        offset = _turned(line.outline.mean(axis=0) - middle, -self.angle)
        outside = np.maximum(np.abs(offset) - [self.width / 2, self.height / 2], 0)
        return math.hypot(*outside), math.hypot(*offset)


def learn_boxes(captions: Sequence[Sequence[Line]]) -> list[TextBox]:
    """Returns, in reading order, the places that a good share of the memes have text in."""
    memes = [blocks_of(lines) for lines in captions if lines]
    if not memes:
        return []
    # Those with the usual number of blocks come first. In others, two captions touch, or one has fallen apart.
    usual = median_high(map(len, memes))
    memes.sort(key=lambda blocks: abs(len(blocks) - usual))
    places: list[list[list[Line]]] = []
    for blocks in memes:
        _add_to_places(places, blocks)
    places.sort(key=len, reverse=True)
    common = sum(len(place) >= max(2, _USED_BY * len(memes)) for place in places)
    used = places[: max(common, usual)]
    return [_box_around(place) for place in in_reading_order(used, _usual_extent)]


def with_other_half(boxes: list[TextBox], frame: Box) -> list[TextBox]:
    """Completes a lone outlined caption at the top or the bottom to the usual pair, so a lower one stays second."""
    if len(boxes) != 1:
        return boxes
    [box] = boxes
    opposite = replace(box, y=frame.height - box.y - box.height)
    is_centred = abs(box.x + box.width / 2 - frame.width / 2) < 0.1 * frame.width
    is_at_an_edge = abs(opposite.y - box.y) > frame.height / 2
    if box.outlined and is_centred and is_at_an_edge:
        return sorted([box, opposite], key=lambda each: each.y)
    return boxes


def fill_boxes(boxes: Sequence[TextBox], lines: Sequence[Line]) -> list[str]:
    """Returns the text of each box. A line belongs to the nearest."""
    filled: list[list[Line]] = [[] for _ in boxes]
    for line in lines:
        distances = [box.distance_to(line) for box in boxes]
        filled[distances.index(min(distances))].append(line)
    return [text_of(line for block in blocks_of(own) for line in block) for own in filled]


def _add_to_places(places: list[list[list[Line]]], blocks: Sequence[list[Line]]) -> None:
    """Adds each of one meme's blocks to the place that it overlaps. One that spans two places is passed over."""
    extents = [_usual_extent(place) for place in places]
    joining: dict[int, list[Line]] = {}
    for block in blocks:
        own = Box.enclosing(line.box for line in block)
        overlapped = [number for number, extent in enumerate(extents) if _overlap(own, extent) > _SAME_PLACE]
        if not overlapped:
            places.append([block])
        elif len(overlapped) == 1:
            joining.setdefault(overlapped[0], []).extend(block)
    for number, lines in joining.items():
        places[number].append(lines)


def _usual_extent(blocks: Sequence[Sequence[Line]]) -> Box:
    extents = [Box.enclosing(line.box for line in block) for block in blocks]
    return Box(*np.median(extents, axis=0).astype(int).tolist())


def _overlap(one: Box, other: Box) -> float:
    """Returns the share of the smaller box that lies in the larger."""
    shared = one.shared_with(other)
    return max(0, shared.width) * max(0, shared.height) / max(1, min(one.area, other.area))


def _box_around(blocks: Sequence[Sequence[Line]]) -> TextBox:
    lines = [line for block in blocks for line in block]
    angle = float(np.median([line.angle for line in lines]))
    angle = round(angle) if abs(angle) > _LEVEL else 0
    starts = []
    ends = []
    for block in blocks:
        corners = _turned(np.concatenate([line.outline for line in block]), -angle)
        margin = _MARGIN * np.median([line.thickness for line in block])
        starts.append(corners.min(axis=0) + margin)
        ends.append(corners.max(axis=0) - margin)
    start = np.percentile(starts, _SPREAD[0], axis=0)
    end = np.percentile(ends, _SPREAD[1], axis=0)
    width, height = np.maximum(end - start, 1).tolist()
    x, y = _turned((start + end) / 2, angle).tolist()
    outlined = 2 * sum(line.outlined for line in lines) >= len(lines)
    return TextBox(x - width / 2, y - height / 2, width, height, angle, outlined)


def _turned(points: NDArray[np.floating], degrees: float) -> NDArray[np.floating]:
    """Turns points clockwise on the screen, about the origin."""
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    return np.asarray(points @ [[cos, sin], [-sin, cos]])
