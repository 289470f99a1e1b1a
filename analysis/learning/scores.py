"""The one way to score predictions, whether cross-validation or a saved model made them.

Predictions are a table with a `meme_id`, a `group`, a `label` and probabilities. Those of several fits also have a
`seed` and a `fold`, and those of fits on shuffled labels have `shuffled` true.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from .by_class import ClassScores, Confusion, confusion, per_class
from .estimates import Estimate, estimate_of, value_of
from .metrics import METRICS, title_of
from .ordering import Ordered, order_by_template, order_estimates
from .predictions import answers_in, is_right, right_by_meme
from .resampling import Interval, template_interval

CONSTANT = "a constant model"
"""What one is called that gives every meme the same answer."""
_MOST_UNEQUAL = 1.5
_LEAST_IN_A_CLASS = 5  # with fewer, a bootstrap is sure of what may be luck


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Every metric on some memes. One that these memes leave undefined, as one class does AUROC, is None."""

    memes: int
    accuracy: float
    """The mean over fits, as in the humor paper's Table 2. Folds of very unequal size are pooled."""
    interval: Interval
    """The 95% interval of the accuracy."""
    stderr: float | None = None
    """The humor paper's standard error over fits, if there are several. They share memes, so it is too small."""
    fits: int = 1
    shuffled: float | None = None
    """The accuracy of the same procedure on shuffled labels, if that was run."""
    macro_f1: float | None = None
    auroc: float | None = None
    pairwise: float | None = None
    spearman: float | None = None
    metrics: dict[str, Estimate]
    """Every metric that is defined, with its interval and its chance level."""
    ordered: Ordered | None = None
    """What `pairwise` and `spearman` were measured on. They are within templates, and need graded scores."""
    is_constant: bool = False
    """Whether each fit gives all its memes one class."""
    better_than_chance: bool | None = None
    """Whether it is clearly more accurate than always answering the largest class. None if that was not tested."""
    per_class: dict[str, ClassScores] = field(default_factory=dict)
    confusion: Confusion | None = None
    validation_accuracy: float | None = None
    """Where there are splits, the fits' accuracy on the memes that tuned them."""
    validation_loss: float | None = None
    """Their log loss there. It decides which recipe is best."""
    chosen: dict[str, Any] = field(default_factory=dict)
    """Of the head's settings that the user tried, those that did best on the tuning memes."""

    @property
    def other_metrics(self) -> dict[str, Estimate]:
        """Every metric but accuracy, which tables show first."""
        return {metric: estimate for metric, estimate in self.metrics.items() if metric != "accuracy"}

    @property
    def verdict(self) -> str:
        """Says whether it beats chance, and whether it is constant."""
        return f"{CONSTANT}, {self._against_chance}" if self.is_constant else self._against_chance

    @property
    def _against_chance(self) -> str:
        """Where one class is large, it may beat chance only in how it ranks."""
        if self.better_than_chance is None:
            return "not tested against chance"
        if self.better_than_chance:
            return "better than chance"
        auroc = self.metrics.get("auroc")
        large_classes = sum(each.memes >= _LEAST_IN_A_CLASS for each in self.per_class.values())
        if auroc and auroc.interval[0] > auroc.chance and large_classes > 1:
            return "above chance by AUROC, but not by accuracy"
        return "no better than chance"

    def __str__(self) -> str:
        text = ", ".join(f"{title_of(metric)} {estimate}" for metric, estimate in self.metrics.items())
        return f"{text}; {CONSTANT}" if self.is_constant else text


