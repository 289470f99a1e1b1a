"""Folds of near-equal size with no template in two."""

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


def grouped_folds(groups: NDArray[Any], folds: int, tested: NDArray[np.bool_] | None = None) -> NDArray[np.int64]:
    """Returns each row's fold. Rows that are not `tested` join their group's, and have no say in it."""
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
            f"{folds} folds need {folds} templates, and these memes have {len(sizes)}. "
            "Label more templates, or use fewer folds (--folds, 3 at least)."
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
    draws, kinds = np.random.default_rng(0).random(len(fold_of_row)), 2 * fold_of_row + has_class
    chosen = np.zeros(len(draws), bool)
    for rows in (np.flatnonzero(kinds == kind) for kind in np.flatnonzero(np.bincount(kinds))):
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
