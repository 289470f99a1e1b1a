"""Heads: the small networks that learn labels from cached features. Listing them imports none of their libraries."""

from collections.abc import Mapping
from dataclasses import dataclass, field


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
    settings: Mapping[str, float | None] = field(default_factory=dict, hash=False)
    """What `--try` can set, with the defaults. The head chooses those that are None for itself."""


OWN_HEAD = HeadKind("", "is a user's own estimator")
_EPOCHS = {"epochs": 20, "batch_size": 64}
_MLP = _EPOCHS | {"learning_rate": 1e-4, "width": 768, "dropout": 0.5, "weight_decay": 0.01}
_FUSION = _EPOCHS | {"learning_rate": None, "width": 128, "dropout": 0.3, "input_dropout": 0.6, "weight_decay": 0.1}
_RIDGE = {"penalty": None}


HEADS = {
    "mlp": HeadKind("mlp:fit_mlp", "learns classes, as in the paper", uses_torch=True, settings=_MLP),
    "fusion": HeadKind(
        "fusion:fit_fusion", "learns classes from a picture and its text together", uses_torch=True, settings=_FUSION
    ),
    "linear": HeadKind("logistic:fit_logistic", "learns classes", settings={"C": None}),
    "regression": HeadKind("ridge:fit_ridge", "learns scores", on_scores=True, settings=_RIDGE),
    "ranking": HeadKind(
        "ridge:fit_ridge",
        "learns the gaps between scores within templates",
        on_scores=True,
        within_templates=True,
        settings=_RIDGE,
    ),
    "top": HeadKind(
        "ridge:fit_ridge",
        "learns what takes a meme to its template's top",
        on_scores=True,
        within_templates=True,
        on_ranks=True,
        settings=_RIDGE,
    ),
}
