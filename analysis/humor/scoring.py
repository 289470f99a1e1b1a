"""Scores predictions by any metric, with an interval and the level that chance gives.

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

from .metrics import METRICS, title_of
from .predictions import answers_in, probabilities_in
from .resampling import Interval, interval_of, redrawn

_FIT = ["recipe", "seed", "fold"]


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
class Score(Estimate):
    """An estimate from `cv`. Its value is the mean over fits, as in the paper's Table 2."""

    stderr: float
    shuffled: float
    """What the same procedure scores on shuffled labels."""


@dataclass(frozen=True)
class Scores:
    """Every metric on some memes. One that these memes leave undefined, as one class does AUROC, is None."""

    memes: int
    accuracy: float
    macro_f1: float | None
    auroc: float | None
    metrics: dict[str, Estimate]

    def __str__(self) -> str:
        return ", ".join(f"{title_of(metric)} {estimate}" for metric, estimate in self.metrics.items())


def scores_of(predictions: pd.DataFrame) -> Scores:
    """Scores the predictions of one model or recipe, which have a `meme_id`, `group` and `label`."""
    metrics = {metric: estimate for metric in METRICS if (estimate := estimate_of(predictions, metric))}
    values = {metric: estimate.value for metric, estimate in metrics.items()}
    memes = predictions["meme_id"].nunique()
    return Scores(memes, values["accuracy"], values.get("macro_f1"), values.get("auroc"), metrics)


def score_of(predictions: pd.DataFrame, metric: str) -> Score | None:
    """Scores one recipe's predictions, which have a row for each seed and meme, and more where `shuffled` is true."""
    real, shuffled = predictions[~predictions["shuffled"]], predictions[predictions["shuffled"]]
    if (estimate := estimate_of(real, metric)) is None:
        return None
    fits = _scores_by_fit(real, metric)
    stderr = fits.std() / np.sqrt(len(fits)) if len(fits) > 1 else 0
    on_shuffled = _scores_by_fit(shuffled, metric)
    return Score(
        **vars(estimate),
        stderr=float(stderr),
        shuffled=float(on_shuffled.mean() if len(on_shuffled) else estimate.chance),
    )


def estimate_of(predictions: pd.DataFrame, metric: str) -> Estimate | None:
    if not len(fits := _scores_by_fit(predictions, metric)):
        return None
    return Estimate(float(fits.mean()), interval_of(_redrawn(predictions, metric)), _chance(predictions, metric))


def gain_of(first: pd.DataFrame, second: pd.DataFrame, metric: str) -> Estimate | None:
    """Returns by how much the first predictions beat the second, which are of the same memes and groups."""
    ours, theirs = (_scores_by_fit(each, metric) for each in (first, second))
    if not (len(ours) and len(theirs)):
        return None
    draws = [_redrawn(each, metric) for each in (first, second)]
    paired = min(map(len, draws))
    return Estimate(float(ours.mean() - theirs.mean()), interval_of(draws[0][:paired] - draws[1][:paired]), 0)


def fit_scores(predictions: pd.DataFrame, metric: str) -> "pd.Series[float]":
    """Returns each fit's score on its test fold, by recipe, seed and fold."""
    score, (labels, outputs) = _function(METRICS[metric].path), _inputs(predictions, metric)
    fits = pd.Series(np.arange(len(predictions))).groupby([predictions[key].array for key in _FIT], sort=False)
    return fits.apply(lambda rows: score(labels[rows], outputs[rows], np.ones(len(rows)))).rename_axis(_FIT)


def _scores_by_fit(predictions: pd.DataFrame, metric: str) -> "pd.Series[float]":
    """Returns the scores that are defined. Folds too small to define any are pooled."""
    predictions = predictions.assign(**{key: 0 for key in _FIT if key not in predictions})
    scores = fit_scores(predictions, metric).dropna()
    return scores if len(scores) else fit_scores(predictions.assign(fold=0), metric).dropna()


def _redrawn(predictions: pd.DataFrame, metric: str) -> np.ndarray:
    path, for_many = METRICS[metric].path, METRICS[metric].for_many
    statistic = _function(f"{path.partition(':')[0]}:{for_many}") if for_many else partial(_one_by_one, _function(path))
    return redrawn(statistic, *_inputs(predictions, metric), predictions["group"])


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
