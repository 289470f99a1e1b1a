"""Scores predictions by any metric, and says how sure the score is.

The paper's standard error treats its 80 scores as independent, but every seed is tested on the same
memes. The intervals here resample templates, which are what a new data set would draw afresh.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .metrics import METRICS, Metric
from .predictions import answers_in, probabilities_in

RESAMPLES = 4000
_FIT = ["recipe", "seed", "fold"]

Interval = tuple[float, float]


@dataclass(frozen=True)
class Score:
    value: float
    """The mean over fits, as in the paper's Table 2."""
    stderr: float
    interval: Interval
    shuffled: float
    """What the same procedure scores on shuffled labels."""

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.value:.1%} ({low:.1%} to {high:.1%}), and {self.shuffled:.1%} on shuffled labels"


def score_of(predictions: pd.DataFrame, metric: str) -> Score:
    """Scores one recipe's predictions, which have a row for each seed and meme, and more where `shuffled` is true."""
    real, shuffled = predictions[~predictions["shuffled"]], predictions[predictions["shuffled"]]
    fits, chance = fit_scores(real, metric), fit_scores(shuffled, metric)
    score, labels, outputs = _prepared(real, METRICS[metric])
    # Equal rows are scored as one with their total weight, which leaves a handful where only answers count.
    _, first, kind = np.unique(np.column_stack([labels, outputs]), axis=0, return_index=True, return_inverse=True)
    counts = csr_array((np.ones(len(kind)), (kind, pd.factorize(real["group"], sort=True)[0])))
    interval = _bootstrap(partial(score, labels[first], outputs[first]), counts)
    return Score(float(fits.mean()), float(fits.std() / np.sqrt(fits.count())), interval, float(chance.mean()))


def fit_scores(predictions: pd.DataFrame, metric: str) -> "pd.Series[float]":
    """Returns each fit's score on its test fold, by recipe, seed and fold."""
    score, labels, outputs = _prepared(predictions, METRICS[metric])
    fits = pd.Series(np.arange(len(predictions))).groupby([predictions[key].array for key in _FIT], sort=False)
    return fits.apply(lambda rows: score(labels[rows], outputs[rows], np.ones(len(rows)))).rename_axis(_FIT)


def template_interval(values: "pd.Series[float]", groups: "pd.Series[str]") -> Interval:
    """Returns a 95% interval for the mean of `values`."""
    return _bootstrap(lambda totals: totals[0] / totals[1], values.groupby(groups).agg(["sum", "size"]).to_numpy().T)


def _prepared(predictions: pd.DataFrame, metric: Metric) -> tuple[Callable[..., float], np.ndarray, np.ndarray]:
    outputs = probabilities_in(predictions) if metric.on_probabilities else answers_in(predictions)
    return resolve_name(f"{__package__}.metrics.{metric.path}"), predictions["label"].to_numpy(), outputs


def _bootstrap(statistic: Callable[[np.ndarray], float], totals: Any) -> Interval:
    """Returns the 95% interval of a statistic of the sum of `totals`' columns, one a template, as they are redrawn."""
    rng, groups = np.random.default_rng(0), totals.shape[1]
    draws = (np.bincount(rng.integers(groups, size=groups), minlength=groups) for _ in range(RESAMPLES))
    low, high = np.nanquantile([statistic(totals @ times) for times in draws], [0.025, 0.975])
    return float(low), float(high)
