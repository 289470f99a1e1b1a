"""The settings of the `bws` steps."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ...results.studies.answer_styles import AnswerStyle
from ..settings import (
    JOB_ONLY,
    Columns,
    DecimalMark,
    Encoding,
    Flag,
    IdPrefix,
    Location,
    Makes,
    Name,
    OptionalFile,
    Renaming,
    SetName,
    Settings,
    Several,
    Uses,
)

StudyName = Annotated[Name, Field(description="The study's name."), Flag("--study", "NAME")]
TuplesPerItem = Annotated[float, Field(ge=0.5, le=100)]
Tail = Annotated[float, Field(gt=0, lt=0.5)]
Price = Annotated[
    Annotated[float, Field(ge=0, allow_inf_nan=False)] | None, Field(description="What one task costs, with any fees.")
]
Answers = Annotated[
    AnswerStyle | None,
    Field(description="Whether answers name items or positions, or the item columns list only the unchosen."),
]
Codes = Annotated[
    Renaming, Field(description="What a code means, where each item is marked with one: 2=best, 1=worst.")
]
Tuples = Annotated[
    OptionalFile,
    Field(description="A table of the tuples, if the answers give only their ids."),
    Flag("--tuples", "FILE"),
]


class DesignSettings(Settings):
    """Sample memes and make the tuples of a study, or add its next adaptive round."""

    study: Annotated[StudyName, Makes("study")]
    set: SetName = None
    templates: PositiveInt | None = None
    """Sample this many templates. The default is 100, or all of a set with up to 7,500 memes."""
    captions: PositiveInt | None = None
    """Sample this many memes of each. The default is 75, or all of such a set."""
    per_item: TuplesPerItem | None = None
    """The budget, in tuples for each meme. The default is 1.5, or 0.5 more to go on with --adaptive."""
    repeats: PositiveInt = 1
    """Annotators for each task."""
    adaptive: bool = False
    """Spend the budget in rounds, on memes whose label is in doubt. Each call adds the next round."""
    rounds: PositiveInt = 12
    """Adaptive rounds after the first. It counts in the call that sets or raises the budget."""
    tail: Tail = 0.1
    """The share at each end that adaptive rounds look for."""
    price: Price = None
    seed: NonNegativeInt = 0
    """Settles the sample and the tuples."""


class ServeSettings(Settings):
    """Collect answers in a browser, until stopped with Ctrl-C."""

    study: Annotated[StudyName, Uses("study")]
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    """0 takes a free one."""
    public_url: Annotated[str | None, Flag("--public-url", "URL")] = None
    """The HTTPS address that leads here, for the links."""
    database: Annotated[Location | None, Flag("--database", "FILE")] = None
    """The local SQLite file. The default is STUDY.sqlite."""
    consent: Annotated[Location | None, Flag("--consent", "FILE")] = None
    """Your consent text, with an empty line between paragraphs."""
    invitations: NonNegativeInt = 1
    """Have this many personal links."""
    completion_code: Annotated[str, Field(pattern=r"^\w*$")] | None = None
    """Admit Prolific's participants, and give this code to all who finish. '' takes it back."""
    tasks_each: NonNegativeInt | None = None
    """Tasks for each annotator. The default, or 0, is 1 from Prolific, and any number by invitation."""
    attention_checks: Annotated[int, Field(ge=0, le=10)] = 0
    """Add this many to each task."""
    min_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 10.0
    """Offer a task to others if it took no more than this for a question."""
    idle_minutes: PositiveFloat = 30.0
    """Offer a task to others after this long without an answer."""


class ExportSettings(Settings):
    """Write a study's open tasks with their images, and its judgments so far, as CSV."""

    study: Annotated[StudyName, Uses("study")]
    out: Annotated[Location | None, Flag("--out", "DIR")] = None
    """The default is the study's folder in the workspace."""
    images: bool = True
    """Draw the memes of the open tasks."""


