"""The settings of the commands that learn from labels."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    Field,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from ...analysis.learning.metrics import LOSS, METRICS
from ...features.encoders.catalog import ANSWERS, WRITER, Question
from ..settings import (
    Checkpoint,
    Columns,
    DecimalMark,
    Encoding,
    Flag,
    IdPrefix,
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
from .head_settings import AUTO, ONLY_TO_SHOW, HeadOrEstimator, Tries, Trust, as_value_error

if TYPE_CHECKING:
    from ...analysis.learning.heads.fitting import Head
    from ...analysis.learning.heads.own import OwnHead
    from ...features.store.layout import Embedding

PAPER_RECIPES = ("vilt", "vilt+clip-full", "vilt+clip-incongruity")
BEST_RECIPE = "plain+context+gpt2+mpnet"
ByColumn = Annotated[
    str | None,
    Field(description="Also score each value of this column apart. It may be any name that `set --where` knows."),
    Flag("--by", "COLUMN"),
]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class FitSettings(Settings):
    labels: Annotated[Name, Uses("labels")]
    """The labels to predict."""
    head: HeadOrEstimator = AUTO
    tries: Tries = Field(default={}, validation_alias=AliasChoices("tries", "try"))
    """Set one of the head's settings, or try several values and keep the best on the tuning memes. Repeat for more."""
    tune_by: Literal[LOSS, *METRICS] = LOSS  # type: ignore[valid-type]
    """What makes those the best. loss is the log loss."""
    epochs: PositiveInt = 20
    """Passes of the mlp or fusion head over its training memes."""
    batch_size: PositiveInt = 64
    """Memes per step of those heads."""
    set: SetName = None
    require_both: bool = False
    """Leave out memes without both an upper and a lower caption."""
    with_generated: bool = False
    """Also use the labelled memes that a language model wrote."""

    @model_validator(mode="after")
    def _can_try(self, info: ValidationInfo) -> Self:
        """Refuses a wrong setting now, so that a job does not stop at it half way."""
        if self.tune_by != LOSS and not self.tries:
            raise ValueError("--tune-by chooses among the values of --try. Give some, or leave it out")
        if self.tries and self.head != AUTO and info.context != ONLY_TO_SHOW:
            from ...results.searches import candidates_of

            with as_value_error():
                candidates_of(self.as_head(self.head), self.tries)
        return self

    def as_head(self, head: "str | OwnHead") -> "Head":
        from ...analysis.learning.heads.fitting import Head  # which takes half a second

        own = None if isinstance(head, str) else head
        return Head(str(head), epochs=self.epochs, batch_size=self.batch_size, own=own)


class CrossValidationSettings(FitSettings):
    """Test heads on cached features: on the labels' splits if they have any, and else by the humor paper's folds."""

    models: Annotated[Several[str], Field(min_length=1), Flag("--model", "RECIPE"), Uses("recipe")] = PAPER_RECIPES
    """Feature blocks joined by +. Repeat to compare. For finished memes, the default joins all that are cached."""
    seeds: PositiveInt = 8
    """Runs of the mlp or fusion head on each fold. The others run once, as does your own unless you give this."""
    folds: Annotated[int, Field(ge=3)] = 10
    """Folds, with no template or copy in two."""
    split: str | None = None
    """The split to score. The default is test, or else validation."""
    inside_train: bool = False
    """Make folds of the training split, and leave the others unseen. Choose between models this way."""
    train_set: Annotated[Name | None, Flag("--train-set", "NAME"), Uses("set")] = None
    """Learn only from the memes in this set, and test on all as before."""
    test_set: Annotated[Name | None, Flag("--test-set", "NAME"), Uses("set")] = None
    """Score only the memes in this set."""
    group_by: Annotated[str | None, Flag("--group-by", "COLUMN")] = None
    """Keep memes with the same value of this column on one side of every test, in place of those on one template."""
    by: ByColumn = None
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
    """Score the workspace's memes or a folder of images with a saved model, or rank typed captions."""

    model: Annotated[ModelName, Flag(None), Uses("model")]
    """A model's name in this workspace, or the path of its folder."""
    out: Annotated[Location | None, Flag("--out", "CSV")] = None
    """Where to write each meme's probabilities."""
    set: SetName = None
    captions: Annotated[Several[str], Flag("--caption", "'UPPER | LOWER'")] = ()
    """Rank this caption, in place of the workspace's memes. Repeat for more."""
    image: Annotated[OptionalFile, Flag("--image", "FILE")] = None
    """The blank template that the captions are for."""
    images: Annotated[OptionalFile, Flag("--images", "FOLDER")] = None
    """Score the finished memes in this folder or archive, in place of the workspace's. OCR reads their captions."""
    trust: Trust = ()

    @model_validator(mode="after")
    def _has_a_task(self) -> Self:
        if not self.captions and (self.image or not self.out):
            raise ValueError(
                "Give --out CSV to score the workspace or --images, or else --image and each --caption to rank captions"
            )
        if sum(map(bool, [self.captions, self.set, self.images])) > 1:
            raise ValueError("Give only one of --set, --caption and --images")
        return self


