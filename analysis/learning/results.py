"""What cross-validated predictions show: each recipe's scores, their differences, and a learning curve."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import pandas as pd

from .estimates import Estimate, gain_of
from .metrics import METRICS, title_of
from .ordering import order_gains
from .predictions import is_right, probabilities_in, right_by_meme
from .resampling import Interval, template_interval
from .scores import CONSTANT, Scores, is_constant, real_and_shuffled, score, with_groups_to_draw


@dataclass(frozen=True)
class Difference:
    first: str
    second: str
    difference: float
    """In accuracy."""
    interval: Interval
    metrics: dict[str, Estimate] = field(default_factory=dict)
    """The difference in every other metric."""
    constant: list[str] = field(default_factory=list)
    """Those of the two that give every meme the same answer. A gain in macro-F1 over one shows nothing."""

    @property
    def verdict(self) -> str:
        low, high = self.interval
        verdict = "no clear difference"
        if low > 0 or high < 0:
            verdict = f"{self.first if low > 0 else self.second} is better"
        return "; ".join([verdict, *(f"{name} is {CONSTANT}" for name in self.constant)])

    def __str__(self) -> str:
        others = [f" {title_of(metric)} {_points(each.value, each.interval)}." for metric, each in self.metrics.items()]
        accuracy = f"accuracy {_points(self.difference, self.interval)}, {self.verdict}."
        return "".join([f"{self.first} minus {self.second}: {accuracy}", *others])


def _points(difference: float, interval: Interval) -> str:
    return f"{100 * difference:+z.1f} points ({100 * interval[0]:+z.1f} to {100 * interval[1]:+z.1f})"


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
        gain = self.last_doubling
        if gain.interval[0] > 0:
            advice = "More labels would probably help"
        else:
            advice = "Nothing shows that more labels would help"
        return f"{advice}: the last doubling gave {_points(gain.difference, gain.interval)}."


@dataclass(frozen=True)
class Results:
    majority: float
    """The largest class's share: the accuracy of always answering it."""
    models: dict[str, Scores]
    """By recipe."""
    differences: list[Difference]

    @property
    def best(self) -> str:
        merits, _ = self._merits()
        return max(merits, key=merits.__getitem__)

    @property
    def best_by(self) -> str:
        """Words that follow "the best by"."""
        return self._merits()[1]

    def _merits(self) -> tuple[dict[str, float], str]:
        models = self.models.items()
        losses = {name: -each.validation_loss for name, each in models if each.validation_loss is not None}
        if len(losses) == len(models):
            return losses, "log loss on the memes that tuned it"
        tuned = {name: each.validation_accuracy for name, each in models if each.validation_accuracy is not None}
        if len(tuned) == len(models):
            return tuned, "accuracy on the memes that tuned it"
        return {name: each.accuracy for name, each in models}, "accuracy on these same folds"


def score_recipes(
    predictions: pd.DataFrame, classes: Sequence[str] = (), orders: pd.DataFrame | None = None
) -> Results:
    """Scores each `recipe` of these predictions, and compares each two. The arguments are those of `score`."""
    if not classes:
        classes = [str(number) for number in range(probabilities_in(predictions).shape[1])]
    models = {}
    for recipe in predictions["recipe"].unique():
        own_orders = None if orders is None else _of_recipe(orders, recipe)
        models[recipe] = score(_of_recipe(predictions, recipe), classes, own_orders)

    real, _ = real_and_shuffled(predictions)
    differences = []
    for second, first in combinations(models, 2):
        difference = compare(first, second, _of_recipe(real, first), _of_recipe(real, second))
        if orders is not None:
            real_orders, _ = real_and_shuffled(orders)
            gains = order_gains(_of_recipe(real_orders, first), _of_recipe(real_orders, second))
            difference = replace(difference, metrics=difference.metrics | gains)
        differences.append(difference)

    labels = real.drop_duplicates("meme_id")["label"]
    return Results(float(labels.value_counts(normalize=True).max()), models, differences)


def _of_recipe(table: pd.DataFrame, recipe: str) -> pd.DataFrame:
    return table[table["recipe"] == recipe]


def compare(first: str, second: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> Difference:
    """Returns the first's gain over the second, from their predictions for the same memes and groups."""
    ours = with_groups_to_draw(ours)
    theirs = with_groups_to_draw(theirs)
    memes = right_by_meme(ours)
    accuracy = _paired_difference(first, second, memes["right"] - right_by_meme(theirs)["right"], memes["group"])
    gains = {metric: gain_of(ours, theirs, metric) for metric in METRICS if metric != "accuracy"}
    constant = [name for name, own in [(first, ours), (second, theirs)] if is_constant(own)]
    return replace(accuracy, metrics={metric: gain for metric, gain in gains.items() if gain}, constant=constant)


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
    return LearningCurve(points, _paired_difference("all", "half", right[1] - right[0.5], groups))


def _paired_difference(first: str, second: str, gains: "pd.Series[float]", groups: "pd.Series[str]") -> Difference:
    return Difference(first, second, float(gains.mean()), template_interval(gains, groups))
