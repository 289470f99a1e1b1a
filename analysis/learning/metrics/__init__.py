"""The table of metrics. `cv` and `evaluate` give each with its interval and its chance level."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    path: str
    """`FILE:FUNCTION` in this folder. It takes labels, answers and each row's weight, and returns a share or NaN."""
    on_probabilities: bool = False
    """Whether it takes a column of probabilities for each class, in place of the answers."""
    for_many: str | None = None
    """A function in the same file that scores many rows of weights at once.

    An interval takes thousands of scores, and scikit-learn spends a millisecond on checking the input of each.
    """
    title: str | None = None


METRICS = {
    "accuracy": Metric("accuracy:accuracy", for_many="accuracies"),
    "macro_f1": Metric("macro_f1:macro_f1", for_many="macro_f1s", title="macro-F1"),
    "auroc": Metric("auroc:auroc", on_probabilities=True, for_many="aurocs", title="AUROC"),
}

LOSS = "loss"
"""The log loss. It only chooses settings and recipes, and less is better."""

_OTHER_TITLES = {LOSS: "log loss", "pairwise": "pairwise within templates", "spearman": "Spearman within templates"}


def title_of(metric: str) -> str:
    return (METRICS[metric].title if metric in METRICS else _OTHER_TITLES.get(metric)) or metric
