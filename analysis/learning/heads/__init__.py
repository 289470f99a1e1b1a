"""Heads: the small networks that learn labels from cached features. Listing them imports none of their libraries."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HeadKind:
    path: str
    """`FILE:FUNCTION` in this folder. The function takes a `Problem` and returns a `Fit`."""
    about: str
    """What `--help` says of it."""
    uses_torch: bool = False
    """Whether it trains in epochs from a random start, and so runs once for each seed and can use a GPU."""
    on_scores: bool = False
    """Whether it learns graded scores, from streamed sums. Its function then takes what `fit_ridge` takes."""
    within_templates: bool = False
    """Whether a head on scores learns only how the memes of one template differ."""
    on_ranks: bool = False
    """Whether it learns `towards_the_top` of the scores, in place of the scores."""


HEADS = {
    "mlp": HeadKind("mlp:fit_mlp", "learns classes, as in the paper", uses_torch=True),
    "fusion": HeadKind("fusion:fit_fusion", "learns classes from a picture and its text together", uses_torch=True),
    "linear": HeadKind("logistic:fit_logistic", "learns classes"),
    "regression": HeadKind("ridge:fit_ridge", "learns scores", on_scores=True),
    "ranking": HeadKind(
        "ridge:fit_ridge", "learns the gaps between scores within templates", on_scores=True, within_templates=True
    ),
    "top": HeadKind(
        "ridge:fit_ridge",
        "learns what takes a meme to its template's top",
        on_scores=True,
        within_templates=True,
        on_ranks=True,
    ),
}
