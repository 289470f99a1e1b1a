"""What cross-validated predictions show: each recipe's scores, their differences, and a learning curve."""

from dataclasses import dataclass, field
from itertools import combinations

import pandas as pd

from .metrics import METRICS
from .predictions import is_right
from .scoring import Interval, Score, score_of, template_interval


@dataclass(frozen=True)
class RecipeResult:
    """The first fields are the `Score` of accuracy, on which the verdict and the comparisons rest."""

    accuracy: float
    stderr: float
    fits: int
    interval: Interval
    shuffled: float
    better_than_chance: bool
    metrics: dict[str, Score] = field(default_factory=dict)
    """Every other metric."""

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
    models: dict[str, RecipeResult]
    """By recipe."""
    differences: list[Difference]

    @property
    def best(self) -> str:
        return max(self.models, key=lambda recipe: self.models[recipe].accuracy)


def summarize(predictions: pd.DataFrame) -> Results:
    """Returns the results of predictions with a row for each recipe, seed and meme, and more on shuffled labels."""
    real = predictions[~predictions["shuffled"]]
    memes = real.drop_duplicates("meme_id").set_index("meme_id")
    right = is_right(real).groupby([real["meme_id"], real["recipe"]]).mean().unstack().loc[memes.index]
    is_majority = (memes["label"] == memes["label"].mode()[0]).astype(float)
    results = {}
    for recipe in real["recipe"].unique():
        own = predictions[predictions["recipe"] == recipe]
        scores = {metric: score_of(own, metric) for metric in METRICS}
        accuracy = scores.pop("accuracy")
        results[recipe] = RecipeResult(
            accuracy=accuracy.value,
            stderr=accuracy.stderr,
            fits=own[~own["shuffled"]].groupby(["seed", "fold"]).ngroups,
            interval=accuracy.interval,
            shuffled=accuracy.shuffled,
            better_than_chance=template_interval(right[recipe] - is_majority, memes["group"])[0] > 0,
            metrics=scores,
        )
    differences = [
        paired_difference(first, second, right[first] - right[second], memes["group"])
        for second, first in combinations(results, 2)
    ]
    return Results(float(is_majority.mean()), results, differences)


def learning_curve(predictions: pd.DataFrame, memes: float) -> LearningCurve:
    """Returns the curve of predictions with a row for each meme and `share` of the `memes` that a fit could use."""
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
