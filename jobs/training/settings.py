"""The settings of the commands that learn from labels."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from ...analysis.humor.heads import HEADS
from ..settings import Flag, Location, Makes, ModelName, Name, OptionalFile, SetName, Settings, Several, Uses

PAPER_RECIPES = ("vilt", "vilt+clip-full", "vilt+clip-incongruity")
BEST_RECIPE = "plain+context+gpt2+mpnet"


HeadName = Annotated[
    Literal[*HEADS],  # type: ignore[valid-type]
    Field(description=" ".join(f"{name}: {head.about}." for name, head in HEADS.items())),
]


class FitSettings(Settings):
    labels: Annotated[Name, Uses("labels")]
    """The labels to predict."""
    head: HeadName = "mlp"
    epochs: PositiveInt = 20
    """Passes of the MLP over its training folds."""
    batch_size: PositiveInt = 64
    """Memes per step of the MLP."""
    set: SetName = None
    require_both: bool = False
    """Leave out memes without both an upper and a lower caption."""


class CrossValidationSettings(FitSettings):
    """Cross-validate heads on cached features, by the humor paper's protocol."""

    models: Annotated[Several[str], Field(min_length=1), Flag("--model", "RECIPE"), Uses("recipe")] = PAPER_RECIPES
    """Feature blocks joined by +. Repeat to compare."""
    seeds: PositiveInt = 8
    """Runs of the MLP on each fold. The other heads have no randomness, and run once."""
    folds: Annotated[int, Field(ge=3)] = 10
    """Folds, with no template in two."""
    drop_missing: bool = False
    """Leave out memes without a vector, where the default is to stop."""
    learning_curve: bool = True
    """Also fit the best recipe on an eighth, a quarter and half of the memes."""


class TrainSettings(FitSettings):
    """Fit and save one model, embedding what is missing."""

    name: Annotated[Name, Makes("model")]
    """What to call the model."""
    model: Annotated[str, Flag("--model", "RECIPE"), Makes("recipe")] = BEST_RECIPE
    """Feature blocks joined by +."""
    head: HeadName = "ranking"


class PredictSettings(Settings):
    """Score the workspace's memes with a saved model, or rank typed captions."""

    model: Annotated[ModelName, Flag(None), Uses("model")]
    """A model's name in this workspace, or the path of its folder."""
    out: Annotated[Location | None, Flag("--out", "CSV")] = None
    """Where to write meme_id,probability."""
    set: SetName = None
    captions: Annotated[Several[str], Flag("--caption", "'UPPER | LOWER'")] = ()
    """Rank this caption, in place of the workspace's memes. Repeat for more."""
    image: Annotated[OptionalFile, Flag("--image", "FILE")] = None
    """The blank template that the captions are for."""

    @model_validator(mode="after")
    def _has_a_task(self) -> Self:
        if not self.captions and (self.image or not self.out):
            raise ValueError("Give --out CSV to score the workspace, or --image and each --caption to rank captions")
        if self.captions and self.set:
            raise ValueError("Give --set or --caption, not both")
        return self


class ExperimentsSettings(Settings):
    """List the finished cross-validations, or compare some."""

    names: Annotated[Several[str], Flag(None)] = ()
    """The experiments to compare."""
