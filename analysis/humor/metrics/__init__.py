"""The table of metrics. `cv` gives each with its standard error, its interval and its level on shuffled labels."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    path: str
    """Of the function in this folder. It takes labels, answers and each row's weight, and returns a share or NaN."""
    on_probabilities: bool = False
    """Whether it takes a column of probabilities for each class, in place of the answers."""


METRICS = {
    "accuracy": Metric("accuracy:accuracy"),
}