class AskSettings(Settings):
    """Put one question about each meme to a vision-language model, and keep its answers as predictions."""

    name: Annotated[Name, Flag(None)]
    """What to call the predictions."""
    question: Annotated[Words, Flag("--question", "TEXT")]
    """What to ask, such as 'Is this meme hateful?'"""
    answers: Annotated[Several[Words], Flag("--answer", "WORD")] = ("yes", "no")
    """An answer that the model may give. Repeat for each."""
    set: SetName = None
    checkpoint: Annotated[Checkpoint, Flag("--checkpoint", "SOURCE")] = ANSWERS.default_source
    """The model to ask: a hub name, perhaps with @REVISION, or a folder that every worker sees."""
    out: Annotated[Location | None, Flag("--out", "CSV")] = None
    """Also write each meme's probabilities here."""

    @model_validator(mode="after")
    def _leaves_a_choice(self) -> Self:
        if len(self.answers) < 2 or len({answer.casefold() for answer in self.answers}) < len(self.answers):
            raise ValueError("Give at least two answers that differ, each with its own --answer")
        return self

    def embedding(self) -> "Embedding":
        from ...features.store.layout import Embedding

        return Embedding.plan_answers(self.name, self.checkpoint, Question(self.question, self.answers))

    def makes(self) -> list[tuple[NameKind, Any]]:
        return [("embedding", self.embedding()), ("model", self.name)]


class EvaluateSettings(Settings):
    """Score a saved model on memes that it has not seen, the answers of `ask`, or predictions made elsewhere."""

    model: Annotated[ModelName | None, Flag(None), Uses("model")] = None
    """The name of a model or a question in this workspace, or the path of a model's folder."""
    answers: Annotated[OptionalFile, Flag("--answers", "FILE")] = None
    """In place of a model: a table with each meme's id, and its `prediction` or `probability`."""
    name: Annotated[Name | None, Makes("experiment")] = None
    """What to call the experiment that those answers, or a question's, become, in place of any of that name."""
    labels: Annotated[Name, Uses("labels")]
    """The labels to score it against. They need not be those that it learnt."""
    split: str | None = None
    """The split to score. The default is test, or else validation, or else all the labelled memes."""
    by: ByColumn = None
    map: Renaming = {}
    """Give one of the model's classes the name that it has in these labels. Classes with one name are merged."""
    set: SetName = None
    trust: Trust = ()
    columns: Columns = {}
    id_prefix: IdPrefix = ""
    encoding: Encoding = None
    decimal: DecimalMark = None

    @model_validator(mode="after")
    def _scores_one_thing(self) -> Self:
        if bool(self.model) == bool(self.answers):
            raise ValueError("Give either a MODEL or --answers FILE")
        if self.answers and not self.name:
            raise ValueError("Give --answers FILE and --name NAME together")
        return self


class DiagnoseSettings(Settings):
    """Say what is wrong with a data set: look-alikes, doubtful labels, and scores that come too easily."""

    labels: Annotated[Name, Uses("labels")]
    """The labels to look into."""
    model: Annotated[str | None, Flag("--model", "RECIPE"), Uses("recipe")] = None
    """Feature blocks joined by +. The default joins all that are cached."""
    set: SetName = None
    suspects: Annotated[PositiveInt, Flag("--suspects", "N")] = 200
    """List at most this many doubtful labels."""
    out: Annotated[Location | None, Flag("--out", "HTML")] = None
    """Write a copy of the page here."""

    @property
    def set_names(self) -> dict[str, str]:
        """The names of the sets that it makes, by what they list."""
        return {kind: f"{self.labels}-{kind}" for kind in ("look-alikes", "crossing", "conflicts", "suspects")}

    def makes(self) -> list[tuple[NameKind, Any]]:
        return [("set", name) for name in self.set_names.values()]


class SuggestSettings(Settings):
    """Have a language model write new captions for templates, and a saved model rank them."""

    templates: Annotated[Several[str], Flag("--template", "NAME")] = ()
    """A template, by its name or its hash. Repeat for more."""
    set: Annotated[Name | None, Flag("--set", "NAME"), Uses("set")] = None
    """Write for every template that has a meme in this set."""
    ranker: Annotated[ModelName, Flag("--ranker", "MODEL"), Uses("model")]
    """The model that ranks them: its name in this workspace, or the path of its folder."""
    trust: Trust = ()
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
    out: Annotated[Several[Location], Flag("--out", "FILE")] = ()
    """Write a table of every recipe against every metric, to a .csv or a .tex file. Repeat for both."""

    @model_validator(mode="after")
    def _knows_the_formats(self) -> Self:
        if not all(file.lower().endswith((".csv", ".tex")) for file in self.out):
            raise ValueError("--out takes a file that ends in .csv or .tex")
        return self
