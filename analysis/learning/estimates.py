"""One metric of some predictions: its value, its interval, and the level that chance gives.

The paper's standard error treats its 80 scores as independent, but every seed is tested on the same
memes. So the intervals here come from `resampling`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from .metrics import METRICS
from .predictions import answers_in, likeliest, probabilities_in
from .resampling import Interval, Statistic, interval_of, redrawn


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: Interval
    chance: float
    """What an answer that is blind to the meme scores."""
    shuffled: float | None = None
    """What the same procedure scores on shuffled labels, if that was run."""

    @property
    def without_chance(self) -> str:
        return f"{100 * self.value:.1f} ({self._range})"

    def __str__(self) -> str:
        return f"{100 * self.value:.1f} ({self._range}; chance {100 * self.chance:.1f})"

    @property
    def _range(self) -> str:
        low, high = self.interval
        return f"{100 * low:.1f} to {100 * high:.1f}"


def estimate_of(predictions: pd.DataFrame, metric: str) -> Estimate | None:
    """Returns None where the metric is undefined, as AUROC is on memes of one class."""
    value = value_of(predictions, metric)
    if value is None:
        return None
    return Estimate(value, interval_of(_bootstrap(predictions, metric)), _chance(predictions, metric))


def value_of(predictions: pd.DataFrame, metric: str) -> float | None:
    """Returns the metric's mean over the parts that define it, or None if none does."""
    function = _function(METRICS[metric].path)
    labels, outputs = _inputs(predictions, metric)
    parts = predictions.groupby(_parts(predictions, metric)).indices.values()
    values = pd.Series([function(labels[rows], outputs[rows], np.ones(len(rows))) for rows in parts]).dropna()
    return float(values.mean()) if len(values) else None


def values_of(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Returns every metric that one fit's predictions define, with no interval."""
    values = {}
    for name, metric in METRICS.items():
        outputs = probabilities if metric.on_probabilities else likeliest(probabilities)
        values[name] = float(_function(metric.path)(labels, outputs, np.ones(len(labels))))
    return {name: value for name, value in values.items() if not np.isnan(value)}


def gain_of(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> Estimate | None:
    """Returns by how much the first predictions beat the second, which are of the same memes and groups."""
    first_value = value_of(first, metric)
    second_value = value_of(second, metric)
    if first_value is None or second_value is None:
        return None
    first_draws = _bootstrap(first, metric)
    second_draws = _bootstrap(second, metric)
    paired = min(len(first_draws), len(second_draws))
    return Estimate(first_value - second_value, interval_of(first_draws[:paired] - second_draws[:paired]), chance=0)


def _parts(predictions: pd.DataFrame, metric: str) -> np.ndarray:
    """Numbers the parts that are scored apart: each seed's predictions, with all folds together.

    Two fits' probabilities are not on one scale, so a metric on those keeps the folds apart too, unless each fold has
    only one class.
    """
    keys = predictions.reindex(columns=["seed", "fold"], fill_value=0)
    has_classes = predictions["label"].groupby(keys["fold"]).nunique().max() > 1
    apart = ["seed", "fold"] if METRICS[metric].on_probabilities and has_classes else ["seed"]
    return keys.groupby(apart).ngroup().to_numpy()


def _bootstrap(predictions: pd.DataFrame, metric: str) -> np.ndarray:
    entry = METRICS[metric]
    statistic: Statistic
    if entry.for_many:
        file = entry.path.partition(":")[0]
        statistic = _function(f"{file}:{entry.for_many}")
    else:
        statistic = partial(_one_by_one, _function(entry.path))
    labels, outputs = _inputs(predictions, metric)
    return redrawn(statistic, labels, outputs, predictions["group"], _parts(predictions, metric))


def _one_by_one(
    function: Callable[..., float], labels: np.ndarray, outputs: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    return np.array([function(labels, outputs, each) for each in weights])


def _chance(predictions: pd.DataFrame, metric: str) -> float:
    """Returns the better score of always answering the largest class, and of guessing each as often as it occurs."""
    function = _function(METRICS[metric].path)
    shares = np.bincount(predictions["label"], minlength=probabilities_in(predictions).shape[1]) / len(predictions)
    classes = np.flatnonzero(shares)
    if METRICS[metric].on_probabilities:
        return float(function(classes, np.tile(shares, (len(classes), 1)), shares[classes]))
    always_largest = function(classes, np.full(len(classes), shares.argmax()), shares[classes])
    # Every pair of a label and a guess, weighted by how often it would occur.
    labels = np.repeat(classes, len(classes))
    guesses = np.tile(classes, len(classes))
    guessing = function(labels, guesses, shares[labels] * shares[guesses])
    return float(max(always_largest, guessing))


def _inputs(predictions: pd.DataFrame, metric: str) -> tuple[np.ndarray, np.ndarray]:
    outputs = probabilities_in(predictions) if METRICS[metric].on_probabilities else answers_in(predictions)
    return predictions["label"].to_numpy(), outputs


def _function(path: str) -> Callable[..., Any]:
    return resolve_name(f"{__package__}.metrics.{path}")  # type: ignore[no-any-return]