def score(predictions: pd.DataFrame, classes: Sequence[str] = (), orders: pd.DataFrame | None = None) -> Scores:
    """Scores the predictions of one recipe or model.

    Given the names of the `classes`, it also scores each class and tests against chance, which takes as long again.
    Given `orders`, from `order_by_template`, it adds the metrics within templates.
    """
    real, shuffled = real_and_shuffled(with_groups_to_draw(predictions))
    metrics = _class_metrics(real, shuffled)
    ordered = None
    if orders is not None:
        real_orders, shuffled_orders = real_and_shuffled(orders)
        metrics |= _order_metrics(real_orders, shuffled_orders)
        ordered = Ordered.of(real_orders)
    values = {metric: estimate.value for metric, estimate in metrics.items()}
    accuracies = fit_accuracies(real)
    scores = Scores(
        memes=real["meme_id"].nunique(),
        accuracy=values["accuracy"],
        interval=metrics["accuracy"].interval,
        stderr=float(accuracies.std() / len(accuracies) ** 0.5) if len(accuracies) > 1 else None,
        fits=len(accuracies),
        shuffled=metrics["accuracy"].shuffled,
        macro_f1=values.get("macro_f1"),
        auroc=values.get("auroc"),
        pairwise=values.get("pairwise"),
        spearman=values.get("spearman"),
        metrics=metrics,
        ordered=ordered,
        is_constant=is_constant(real),
    )
    if not classes:
        return scores
    return replace(
        scores,
        better_than_chance=_beats_largest_class(real),
        per_class=per_class(real, classes),
        confusion=confusion(real, classes),
    )


def score_answers(answers: pd.DataFrame, classes: Sequence[str] = ()) -> Scores:
    """Scores one model's predictions, one a meme. A meme with a `score` and no `label` counts only in the order."""
    classified = answers.dropna(subset="label").astype({"label": int, "group": str})
    if "probability" not in answers:  # more than two classes have no one order
        return score(classified, classes)
    return score(classified, classes, order_by_template(answers).astype({"group": str}))


def with_groups_to_draw(predictions: pd.DataFrame) -> pd.DataFrame:
    """To redraw a lone template would give an interval of no width, so its memes are drawn in its place."""
    return predictions.assign(group=predictions["meme_id"]) if predictions["group"].nunique() == 1 else predictions


def real_and_shuffled(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the rows of fits on the real labels, and those of fits on shuffled labels."""
    if "shuffled" not in table:
        return table, table[:0]
    return table[~table["shuffled"]], table[table["shuffled"]]


def fit_accuracies(predictions: pd.DataFrame) -> "pd.Series[float]":
    """Returns each fit's accuracy on its test fold, by recipe, seed and fold."""
    return is_right(predictions).groupby(_fit_keys(predictions), sort=False).mean()


def is_constant(predictions: pd.DataFrame) -> bool:
    """Tells whether each fit gives one class to all the memes that it is tested on."""
    answers = pd.Series(answers_in(predictions), predictions.index).groupby(_fit_keys(predictions))
    return bool(answers.nunique().max() == 1 and answers.size().max() > 1)


def _fit_keys(predictions: pd.DataFrame) -> list["pd.Series[int]"]:
    keys = predictions.reindex(columns=["recipe", "seed", "fold"], fill_value=0)
    return [keys[name] for name in keys]


def _class_metrics(real: pd.DataFrame, shuffled: pd.DataFrame) -> dict[str, Estimate]:
    metrics = {}
    for metric in METRICS:
        estimate = estimate_of(real, metric)
        if estimate is None:
            continue
        if len(shuffled):
            on_shuffled = value_of(shuffled, metric)
            estimate = replace(estimate, shuffled=estimate.chance if on_shuffled is None else on_shuffled)
        metrics[metric] = estimate
    # The humor paper averages accuracy over fits, where the other metrics pool the folds. That suits only folds of
    # about one size: else a fold of three memes would count as much as one of three hundred.
    sizes = real.groupby(_fit_keys(real)).size()
    if sizes.max() > _MOST_UNEQUAL * sizes.min():
        return metrics
    metrics["accuracy"] = replace(
        metrics["accuracy"],
        value=float(fit_accuracies(real).mean()),
        shuffled=float(fit_accuracies(shuffled).mean()) if len(shuffled) else None,
    )
    return metrics


def _order_metrics(real: pd.DataFrame, shuffled: pd.DataFrame) -> dict[str, Estimate]:
    metrics = order_estimates(real)
    if "shuffled" not in real:
        return metrics
    baselines = order_estimates(shuffled)
    for metric, estimate in metrics.items():
        # Shuffling can leave no template whose scores differ.
        metrics[metric] = replace(estimate, shuffled=baselines[metric].value if baselines else estimate.chance)
    return metrics


def _beats_largest_class(predictions: pd.DataFrame) -> bool:
    memes = right_by_meme(predictions)
    is_largest = memes["label"] == memes["label"].mode()[0]
    low, _ = template_interval(memes["right"] - is_largest, memes["group"])
    return low > 0
