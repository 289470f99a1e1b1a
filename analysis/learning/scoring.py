"""Scores predictions by any metric, with an interval and the level that chance gives.

The paper's standard error treats its 80 scores as independent, but every seed is tested on the same
memes. So the intervals here come from `resampling`.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from .metrics import METRICS, title_of
from .predictions import answers_in, is_right, probabilities_in
from .resampling import Interval, interval_of, redrawn


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: Interval
    chance: float
    """What an answer that is blind to the meme scores."""

    def __str__(self) -> str:
        low, high = self.interval
        return f"{100 * self.value:.1f} ({100 * low:.1f} to {100 * high:.1f}; chance {100 * self.chance:.1f})"


@dataclass(frozen=True)
class Ordered:
    """What the metrics within templates were measured on."""

    memes: int
    templates: int

    @classmethod
    def of(cls, templates: pd.DataFrame) -> "Ordered | None":
        sizes = templates.groupby("group")["memes"].first()
        return cls(int(sizes.sum()), len(sizes)) if len(sizes) else None

    def __str__(self) -> str:
        return (
            f"The figures within templates are means over {self.templates:,} templates with {self.memes:,} scored "
            "memes, times 100."
        )


@dataclass(frozen=True)
class Scores:
    """Every metric on some memes. One that these memes leave undefined, as one class does AUROC, is None."""

    memes: int
    accuracy: float
    macro_f1: float | None
    auroc: float | None
    metrics: dict[str, Estimate]
    _: KW_ONLY
    pairwise: float | None = None
    spearman: float | None = None
    ordered: Ordered | None = None

    def __str__(self) -> str:
        return ", ".join(f"{title_of(metric)} {estimate}" for metric, estimate in self.metrics.items())


def scores_of(predictions: pd.DataFrame) -> Scores:
    """Scores the predictions of one model or recipe, which have a `meme_id`, `group` and `label`."""
    metrics = {metric: estimate for metric in METRICS if (estimate := estimate_of(predictions, metric))}
    values = {metric: estimate.value for metric, estimate in metrics.items()}
    memes = predictions["meme_id"].nunique()
    return Scores(memes, values["accuracy"], values.get("macro_f1"), values.get("auroc"), metrics)


def estimate_of(predictions: pd.DataFrame, metric: str) -> Estimate | None:
    if (value := value_of(predictions, metric)) is None:
        return None
    return Estimate(value, interval_of(_redrawn(predictions, metric)), _chance(predictions, metric))


def value_of(predictions: pd.DataFrame, metric: str) -> float | None:
    """Returns the metric's mean over the parts that define it, or None if none does."""
    score, (labels, outputs) = _function(METRICS[metric].path), _inputs(predictions, metric)
    parts = predictions.groupby(_parts(predictions, metric)).indices.values()
    values = pd.Series([score(labels[rows], outputs[rows], np.ones(len(rows))) for rows in parts]).dropna()
    return float(values.mean()) if len(values) else None


def gain_of(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> Estimate | None:
    """Returns by how much the first predictions beat the second, which are of the same memes and groups."""
    ours, theirs = (value_of(each, metric) for each in (first, second))
    if ours is None or theirs is None:
        return None
    draws = [_redrawn(each, metric) for each in (first, second)]
    paired = min(map(len, draws))
    return Estimate(ours - theirs, interval_of(draws[0][:paired] - draws[1][:paired]), 0)


def fit_accuracies(predictions: pd.DataFrame) -> "pd.Series[float]":
    """Returns each fit's accuracy on its test fold, by recipe, seed and fold."""
    return is_right(predictions).groupby([predictions[key] for key in ("recipe", "seed", "fold")], sort=False).mean()


def _parts(predictions: pd.DataFrame, metric: str) -> np.ndarray:
    """Numbers the parts that are scored apart: each seed's predictions, with all folds together.

    Two fits' probabilities are not on one scale, so a metric on those keeps the folds apart too, unless each fold has
    only one class.
    """
    keys = predictions.reindex(columns=["seed", "fold"], fill_value=0)
    has_classes = predictions["label"].groupby(keys["fold"]).nunique().max() > 1
    apart = ["seed", "fold"] if METRICS[metric].on_probabilities and has_classes else ["seed"]
    return keys.groupby(apart).ngroup().to_numpy()


def _redrawn(predictions: pd.DataFrame, metric: str) -> np.ndarray:
    path, for_many = METRICS[metric].path, METRICS[metric].for_many
    statistic = _function(f"{path.partition(':')[0]}:{for_many}") if for_many else partial(_one_by_one, _function(path))
    return redrawn(statistic, *_inputs(predictions, metric), predictions["group"], _parts(predictions, metric))


def _one_by_one(
    score: Callable[..., float], labels: np.ndarray, outputs: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    return np.array([score(labels, outputs, each) for each in weights])


def _chance(predictions: pd.DataFrame, metric: str) -> float:
    """Returns the better score of always answering the largest class, and of guessing each as often as it occurs."""
    score = _function(METRICS[metric].path)
    shares = np.bincount(predictions["label"], minlength=probabilities_in(predictions).shape[1]) / len(predictions)
    classes = np.flatnonzero(shares)
    if METRICS[metric].on_probabilities:
        return float(score(classes, np.tile(shares, (len(classes), 1)), shares[classes]))
    labels, guesses = np.repeat(classes, len(classes)), np.tile(classes, len(classes))
    largest = np.full(len(classes), shares.argmax())
    return float(
        max(score(classes, largest, shares[classes]), score(labels, guesses, shares[labels] * shares[guesses]))
    )


def _inputs(predictions: pd.DataFrame, metric: str) -> tuple[np.ndarray, np.ndarray]:
    outputs = probabilities_in(predictions) if METRICS[metric].on_probabilities else answers_in(predictions)
    return predictions["label"].to_numpy(), outputs


def _function(path: str) -> Callable[..., Any]:
    return resolve_name(f"{__package__}.metrics.{path}")  # type: ignore[no-any-return]