class ImportAnswersSettings(Settings):
    """Add judgments from another platform to a study. A new name starts a study from them."""

    file: Annotated[Location, Flag(None), Uses("file")]
    """The table, such as an export of Qualtrics or Potato."""
    study: Annotated[StudyName, Makes("study")]
    columns: Columns = {}
    answers: Answers = None
    map: Codes = {}
    tuples: Tuples = None
    encoding: Encoding = None
    decimal: DecimalMark = None
    id_prefix: IdPrefix = ""


class SimulateSettings(Settings):
    """Plan a budget with simulated annotators, or let them answer a study."""

    study: Annotated[Name | None, Flag("--study", "NAME"), Uses("study")] = None
    """Answer this study, which then takes no real answers."""
    truth: Annotated[Name | None, Flag("--truth", "LABELS"), Uses("labels")] = None
    """With --study, labels that give the true values. The default is random ones."""
    items: Annotated[int, Field(ge=10)] = 7500
    """How many items to plan for."""
    per_item: Annotated[Several[TuplesPerItem], Field(min_length=1)] = (1.0, 1.5, 2.0, 3.0)
    """A budget to try, in tuples for each item. Repeat for more."""
    noise: Annotated[NonNegativeFloat, Field(allow_inf_nan=False)] = 1.0
    """The standard deviation of each look. That of the true values is 1."""
    tail: Tail = 0.1
    """The share at each end that is to be found."""
    price: Price = None
    seed: NonNegativeInt = 0
    """Settles the true values and the noise."""


class JudgmentsSettings(Settings):
    file: Annotated[OptionalFile, Flag(None)] = None
    """A table of judgments. It needs no workspace."""
    study: Annotated[Name | None, Flag("--study", "NAME"), Uses("study")] = None
    """A study, in place of a file."""
    columns: Columns = {}
    answers: Answers = None
    map: Codes = {}
    tuples: Tuples = None
    encoding: Encoding = None
    decimal: DecimalMark = None
    out: Annotated[Location | None, Flag("--out", "CSV")] = None
    """Write the scores here."""
    wait: Annotated[bool, JOB_ONLY] = True
    """Pause the job here until the study is finished."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.file is None) == (self.study is None):
            raise ValueError("Give either a file or --study")
        return self


class ScoreSettings(JudgmentsSettings):
    """Print each item's score as CSV, from all judgments."""


class AnalyzeSettings(JudgmentsSettings):
    """Post-process as the humor paper does, and test agreement and reliability against chance."""

    save_labels: Annotated[Name | None, Flag("--save-labels", "NAME"), Makes("labels"), Makes("set")] = None
    """Keep the refined memes as labels for cv."""
    by: Annotated[str | None, Flag("--by", "COLUMN")] = None
    """Compare the memes by this column's values, such as generated_by_model. It may be any name that `set` knows."""
    report: Annotated[Location | None, Flag("--report", "HTML")] = None
    """Write a page with the figures here."""
    min_seconds: NonNegativeFloat = 10.0
    """Keep assignments that took more than this for a question. A served study has its own default."""
    min_annotators: PositiveInt = 3
    """Keep items that at least this many people judged."""
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.5
    """Refine to scores at least this far from 0."""
    tail: Tail | None = None
    """After adaptive rounds, refine to this share at each end. The default is the design's, or 0.1."""
    reliability: Annotated[float, Field(gt=0, lt=1)] = 0.7
    """What counts as high enough to use."""
    splits: PositiveInt = 100
    """Random splits, each also made on shuffled answers."""
    shuffles: Annotated[int, Field(ge=99)] = 999
    """Shuffles for the test."""
    seed: NonNegativeInt = 0
    """Settles the splits and shuffles."""

    @model_validator(mode="after")
    def _labels_need_memes(self) -> Self:
        if self.save_labels and not self.study:
            raise ValueError(
                "--save-labels needs --study. Make one from a file with `memetrics bws import FILE --study NAME`"
            )
        if self.by and not self.study:
            raise ValueError(
                "--by needs --study, for the memes' columns. Make one with `memetrics bws import FILE --study NAME`"
            )
        return self
