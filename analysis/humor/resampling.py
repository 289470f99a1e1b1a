"""Intervals from redrawing templates, which are what a new data set would draw afresh.

A meme that shares no template is drawn alone. All seeds' predictions for a meme are drawn together.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

RESAMPLES = 4000
_LEAST_RESAMPLES = 500
_MOST_WEIGHTS = 40_000_000  # about two seconds' work
_WEIGHTS_AT_ONCE = 500_000

Interval = tuple[float, float]
Statistic = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Takes labels, outputs and rows of weights, and gives a value or a row of values for each row of weights."""


def redrawn(statistic: Statistic, labels: np.ndarray, outputs: np.ndarray, groups: "pd.Series[str]") -> np.ndarray:
    """Returns the statistic on each redraw. The same groups are always redrawn alike, so two results are paired."""
    # Equal rows are scored as one with their total weight, which leaves a handful where only answers count.
    _, first, kind = np.unique(np.column_stack([labels, outputs]), axis=0, return_index=True, return_inverse=True)
    counts = csr_array((np.ones(len(kind)), (kind, pd.factorize(groups, sort=True)[0])))
    return _redraw(lambda weights: statistic(labels[first], outputs[first], weights), counts)


def template_interval(values: "pd.Series[float]", groups: "pd.Series[str]") -> Interval:
    """Returns a 95% interval for the mean of `values`."""
    totals = values.groupby(groups).agg(["sum", "size"]).to_numpy().T
    return interval_of(_redraw(lambda drawn: drawn[:, 0] / drawn[:, 1], totals))


def interval_of(draws: np.ndarray) -> Interval:
    """Returns the middle 95% of the draws that have a value, or all that a share can be if none has."""
    known = draws[~np.isnan(draws)]
    low, high = np.quantile(known, [0.025, 0.975]) if len(known) else (0, 1)
    return float(low), float(high)


def _redraw(statistic: Callable[[np.ndarray], np.ndarray], totals: Any) -> np.ndarray:
    """Returns the statistic of the sum of `totals`' columns, one a template, each time that they are redrawn."""
    rng, (rows, groups) = np.random.default_rng(0), totals.shape
    resamples = min(RESAMPLES, max(_LEAST_RESAMPLES, _MOST_WEIGHTS // rows))
    at_once, values = max(1, _WEIGHTS_AT_ONCE // max(rows, groups)), []
    for start in range(0, resamples, at_once):
        draws = rng.integers(groups, size=(min(at_once, resamples - start), groups))
        times = np.array([np.bincount(each, minlength=groups) for each in draws], float)
        values.append(statistic(np.ascontiguousarray((totals @ times.T).T)))
    return np.concatenate(values)
