"""How well predictions put each template's memes in the order of their scores. Every template has the same say."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .estimates import Estimate
from .resampling import Interval, template_interval


@dataclass(frozen=True)
class Ordered:
    """What the metrics within templates were measured on."""

    memes: int
    templates: int

    @classmethod
    def of(cls, orders: pd.DataFrame) -> "Ordered | None":
        sizes = orders.groupby("group")["memes"].first()
        return cls(int(sizes.sum()), len(sizes)) if len(sizes) else None

    def __str__(self) -> str:
        return (
            f"The figures within templates are means over {self.templates:,} templates with {self.memes:,} scored "
            "memes, times 100."
        )


@dataclass(frozen=True)
class _Range:
    chance: float
    whole: Interval


_METRICS = {"pairwise": _Range(0.5, (0, 1)), "spearman": _Range(0, (-1, 1))}


def order_by_template(memes: pd.DataFrame) -> pd.DataFrame:
    """Returns `memes`, `pairwise` and `spearman` for each `group` whose scores differ, from one `probability` a meme.

    `pairwise` is the share of pairs with different scores that are put in the right order. A tie counts as half.
    """
    memes = memes.dropna(subset="score")
    if memes.empty:  # as for every fit on plain classes, where the steps below would only cost time
        return pd.DataFrame({"group": [], "memes": [], "pairwise": [], "spearman": []})
    memes = memes[memes.groupby("group")["score"].transform("nunique") > 1]
    ranks = memes.groupby("group")[["score", "probability"]].rank()
    ranks = (ranks - ranks.groupby(memes["group"]).transform("mean")).assign(group=memes["group"])
    products = pd.DataFrame(
        {"both": ranks["score"] * ranks["probability"], "score": ranks["score"] ** 2, "ours": ranks["probability"] ** 2}
    )
    sums = products.groupby(ranks["group"]).sum()
    rows = ranks.groupby("group").indices
    scores = ranks["score"].to_numpy()
    ours = ranks["probability"].to_numpy()
    return pd.DataFrame(
        {
            "memes": [len(rows[group]) for group in sums.index],
            "pairwise": [_pairwise(scores[rows[group]], ours[rows[group]]) for group in sums.index],
            "spearman": (sums["both"] / np.sqrt(sums["score"] * sums["ours"])).fillna(0),
        }
    ).reset_index()


def _pairwise(scores: np.ndarray, outputs: np.ndarray) -> float:
    """Goes through Kendall's tau, which counts the pairs without listing them."""
    from scipy.stats import kendalltau  # which is slow to import, and `status` has no use for

    predicted = _untied_pairs(outputs)
    if not predicted:
        return 0.5
    return float(1 + kendalltau(scores, outputs).statistic * np.sqrt(predicted / _untied_pairs(scores))) / 2


def _untied_pairs(values: np.ndarray) -> int:
    _, counts = np.unique(values, return_counts=True)
    return int(len(values) ** 2 - np.sum(counts**2))


def order_estimates(templates: pd.DataFrame) -> dict[str, Estimate]:
    """Returns both metrics, from one or more tables of `order_by_template`. There are none without a template."""
    means = _over_seeds(templates)
    return {name: _estimate(means[name], each.chance, each.whole) for name, each in _METRICS.items() if len(means)}


def order_gains(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, Estimate]:
    """Returns by how much one model orders the same templates better than another."""
    gains = _over_seeds(first) - _over_seeds(second)
    return {name: _estimate(gains[name], 0, (-1, 1)) for name in _METRICS if len(gains)}


def _over_seeds(templates: pd.DataFrame) -> pd.DataFrame:
    return templates.groupby("group")[list(_METRICS)].mean()


def _estimate(values: "pd.Series[float]", chance: float, whole: Interval) -> Estimate:
    interval = template_interval(values, values.index.to_series()) if len(values) > 1 else whole
    return Estimate(float(values.mean()), interval, chance)
