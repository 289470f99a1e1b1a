"""Regression and ranking on real-valued scores: ridge, with a penalty for each part of the recipe.

With one penalty, a few telling numbers would drown among the hundreds of an embedding.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.linalg import inv, solve

from ..folds import Examples, grouped_folds
from .calibration import calibration, tells_classes_apart, temperature
from .fitting import Problem
from .network import Fit, Floats, Network

_ROUNDS = 6
_INNER_FOLDS = 4
_PENALTIES = (1e-2, 1e8)


def fit_regression(problem: Problem) -> Fit:
    return _fit_ridge(problem.data, problem.widths, None)


def fit_ranking(problem: Problem) -> Fit:
    """Fits the differences of all pairs of memes on one template, which is to centre each template's memes."""
    return _fit_ridge(problem.data, problem.widths, problem.data.group)


def _fit_ridge(data: Examples, widths: Sequence[int], centred_within: np.ndarray | None) -> Fit:
    """Returns the ridge fit, calibrated on inner folds. With more than two classes, each is a score of 1 or 0."""
    targets = data.score[:, None] if data.classes == 2 else np.eye(data.classes)[data.label]
    x, y = (_centred(values, centred_within) for values in (data.x, targets))
    fold_of_row = grouped_folds(data.group, min(_INNER_FOLDS, len(set(data.group))))
    folds = [fold_of_row == fold for fold in np.unique(fold_of_row)]
    grams = [(x[fold].T @ x[fold]).astype(np.float64) for fold in folds]
    moments = [(x[fold].T @ y[fold]).astype(np.float64) for fold in folds]
    gram, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)

    penalties = _likeliest_penalties(gram, moment, float(np.square(y).sum()), len(y), widths)
    ridge = np.diag(np.repeat(penalties, widths))
    held_out = np.empty(y.shape)
    for fold, own_gram, own_moment in zip(folds, grams, moments, strict=True):
        held_out[fold] = data.x[fold] @ solve(gram - own_gram + ridge, moment - own_moment, assume_a="pos")
    weights, labels = solve(gram + ridge, moment, assume_a="pos"), data.label[data.has_class]
    if data.classes == 2:
        outputs = held_out[data.has_class, 0]
        slope, shift = calibration(outputs, labels, shift=True)
        network, answers = Network.linear(weights[:, 0], 0).rescaled(slope, shift), slope * outputs + shift >= 0
    else:
        outputs = held_out + targets.mean(axis=0)
        network = Network([(weights, targets.mean(axis=0))]).rescaled(temperature(outputs, labels))
        answers = outputs.argmax(axis=1)
    chosen = {f"penalty {part}": float(penalty) for part, penalty in enumerate(penalties)}
    return Fit(network, float(np.mean(answers == labels)), chosen, tells_classes_apart(outputs, labels))


def _centred(values: Floats, groups: np.ndarray | None) -> Floats:
    means = values.mean(axis=0) if groups is None else pd.DataFrame(values).groupby(groups).transform("mean").to_numpy()
    return np.asarray(values - means, np.float32)


def _likeliest_penalties(gram: Floats, moment: Floats, squares: float, rows: int, widths: Sequence[int]) -> Floats:
    """Returns each part's penalty, by MacKay's updates. They climb a marginal likelihood, and need no held-out rows."""
    starts, penalties = np.cumsum([0, *widths[:-1]]), 10.0 * np.array(widths)
    for _ in range(_ROUNDS):
        each = np.repeat(penalties, widths)
        inverse = inv(gram + np.diag(each), assume_a="pos")
        weights = inverse @ moment
        determined = np.add.reduceat(1 - each * np.diag(inverse), starts)
        noise = (squares - np.sum(weights * (2 * moment - gram @ weights))) / max(rows - determined.sum(), 1)
        sizes = np.add.reduceat(np.square(weights).sum(axis=1), starts)
        penalties = np.clip(noise * determined / (sizes + 1e-30), *_PENALTIES)
    return np.asarray(penalties)
