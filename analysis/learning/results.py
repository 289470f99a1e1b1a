"""What cross-validated predictions show: each recipe's scores, their differences, and a learning curve."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import pandas as pd

from .by_class import ClassScores, Confusion, confusion, per_class
from .metrics import METRICS, title_of
from .ordering import order_estimates, order_gains
from .predictions import answers_in, is_right, probabilities_in
from .resampling import Interval, template_interval
from .scoring import Estimate, estimate_of, fit_accuracies, gain_of, value_of

_LEAST_IN_A_CLASS = 5  # with fewer, a bootstrap is sure of what may be luck


@dataclass(frozen=True)
class RecipeEstimate(Estimate):
    shuffled: float
    """What the same procedure scores on shuffled labels."""


@dataclass(frozen=True)
class RecipeResult:
    """The first fields are of accuracy, on which the verdict and the comparisons rest."""

    accuracy: float
    """The mean over fits, as in the paper's Table 2."""
    stderr: float
    fits: int
    interval: Interval
    shuffled: float
    better_than_chance: bool
    metrics: dict[str, RecipeEstimate] = field(default_factory=dict)
    """Every other metric."""
    macro_f1: float | None = None
    auroc: float | None = None
    per_class: dict[str, ClassScores] = field(default_factory=dict)
    confusion: Confusion | None = None
    validation_accuracy: float | None = None
    """Where there are splits, the fits' accuracy on the memes that tuned them. It decides which recipe is best."""
    pairwise: float | None = None
    spearman: float | None = None
    """These two are within templates, and need scores."""
    is_constant: bool = False
    """Whether each fit gives all its memes one class."""

    @property
    def verdict(self) -> str:
        return verdict_of(self.better_than_chance, self.metrics.get("auroc"), self.per_class)


def verdict_of(is_more_accurate: bool, auroc: Estimate | None, classes: dict[str, ClassScores]) -> str:
    """Says whether a model beats chance. Where one class is large, it may do so only in how it ranks."""
    if is_more_accurate:
        return "better than chance"
    are_enough = sum(each.memes >= _LEAST_IN_A_CLASS for each in classes.values()) > 1
    if auroc and auroc.interval[0] > auroc.chance and are_enough:
        return "above chance by AUROC, but not by accuracy"
    return "no better than chance"


def beats_largest_class(memes: pd.DataFrame, right: "pd.Series[float]") -> bool:
    """Tells whether these shares of right answers, one a meme, clearly beat always answering the largest class."""
    return template_interval(right - (memes["label"] == memes["label"].mode()[0]), memes["group"])[0] > 0


@dataclass(frozen=True)
class Difference:
    first: str
    second: str
    difference: float
    """In accuracy."""
    interval: Interval
    metrics: dict[str, Estimate] = field(default_factory=dict)
    """The difference in every other metric."""

    @property
    def verdict(self) -> str:
        low, high = self.interval
        return "no clear difference" if low <= 0 <= high else f"{self.first if low > 0 else self.second} is better"

    def __str__(self) -> str:
        others = [f" {title_of(metric)} {_points(each.value, each.interval)}." for metric, each in self.metrics.items()]
        accuracy = f"accuracy {_points(self.difference, self.interval)}, {self.verdict}."
        return "".join([f"{self.first} minus {self.second}: {accuracy}", *others])


def _points(difference: float, interval: Interval) -> str:
    return f"{100 * difference:+.1f} points ({100 * interval[0]:+.1f} to {100 * interval[1]:+.1f})"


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
        gain, interval = self.last_doubling.difference, self.last_doubling.interval
        advice = "More labels would probably help" if interval[0] > 0 else "Nothing shows that more labels would help"
        return f"{advice}: the last doubling gave {_points(gain, interval)}."


@dataclass(frozen=True)
class Results:
    majority: float
    """The largest class's share: the accuracy of always answering it."""
    models: dict[str, RecipeResult]
    """By recipe."""
    differences: list[Difference]

    @property
    def best(self) -> str:
        return max(self.models, key=lambda name: self.models[name].validation_accuracy or self.models[name].accuracy)


