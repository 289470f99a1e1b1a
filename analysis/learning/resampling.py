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


def redrawn(
    statistic: Statistic,
    labels: np.ndarray,
    outputs: np.ndarray,
    groups: "pd.Series[str]",
    parts: np.ndarray | None = None,
) -> np.ndarray:
    """Returns the statistic on each redraw or, given each row's part, its mean over the parts that define it.

    The same groups are always redrawn alike, so two results are paired.
    """
    parts = np.zeros(len(labels)) if parts is None else parts
    # Equal rows are scored as one with their total weight, which leaves a handful where only answers count.
    rows = np.column_stack([parts, labels, outputs])
    _, first, kind = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    counts = csr_array((np.ones(len(kind)), (kind, pd.factorize(groups, sort=True)[0])))
    kinds_of_part = np.split(np.arange(len(first)), np.flatnonzero(np.diff(parts[first])) + 1)

    def mean(weights: np.ndarray) -> np.ndarray:
        values = [statistic(labels[first[own]], outputs[first[own]], weights[:, own]) for own in kinds_of_part]
        return np.asarray(np.ma.masked_invalid(values).mean(axis=0).filled(np.nan))

    return _redraw(mean, counts)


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
    rng = np.random.default_rng(0)
    rows, groups = totals.shape
    resamples = min(RESAMPLES, max(_LEAST_RESAMPLES, _MOST_WEIGHTS // rows))
    at_once = max(1, _WEIGHTS_AT_ONCE // max(rows, groups))
    values = []
    for start in range(0, resamples, at_once):
        draws = rng.integers(groups, size=(min(at_once, resamples - start), groups))
        times = np.array([np.bincount(each, minlength=groups) for each in draws], float)
        values.append(statistic(np.ascontiguousarray((totals @ times.T).T)))
    return np.concatenate(values)
