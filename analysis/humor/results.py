"""What cross-validated predictions show, and how sure that is.

The paper's standard error treats its 80 scores as independent, but every seed is tested on the same
memes. The intervals here resample templates, which are what a new data set would draw afresh.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

RESAMPLES = 4000

Interval = tuple[float, float]


@dataclass(frozen=True)
class ModelResult:
    accuracy: float
    """The mean over fits, as in the paper's Table 2."""
    stderr: float
    fits: int
    interval: Interval
    shuffled: float
    """The accuracy of the same procedure on shuffled labels."""
    better_than_chance: bool

    @property
    def verdict(self) -> str:
        return "better than chance" if self.better_than_chance else "no better than chance"


@dataclass(frozen=True)
class Difference:
    first: str
    second: str
    difference: float
    interval: Interval

    @property
    def verdict(self) -> str:
        low, high = self.interval
        return "no clear difference" if low <= 0 <= high else f"{self.first if low > 0 else self.second} is better"


@dataclass(frozen=True)
class Results:
    majority: float
    """The larger class's share: the accuracy of always answering it."""
    models: dict[str, ModelResult]
    differences: list[Difference]


def fit_accuracies(predictions: pd.DataFrame) -> "pd.Series[float]":
    """Test accuracy by recipe, seed and fold."""
    return _is_right(predictions).groupby([predictions[key] for key in ("recipe", "seed", "fold")], sort=False).mean()


def summarize(predictions: pd.DataFrame) -> Results:
    """Takes one row per recipe, seed and meme, and more on shuffled labels, where `shuffled` is true."""
    real = predictions[~predictions["shuffled"]]
    scores, chance = fit_accuracies(real), fit_accuracies(predictions[predictions["shuffled"]])
    memes = real.drop_duplicates("meme_id").set_index("meme_id")
    right = _is_right(real).groupby([real["meme_id"], real["recipe"]]).mean().unstack().loc[memes.index]
    is_majority = (memes["label"] == memes["label"].mode()[0]).astype(float)

    def interval(per_meme: "pd.Series[float]") -> Interval:
        return template_interval(per_meme, memes["group"])

    recipes = list(real["recipe"].unique())
    models = {}
    for recipe in recipes:
        own = scores.xs(recipe).to_numpy()
        models[recipe] = ModelResult(
            accuracy=float(own.mean()),
            stderr=float(own.std(ddof=1) / np.sqrt(len(own))),
            fits=len(own),
            interval=interval(right[recipe]),
            shuffled=float(chance.xs(recipe).to_numpy().mean()),
            better_than_chance=interval(right[recipe] - is_majority)[0] > 0,
        )
    differences = [
        Difference(first, second, float((right[first] - right[second]).mean()), interval(right[first] - right[second]))
        for second, first in combinations(recipes, 2)
    ]
    return Results(float(is_majority.mean()), models, differences)


def template_interval(values: "pd.Series[float]", groups: "pd.Series[str]") -> Interval:
    """A 95% bootstrap interval for the mean of `values`, resampling whole groups."""
    totals = values.groupby(groups).agg(["sum", "size"]).to_numpy()
    rng = np.random.default_rng(0)
    resampled = np.array([totals[rng.integers(len(totals), size=len(totals))].sum(axis=0) for _ in range(RESAMPLES)])
    low, high = np.quantile(resampled[:, 0] / resampled[:, 1], [0.025, 0.975])
    return float(low), float(high)


def _is_right(predictions: pd.DataFrame) -> "pd.Series[float]":
    return ((predictions["probability"] >= 0.5) == predictions["label"].astype(bool)).astype(float)
