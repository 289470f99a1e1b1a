"""Heads: the small networks that learn labels from cached features. Listing them imports none of their libraries."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HeadKind:
    path: str
    """`FILE:FUNCTION` in this folder. The function takes a `Problem` and returns a `Fit`."""
    about: str
    on_scores: bool = False
    """Whether it learns from scores where there are any, and makes its own folds to calibrate itself on."""
    uses_torch: bool = False
    """Whether it trains in epochs from a random start, and so can use a GPU."""


HEADS = {
    "mlp": HeadKind("mlp:fit_mlp", "learns classes, as in the paper", uses_torch=True),
    "fusion": HeadKind("fusion:fit_fusion", "learns classes from a picture and its text together", uses_torch=True),
    "linear": HeadKind("logistic:fit_logistic", "learns classes"),
    "regression": HeadKind("ridge:fit_regression", "learns scores", on_scores=True),
    "ranking": HeadKind("ridge:fit_ranking", "learns the gaps between scores within templates", on_scores=True),
}
