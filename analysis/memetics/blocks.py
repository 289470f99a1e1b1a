"""Gathers lines into blocks of text, and puts both in reading order."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import TypeVar

import numpy as np
from scipy.sparse.csgraph import connected_components

from .picture import Box, Line

Item = TypeVar("Item")


def blocks_of(lines: Sequence[Line]) -> list[list[Line]]:
    """Returns the lines that follow each other closely and are of a like size."""
    if not lines:
        return []
    left, top, right, bottom = np.array([line.box for line in lines]).T
    sizes = np.array([line.thickness for line in lines])
    smaller = np.minimum.outer(sizes, sizes)
    across = np.maximum.outer(left, left) - np.minimum.outer(right, right)
    down = np.maximum.outer(top, top) - np.minimum.outer(bottom, bottom)
    is_next_line = (across < 0) & (down < 0.5 * smaller)
    is_next_word = (down < -0.6 * smaller) & (across < 0.4 * smaller)
    is_joined = (is_next_line | is_next_word) & (np.maximum.outer(sizes, sizes) < 2 * smaller)
    count, numbers = connected_components(is_joined, directed=False)
    blocks = [list(compress(lines, numbers == number)) for number in range(count)]
    blocks = [in_reading_order(block, lambda line: line.box) for block in blocks]
    return in_reading_order(blocks, lambda block: Box.enclosing(line.box for line in block))


def in_reading_order(items: Sequence[Item], box_of: Callable[[Item], Box]) -> list[Item]:
    """Sorts things into rows from the top, and each row from the left."""
    rows: list[list[Item]] = []
    for item in sorted(items, key=lambda item: box_of(item).top + box_of(item).bottom):
        if rows and all(_are_side_by_side(box_of(other), box_of(item)) for other in rows[-1]):
            rows[-1].append(item)
        else:
            rows.append([item])
    return [item for row in rows for item in sorted(row, key=lambda item: box_of(item).left)]


def _are_side_by_side(one: Box, other: Box) -> bool:
    shared = one.shared_with(other)
    return shared.height > 0.5 * min(one.height, other.height) and shared.width < 0.5 * min(one.width, other.width)
