"""The area under the ROC curve: how often a meme of a class is rated likelier to be of it than another meme.

With more than two classes, it is the mean over those that occur, each against the rest.
"""

import numpy as np
from sklearn.metrics import roc_auc_score


def auroc(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    classes = _classes(labels, probabilities)
    areas = [roc_auc_score(labels == each, probabilities[:, each], sample_weight=weights) for each in classes]
    return float(np.mean(areas)) if areas else np.nan


def aurocs(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    areas = [_areas(labels == each, probabilities[:, each], weights) for each in _classes(labels, probabilities)]
    return np.ma.masked_invalid(areas or [np.full(len(weights), np.nan)]).mean(axis=0).filled(np.nan)  # type: ignore[no-any-return]


def _classes(labels: np.ndarray, probabilities: np.ndarray) -> list[int]:
    present = np.unique(labels).tolist()
    if len(present) < 2:
        return []
    return [1] if probabilities.shape[1] == 2 else present


def _areas(is_positive: np.ndarray, ratings: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.flatnonzero(~is_positive)[np.argsort(ratings[~is_positive])]
    negatives = np.pad(weights[:, order].cumsum(axis=1), [(0, 0), (1, 0)])
    below = np.searchsorted(ratings[order], ratings[is_positive], "left")
    not_above = np.searchsorted(ratings[order], ratings[is_positive], "right")
    positives = weights[:, is_positive]
    wins = np.sum(positives * (negatives[:, below] + negatives[:, not_above]), axis=1) / 2  # a tie is half a win
    with np.errstate(invalid="ignore"):
        return np.asarray(wins / (positives.sum(axis=1) * negatives[:, -1]))
