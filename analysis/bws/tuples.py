"""A balanced design: which items are shown together, and in which positions."""

import math
import random
from collections import Counter
from itertools import combinations

import numpy as np

from ...storage.errors import InputError
from .judgments import Ints

TUPLE_SIZE = 4
TUPLES_PER_TASK = 3
PAPER_TUPLES_PER_ITEM = 1.5

_TWICE_IN_A_TUPLE = 10**9
_TWICE_IN_A_TASK = 1.5
_PATIENCE = 20_000
_ATTEMPTS = 200


def design_tuples(items: int, per_item: float = PAPER_TUPLES_PER_ITEM, *, seed: int = 0) -> Ints:
    """Returns tuples to show, as rows of four item numbers.

    Items are shown equally often, and equally often in each position, to within one. Any item is linked to any other
    by a chain of tuples. Where it can be avoided, no pair meets twice and three tuples in a task share no item.

    Args:
        items: How many items there are. They are numbered from 0.
        per_item: How many tuples to make for each item, 0.5 at least.
        seed: The same seed gives the same design.

    >>> design_tuples(12).shape
    (18, 4)
    """
    if items < TUPLE_SIZE or per_item < 0.5:
        raise InputError(f"A design needs at least {TUPLE_SIZE} items and 0.5 tuples an item; this has {items} items.")
    rng = np.random.default_rng(seed)
    for _ in range(_ATTEMPTS):
        # Dealing the items out in turn, one position after another, gives both kinds of balance.
        positions = np.resize(rng.permutation(items), (TUPLE_SIZE, math.ceil(per_item * items)))
        draft = _Draft(rng.permuted(positions, axis=1).T.tolist(), items)
        draft.improve(random.Random(int(rng.integers(2**32))))
        tuples = np.array(draft.tuples)
        if all(len(set(row)) == TUPLE_SIZE for row in draft.tuples) and _is_connected(tuples, items):
            return tuples
    raise InputError(f"Found no connected design for {items} items. Raise the tuples an item, or change the seed.")


class _Draft:
    """Tuples that are improved by swapping two items of the same position, which keeps the balance."""

    def __init__(self, tuples: list[list[int]], items: int) -> None:
        self.tuples = tuples
        self._pairs = Counter(_pair(*pair) for row in tuples for pair in combinations(row, 2))
        self._in_task = Counter((number // TUPLES_PER_TASK, item) for number, row in enumerate(tuples) for item in row)
        self._unavoidable = math.ceil(self._pairs.total() / math.comb(items, 2))

    def improve(self, rng: random.Random) -> None:
        slots = [(row, place) for row in range(len(self.tuples)) for place in range(TUPLE_SIZE)]
        faulty = slots
        in_vain = 0
        while in_vain < min(_PATIENCE, 100 * len(slots)):
            # Only a fault's own slot is watched for speed, so all are checked before the end.
            faulty = list(filter(self._is_faulty, faulty)) or list(filter(self._is_faulty, slots))
            if not faulty:
                return
            for row, place in faulty:
                other = rng.randrange(len(self.tuples))
                change = self._swap(row, other, place)
                if change > 0:
                    self._swap(row, other, place)
                in_vain = 0 if change < 0 else in_vain + 1

    def _is_faulty(self, slot: tuple[int, int]) -> bool:
        row, place = slot
        item = self.tuples[row][place]
        return self._in_task[row // TUPLES_PER_TASK, item] > 1 or any(
            self._pairs[pair] > self._unavoidable for pair in self._pairs_of(row, place)
        )

    def _pairs_of(self, row: int, place: int) -> list[tuple[int, int]]:
        items = self.tuples[row]
        return [_pair(items[place], other) for at, other in enumerate(items) if at != place]

    def _swap(self, first: int, second: int, place: int) -> float:
        one = self.tuples[first][place]
        other = self.tuples[second][place]
        return self._put(first, place, other) + self._put(second, place, one)

    def _put(self, row: int, place: int, item: int) -> float:
        """Replaces an item, and returns the change in cost."""
        change = self._count(row, place, -1)
        self.tuples[row][place] = item
        return change + self._count(row, place, +1)

    def _count(self, row: int, place: int, step: int) -> float:
        """Adds a slot to the counts or takes it out. A repeat costs as much as there are others like it."""
        key = (row // TUPLES_PER_TASK, self.tuples[row][place])
        cost = _TWICE_IN_A_TASK * _shift(self._in_task, key, step)
        for pair in self._pairs_of(row, place):
            cost += _shift(self._pairs, pair, step) + _TWICE_IN_A_TUPLE * (pair[0] == pair[1])
        return step * cost


def _shift(counts: Counter[tuple[int, int]], key: tuple[int, int], step: int) -> int:
    before = counts[key]
    counts[key] = before + step
    return min(before, before + step)


def _pair(first: int, second: int) -> tuple[int, int]:
    return (first, second) if first < second else (second, first)


def _is_connected(tuples: Ints, items: int) -> bool:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = (tuples[:, :-1].ravel(), tuples[:, 1:].ravel())
    return bool(connected_components(coo_array((np.ones(len(ends[0])), ends), (items, items)), directed=False)[0] == 1)
