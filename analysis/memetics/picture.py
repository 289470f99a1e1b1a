"""What is known of one image. All coordinates are pixels of its working copy."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
Mask = NDArray[np.bool_]


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, mask: Mask) -> "Box":
        rows = np.flatnonzero(mask.any(axis=1))
        columns = np.flatnonzero(mask.any(axis=0))
        if not len(rows):
            return cls(0, 0, 0, 0)
        return cls(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)

    @classmethod
    def enclosing(cls, boxes: Iterable["Box"]) -> "Box":
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    def shared_with(self, other: "Box") -> "Box":
        """Returns what lies in both. Where there is a gap between them, its width or height is negative."""
        return Box(
            max(self.left, other.left),
            max(self.top, other.top),
            min(self.right, other.right),
            min(self.bottom, other.bottom),
        )

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


@dataclass(frozen=True)
class Line:
    box: Box
    text: str | None
    """None where the line was found but not read."""
    corners: tuple[tuple[int, int], ...] = ()
    """Clockwise from the top left of its text. Without them, the line fills its box."""
    outlined: bool = False
    """Whether it was read as white letters with a dark edge."""

    @classmethod
    def at(cls, corners: NDArray[np.int32]) -> "Line":
        """Returns an unread line with these corners."""
        box = Box(*map(int, corners.min(axis=0)), *map(int, corners.max(axis=0)))
        return cls(box, None, tuple((int(x), int(y)) for x, y in corners))

    @property
    def outline(self) -> NDArray[np.float32]:
        left, top, right, bottom = self.box
        return np.array(self.corners or [(left, top), (right, top), (right, bottom), (left, bottom)], np.float32)

    @property
    def length(self) -> float:
        return math.dist(self.outline[0], self.outline[1])

    @property
    def angle(self) -> float:
        """Degrees, clockwise."""
        across, down = self.outline[1] - self.outline[0]
        return math.degrees(math.atan2(down, across))

    @property
    def thickness(self) -> float:
        return max(1, math.dist(self.outline[0], self.outline[3]))


@dataclass(frozen=True)
class Keypoints:
    places: NDArray[np.float32]
    descriptors: NDArray[np.uint8]

    @classmethod
    def none(cls) -> "Keypoints":
        return cls(np.empty((0, 2), np.float32), np.empty((0, 128), np.uint8))


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    """RGB."""
    lines: list[Line]
    keypoints: Keypoints

    @property
    def frame(self) -> Box:
        return Box(0, 0, self.pixels.shape[1], self.pixels.shape[0])

    @cached_property
    def grey(self) -> Pixels:
        return cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)

    @cached_property
    def lettering(self) -> Mask:
        return text_mask(self.pixels, self.lines)


def text_mask(pixels: Pixels, lines: Iterable[Line]) -> Mask:
    mask = np.zeros(pixels.shape[:2], bool)
    for line in lines:
        left, top, right, bottom = line.box
        margin = 2 + min(line.box.width, line.box.height) // 10
        mask[max(0, top - margin) : bottom + margin, max(0, left - margin) : right + margin] = True
    return mask


def grown(mask: Pixels, side: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)) > 0


def opened(mask: Pixels, side: int) -> Pixels:
    """Returns the mask, as bytes, without whatever is thinner than `side`."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((side, side), np.uint8))


def closed(mask: Pixels, side: int) -> Pixels:
    """Returns the mask, as bytes, with gaps narrower than `side` filled."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
