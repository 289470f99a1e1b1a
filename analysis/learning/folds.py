"""Which rows a fit trains on, tunes on and is tested on.

Each row gets a fold number, and rows of one group get the same. A `Fold` says which numbers one fit holds out.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...storage.errors import InputError

NO_CLASS = -1
TEST_SPLIT = 0
TUNING_SPLIT = 1
TRAINING_SPLIT = 2
"""The fold numbers of rows that follow a data set's own splits."""
CURVE_SHARES = (0.125, 0.25, 0.5)
"""The shares of the training rows that a learning curve is fitted on."""
_TUNING_FOLDS = 10


@dataclass(frozen=True)
class Fold:
    """The fold numbers that one fit holds out. It trains on all the others."""

    test: int | None
    """None for the fit of a model that is saved."""
    tuning: int
    """Where a head chooses its settings. A head on scores trains on this too, as it makes inner folds of its own."""


def rotating_folds(count: int) -> list[Fold]:
    """Returns the humor paper's rotation: each fold is tested once, by a fit that is tuned on the next."""
    return [Fold(test=number, tuning=(number + 1) % count) for number in range(count)]


def tuning_folds(groups: NDArray[Any], has_class: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Returns each row's fold, where one of ten is to stand in for a validation split. Few groups get fewer."""
    count = len(np.unique(groups[has_class]))
    if count < 2:
        raise InputError(
            "A model needs labels on two templates or groups, to check itself. Label more, or check --group-by."
        )
    return grouped_folds(groups, min(_TUNING_FOLDS, count), has_class)


def shuffle_within(strata: NDArray[np.integer]) -> NDArray[np.int64]:
    """Returns a permutation of the rows that keeps each in its stratum."""
    order = np.arange(len(strata))
    for stratum in np.unique(strata):
        rows = strata == stratum
        order[rows] = np.random.default_rng(0).permutation(order[rows])
    return order


def grouped_folds(groups: NDArray[Any], folds: int, tested: NDArray[np.bool_] | None = None) -> NDArray[np.int64]:
    """Returns each row's fold, in near-equal sizes. Rows that are not `tested` join their group's, and move none."""
    if tested is None:
        return _balanced(groups, folds)
    group_of_row, names = pd.factorize(groups, sort=True)
    fold_of_group = np.full(len(names), -1)
    fold_of_group[group_of_row[tested]] = _balanced(group_of_row[tested], folds)
    untested = np.flatnonzero(fold_of_group < 0)
    fold_of_group[untested] = np.arange(len(untested)) % folds
    return np.asarray(fold_of_group[group_of_row], np.int64)


def _balanced(groups: NDArray[Any], folds: int) -> NDArray[np.int64]:
    """Returns each row's fold, having put each group, largest first, into the emptiest."""
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < folds:
        raise InputError(
            f"{folds} folds need {folds} templates, groups or memes that are no copies, and these have {len(sizes)}. "
            "Use fewer folds (--folds, 3 at least), label more, or check --group-by."
        )
    shuffled = np.random.default_rng(0).permutation(len(sizes))
    fold_of_group = np.empty(len(sizes), np.int64)
    loads = [(0, fold) for fold in range(folds)]
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        load, fold = loads[0]
        fold_of_group[group] = fold
        heapq.heapreplace(loads, (load + int(sizes[group]), fold))
    return fold_of_group[group_of_row]


def subsample(fold_of_row: NDArray[np.int64], has_class: NDArray[np.bool_], share: float) -> NDArray[np.bool_]:
    """Chooses that share of each fold's rows, and one with a class at least. A larger share holds a smaller one."""
    draws = np.random.default_rng(0).random(len(fold_of_row))
    strata = 2 * fold_of_row + has_class
    chosen = np.zeros(len(draws), bool)
    for stratum in np.flatnonzero(np.bincount(strata)):
        rows = np.flatnonzero(strata == stratum)
        count = math.ceil(share * len(rows))
        chosen[rows[np.argpartition(draws[rows], count - 1)[:count]]] = True
    return chosen


@dataclass(frozen=True)
class Examples:
    """The labelled memes as a head sees them, a row each."""

    x: NDArray[np.float32]
    label: NDArray[np.int64]
    score: NDArray[np.float64]
    group: NDArray[np.int64]
    classes: int = 2
    """How many there are. They are numbered from 0, and some may be absent from these rows."""

    @property
    def has_class(self) -> NDArray[np.bool_]:
        return np.asarray(self.label != NO_CLASS)

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Examples":
        return Examples(self.x[rows], self.label[rows], self.score[rows], self.group[rows], self.classes)


@dataclass(frozen=True)
class TemplateFolds:
    """The folds of `memetrics cv`, as a scikit-learn splitter. Pass the templates as `groups`.

    Args:
        n_splits: The number of folds.

    >>> x, y, groups = features.dataset("minilm", "humor")
    >>> [len(test) for _, test in TemplateFolds(3).split(x, y, groups)]
    [8, 8, 8]
    """

    n_splits: int = 10

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[tuple[NDArray[np.intp], ...]]:  # noqa: N803
        if groups is None:
            raise InputError("TemplateFolds needs each meme's template. Pass the groups that `dataset` gives.")
        fold_of_row = grouped_folds(np.asarray(groups), self.n_splits)
        for fold in range(self.n_splits):
            yield np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:  # noqa: N803
        return self.n_splits
