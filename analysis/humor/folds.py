"""Folds of near-equal size with no template in two."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...storage.errors import InputError


def grouped_folds(groups: NDArray[Any], folds: int, seed: int = 0) -> NDArray[np.int64]:
    """Each row's fold. Groups go, largest first, to the emptiest fold. Labels play no part."""
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < folds:
        raise InputError(
            f"{folds} folds need {folds} templates, and these memes have {len(sizes)}. "
            "Label more templates, or lower --folds (to 3 at least)."
        )
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    fold_of_group = np.empty(len(sizes), np.int64)
    loads = [(0, fold) for fold in range(folds)]
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        load, fold = loads[0]
        fold_of_group[group] = fold
        heapq.heapreplace(loads, (load + int(sizes[group]), fold))
    return fold_of_group[group_of_row]


@dataclass(frozen=True)
class Split:
    """All that a head sees. The test fold's labels are not in it."""

    train_x: NDArray[np.float32]
    train_y: NDArray[np.int64]
    validation_x: NDArray[np.float32]
    validation_y: NDArray[np.int64]
    test_x: NDArray[np.float32]


def split(x: NDArray[np.float32], y: NDArray[np.int64], fold_of_row: NDArray[np.int64], fold: int) -> Split:
    """Tests on `fold`, validates on the next, and standardises features by the rest."""
    test = fold_of_row == fold
    validation = fold_of_row == (fold + 1) % (fold_of_row.max() + 1)
    train = ~(test | validation)
    spread = x[train].std(axis=0, dtype=np.float64)
    centred = x - x[train].mean(axis=0, dtype=np.float64).astype(np.float32)
    scaled = centred / np.where(spread > 1e-6, spread, 1).astype(np.float32)
    return Split(scaled[train], y[train], scaled[validation], y[validation], scaled[test])
