"""Heads: the small networks that learn labels from cached features. Listing them imports none of their libraries."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HeadKind:
    path: str | None
    """`FILE:FUNCTION` in this folder, which takes a `Problem` and returns a `Fit`. A head on scores has none."""
    about: str
    within_templates: bool = False
    """Whether a head on scores learns only how the memes of one template differ."""
    on_ranks: bool = False
    """Whether it learns `towards_the_top` of the scores, in place of the scores."""
    uses_torch: bool = False
    """Whether it trains in epochs from a random start, and so can use a GPU."""

    @property
    def on_scores(self) -> bool:
        """Whether it is `fit_ridge`, which learns from sums of scores, and makes its own inner folds."""
        return self.path is None


HEADS = {
    "mlp": HeadKind("mlp:fit_mlp", "learns classes, as in the paper", uses_torch=True),
    "fusion": HeadKind("fusion:fit_fusion", "learns classes from a picture and its text together", uses_torch=True),
    "linear": HeadKind("logistic:fit_logistic", "learns classes"),
    "regression": HeadKind(None, "learns scores"),
    "ranking": HeadKind(None, "learns the gaps between scores within templates", within_templates=True),
    "top": HeadKind(None, "learns what takes a meme to its template's top", within_templates=True, on_ranks=True),
}
