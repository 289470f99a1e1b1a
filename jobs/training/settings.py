"""The settings of the commands that learn from labels."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from ...analysis.learning.heads import HEADS
from ...features.encoders.catalog import WRITER
from ..settings import (
    Checkpoint,
    Flag,
    Location,
    Makes,
    ModelName,
    Name,
    NameKind,
    OptionalFile,
    Renaming,
    SetName,
    Settings,
    Several,
    Uses,
)

PAPER_RECIPES = ("vilt", "vilt+clip-full", "vilt+clip-incongruity")
BEST_RECIPE = "plain+context+gpt2+mpnet"
AUTO = "auto"

_ABOUT_HEADS = {AUTO: "chosen from the labels"} | {name: head.about for name, head in HEADS.items()}
HeadName = Annotated[
    Literal[*_ABOUT_HEADS],  # type: ignore[valid-type]
    Field(description=" ".join(f"{name}: {about}." for name, about in _ABOUT_HEADS.items())),
]


class FitSettings(Settings):
    labels: Annotated[Name, Uses("labels")]
    """The labels to predict."""
    head: HeadName = AUTO
    epochs: PositiveInt = 20
    """Passes of the mlp or fusion head over its training memes."""
    batch_size: PositiveInt = 64
    """Memes per step of those heads."""
    set: SetName = None
    require_both: bool = False
    """Leave out memes without both an upper and a lower caption."""
    with_generated: bool = False
    """Also use the labelled memes that a language model wrote."""


class CrossValidationSettings(FitSettings):
    """Test heads on cached features: on the labels' splits if they have any, and else by the humor paper's folds."""

    models: Annotated[Several[str], Field(min_length=1), Flag("--model", "RECIPE"), Uses("recipe")] = PAPER_RECIPES
    """Feature blocks joined by +. Repeat to compare. For finished memes, the default joins all that are cached."""
    seeds: PositiveInt = 8
    """Runs of the mlp or fusion head on each fold or split. The other heads have no randomness, and run once."""
    folds: Annotated[int, Field(ge=3)] = 10
    """Folds, with no template or copy in two."""
    split: str | None = None
    """The split to score. The default is test, or else validation."""
    inside_train: bool = False
    """Make folds of the training split, and leave the others unseen. Choose between models this way."""
    train_set: Annotated[Name | None, Flag("--train-set", "NAME"), Uses("set")] = None
    """Learn only from the memes in this set, and test on all as before."""
    name: Annotated[Name | None, Makes("experiment")] = None
    """What to call the experiment, in place of any of that name."""
    drop_missing: bool = False
    """Leave out memes without a vector, where the default is to stop."""
    learning_curve: bool = True
    """With folds, also fit the best recipe on an eighth, a quarter and half of the memes."""

    @model_validator(mode="after")
    def _scores_one_thing(self) -> Self:
        if self.split and self.inside_train:
            raise ValueError("Give --split or --inside-train, not both")
        return self

    def uses(self) -> list[tuple[NameKind, Any]]:
        """Leaves out the default recipes, which are not known until the memes are."""
        return [(kind, name) for kind, name in super().uses() if kind != "recipe" or "models" in self.model_fields_set]


class TrainSettings(FitSettings):
    """Fit and save one model, embedding what is missing. It never sees a test split."""

    name: Annotated[Name, Makes("model")]
    """What to call the model."""
    model: Annotated[str, Flag("--model", "RECIPE"), Makes("recipe")] = BEST_RECIPE
    """Feature blocks joined by +. For finished memes, the default joins all that are cached, or else is siglip."""


class PredictSettings(Settings):
    """Score the workspace's memes with a saved model, or rank typed captions."""

    model: Annotated[ModelName, Flag(None), Uses("model")]
    """A model's name in this workspace, or the path of its folder."""
    out: Annotated[Location | None, Flag("--out", "CSV")] = None
    """Where to write each meme's probabilities."""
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


class EvaluateSettings(Settings):
    """Score a saved model against labels, on memes that it has not seen."""

    model: Annotated[ModelName, Flag(None), Uses("model")]
    """A model's name in this workspace, or the path of its folder."""
    labels: Annotated[Name, Uses("labels")]
    """The labels to score it against. They need not be those that it learnt."""
    split: str | None = None
    """The split to score. The default is test, or else validation, or else all the labelled memes."""
    by: Annotated[str | None, Flag("--by", "COLUMN")] = None
    """Also score each value of this column apart. It may be any name that `set --where` knows."""
    map: Renaming = {}
    """Give one of the model's classes the name that it has in these labels. Classes with one name are merged."""
    set: SetName = None


class SuggestSettings(Settings):
    """Have a language model write new captions for templates, and a saved model rank them."""

    templates: Annotated[Several[str], Flag("--template", "NAME")] = ()
    """A template, by its name or its hash. Repeat for more."""
    set: Annotated[Name | None, Flag("--set", "NAME"), Uses("set")] = None
    """Write for every template that has a meme in this set."""
    ranker: Annotated[ModelName, Flag("--ranker", "MODEL"), Uses("model")]
    """The model that ranks them: its name in this workspace, or the path of its folder."""
    wanted: Annotated[str | None, Flag("--class", "NAME")] = None
    """The ranker's class to aim for. The default is 1, or the other beside one such as `not funny`."""
    writer: Annotated[Checkpoint, Flag("--writer", "SOURCE")] = WRITER.default_source
    """The instruction-tuned model that writes them: a hub name, or a folder that every worker sees."""
    candidates: Annotated[int, Field(ge=1, le=10_000)] = 128
    """Captions to write for each template."""
    best: PositiveInt = 10
    """Captions to return for each template."""
    name: Annotated[Name, Makes("set")] = "suggested"
    """What to call the set of those."""
    boxes: Annotated[int, Field(ge=1, le=20)] | None = None
    """The boxes of a caption. The default is what most of the template's have."""
    temperature: Annotated[float, Field(gt=0, le=5)] = 0.9
    """Higher is more varied, and makes less sense."""
    seed: NonNegativeInt = 0
    """Settles the examples that the writer sees, and what it writes."""
    words: Annotated[OptionalFile, Flag("--words", "FILE")] = None
    """Your own list of profanity, one word a line, as for filter."""
    out: Annotated[Location | None, Flag("--out", "CSV")] = None
    """Write the table here."""
    sheet: Annotated[Location | None, Flag("--sheet", "HTML")] = None
    """Write a copy of the page of drawn memes here."""

    @model_validator(mode="after")
    def _has_a_task(self) -> Self:
        if bool(self.templates) == bool(self.set):
            raise ValueError("Give either --template or --set")
        if self.best > self.candidates:
            raise ValueError(
                f"The best {self.best} cannot come from {self.candidates}. Raise --candidates, or lower --best"
            )
        return self


class ExperimentsSettings(Settings):
    """List the finished cross-validations, or compare some."""

    names: Annotated[Several[str], Flag(None), Uses("experiment")] = ()
    """The experiments to compare."""