def summarize(predictions: pd.DataFrame, classes: Sequence[str] = ()) -> Results:
    """Returns the results of predictions with a row for each recipe, seed and meme, and more on shuffled labels."""
    classes = classes or list(map(str, range(probabilities_in(predictions).shape[1])))
    recipes = {str(recipe): own for recipe, own in predictions.groupby("recipe", sort=False)}
    real = {recipe: own[~own["shuffled"]] for recipe, own in recipes.items()}
    labels = predictions[~predictions["shuffled"]].drop_duplicates("meme_id")["label"]
    return Results(
        float(labels.value_counts(normalize=True).max()),
        {recipe: _recipe_result(own, classes) for recipe, own in recipes.items()},
        [compare(first, second, real[first], real[second]) for second, first in combinations(recipes, 2)],
    )


def with_ordering(results: Results, templates: pd.DataFrame) -> Results:
    """Adds the metrics within templates, from `order_by_template` of every fit, with its `recipe` and `shuffled`."""

    def of(recipe: str, shuffled: bool = False) -> pd.DataFrame:
        return templates[(templates["recipe"] == recipe) & (templates["shuffled"] == shuffled)]

    models = {}
    for recipe, result in results.models.items():
        shuffled = order_estimates(of(recipe, shuffled=True))
        found = {
            metric: RecipeEstimate(**vars(each), shuffled=shuffled[metric].value if shuffled else each.chance)
            for metric, each in order_estimates(of(recipe)).items()
        }
        values: dict[str, Any] = {metric: each.value for metric, each in found.items()}
        models[recipe] = replace(result, metrics=result.metrics | found, **values)
    differences = [
        replace(each, metrics=each.metrics | order_gains(of(each.first), of(each.second)))
        for each in results.differences
    ]
    return replace(results, models=models, differences=differences)


def _recipe_result(predictions: pd.DataFrame, classes: Sequence[str]) -> RecipeResult:
    real, shuffled = predictions[~predictions["shuffled"]], predictions[predictions["shuffled"]]
    estimates = {}
    for metric in METRICS:
        if estimate := estimate_of(real, metric):
            on_shuffled = value_of(shuffled, metric)
            estimates[metric] = RecipeEstimate(
                **vars(estimate), shuffled=estimate.chance if on_shuffled is None else on_shuffled
            )
    values, fits = {metric: each.value for metric, each in estimates.items()}, fit_accuracies(real)
    return RecipeResult(
        accuracy=float(fits.mean()),
        stderr=float(fits.std() / len(fits) ** 0.5) if len(fits) > 1 else 0,
        fits=len(fits),
        interval=estimates.pop("accuracy").interval,
        shuffled=float(fit_accuracies(shuffled).mean()),
        better_than_chance=beats_largest_class(_memes(real), _right(real)),
        metrics=estimates,
        macro_f1=values.get("macro_f1"),
        auroc=values.get("auroc"),
        per_class=per_class(real, classes),
        confusion=confusion(real, classes),
        is_constant=is_constant(real),
    )


def is_constant(predictions: pd.DataFrame) -> bool:
    """Tells whether each of a recipe's fits gives one class to all the memes that it is tested on."""
    answers = predictions.assign(answer=answers_in(predictions)).groupby(["seed", "fold"])["answer"]
    return bool(answers.nunique().max() == 1 and answers.size().max() > 1)


def compare(first: str, second: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> Difference:
    """Returns the first's gain over the second, from their predictions for the same memes and groups."""
    accuracy = paired_difference(first, second, _right(ours) - _right(theirs), _memes(ours)["group"])
    others = {metric: gain for metric in METRICS if metric != "accuracy" and (gain := gain_of(ours, theirs, metric))}
    return replace(accuracy, metrics=others)


def _memes(predictions: pd.DataFrame) -> pd.DataFrame:
    return predictions.groupby("meme_id")[["label", "group"]].first()


def _right(predictions: pd.DataFrame) -> "pd.Series[float]":
    """Returns the share of seeds that get each meme right."""
    return is_right(predictions).groupby(predictions["meme_id"]).mean()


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
