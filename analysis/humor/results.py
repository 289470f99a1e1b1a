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

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"{self.first} minus {self.second}: {100 * self.difference:+.1f} points "
            f"({100 * low:+.1f} to {100 * high:+.1f}), {self.verdict}."
        )


@dataclass(frozen=True)
class CurvePoint:
    memes: int
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class LearningCurve:
    points: list[CurvePoint]
    last_doubling: Difference

    @property
    def verdict(self) -> str:
        low, high = self.last_doubling.interval
        advice = "More labels would probably help" if low > 0 else "Nothing shows that more labels would help"
        gain = f"{100 * self.last_doubling.difference:+.1f} points ({100 * low:+.1f} to {100 * high:+.1f})"
        return f"{advice}: the last doubling gave {gain}."


@dataclass(frozen=True)
class Results:
    majority: float
    """The larger class's share: the accuracy of always answering it."""
    models: dict[str, ModelResult]
    differences: list[Difference]

    @property
    def best(self) -> str:
        return max(self.models, key=lambda recipe: self.models[recipe].accuracy)


def fit_accuracies(predictions: pd.DataFrame) -> "pd.Series[float]":
    """Test accuracy by recipe, seed and fold."""
    return is_right(predictions).groupby([predictions[key] for key in ("recipe", "seed", "fold")], sort=False).mean()


def summarize(predictions: pd.DataFrame) -> Results:
    """Takes one row per recipe, seed and meme, and more on shuffled labels, where `shuffled` is true."""
    real = predictions[~predictions["shuffled"]]
    scores, chance = fit_accuracies(real), fit_accuracies(predictions[predictions["shuffled"]])
    memes = real.drop_duplicates("meme_id").set_index("meme_id")
    right = is_right(real).groupby([real["meme_id"], real["recipe"]]).mean().unstack().loc[memes.index]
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
        paired_difference(first, second, right[first] - right[second], memes["group"])
        for second, first in combinations(recipes, 2)
    ]
    return Results(float(is_majority.mean()), models, differences)


def learning_curve(predictions: pd.DataFrame, memes: float) -> LearningCurve:
    """Takes one row per meme and `share` of the `memes` that a fit could learn from."""
    right = predictions.assign(right=is_right(predictions)).pivot(
        index=["meme_id", "group"], columns="share", values="right"
    )
    groups = right.index.to_frame()["group"]
    points = [
        CurvePoint(round(share * memes), float(right[share].mean()), *template_interval(right[share], groups))
        for share in sorted(predictions["share"].unique())
    ]
    return LearningCurve(points, paired_difference("all", "half", right[1] - right[0.5], groups))


def paired_difference(first: str, second: str, gains: "pd.Series[float]", groups: "pd.Series[str]") -> Difference:
    return Difference(first, second, float(gains.mean()), template_interval(gains, groups))


def template_interval(values: "pd.Series[float]", groups: "pd.Series[str]") -> Interval:
    """A 95% bootstrap interval for the mean of `values`, resampling whole groups."""
    totals = values.groupby(groups).agg(["sum", "size"]).to_numpy()
    rng = np.random.default_rng(0)
    resampled = np.array([totals[rng.integers(len(totals), size=len(totals))].sum(axis=0) for _ in range(RESAMPLES)])
    low, high = np.quantile(resampled[:, 0] / resampled[:, 1], [0.025, 0.975])
    return float(low), float(high)


def is_right(predictions: pd.DataFrame) -> "pd.Series[float]":
    return ((predictions["probability"] >= 0.5) == predictions["label"].astype(bool)).astype(float)
