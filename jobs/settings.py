"""Each step's settings. The command line and job files are both built from these."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from .fields import (
    Columns,
    EncoderName,
    Flag,
    IdPrefix,
    Location,
    ModelName,
    Name,
    SetName,
    Settings,
    SiteUrl,
    one_or_many,
)

PAPER_RECIPES = ("vilt", "vilt+clip-full", "vilt+clip-incongruity")
BEST_RECIPE = "plain+context+gpt2+mpnet"


class ImportSettings(Settings):
    """Add memes from a table, an ImgFlip575K dump or a folder of images."""

    source: Annotated[Location, Flag(None)]
    """The file or folder."""
    images: Annotated[Location | None, Flag("--images", "DIR")] = None
    """The folder with the images that the table names, or with images named like its templates."""
    columns: Columns = {}
    id_prefix: IdPrefix = ""
    again: bool = False
    """Read the source and store its images even if that was done before."""


class WebSettings(Settings):
    rate: PositiveFloat = 1
    """Requests a second to each host, from the whole cluster."""
    timeout: PositiveFloat = 30
    """Seconds to wait for a whole answer."""
    retries: NonNegativeInt = 4
    """Further tries of a request that fails, with growing pauses."""
    contact: Annotated[str, Field(pattern=r"^[ -~]+$")] | None = None
    """An email address or URL for the user agent, so that a site can reach you."""
    allow_private: bool = False
    """Follow URLs to private and local addresses too."""
    crawl: Name = "main"
    """The archive of fetched pages and images to use. A new name fetches everything afresh."""
    rendered: bool = False
    """Also download each meme's finished image."""


class ScrapeSettings(WebSettings):
    """Crawl a site's most popular templates and their best memes."""

    site: Annotated[Literal["imgflip", "memegenerator"], Flag(None)]
    """The site."""
    base_url: Annotated[SiteUrl | None, Flag("--base-url", "URL")] = None
    """A mirror or archive of the site."""
    templates: PositiveInt = 3000
    """How many templates."""
    memes: PositiveInt = 300
    """At most this many memes of each."""
    id_prefix: IdPrefix = ""
    synthetic: bool = False
    """Mark the memes as made by a program."""


class FetchSettings(WebSettings):
    """Download the images of memes that have only their URLs."""

    set: SetName = None
    again: bool = False
    """Also take images that the workspace has had, to restore lost ones. Use it with a new --crawl name."""


class FilterSettings(Settings):
    """Choose memes by the humor paper's rules, and keep the choice as a set."""

    name: Name = "filtered"
    """The set to write."""
    set: SetName = None
    ascii_only: bool = True
    """Drop captions with any other character."""
    drop_profanity: bool = True
    """Drop captions with a listed word."""
    words: Annotated[Location | None, Flag("--words", "FILE")] = None
    """A word list, one a line, to use in place of the built-in one."""
    extra_words: Annotated[Location | None, Flag("--extra-words", "FILE")] = None
    """A word list to add."""
    catch_disguised: bool = False
    """Also drop listed words that are masked, stretched, spaced or respelt."""
    english_only: bool = False
    """Drop captions that are clearly in another language."""
    require_both: bool = False
    """Drop memes without both an upper and a lower caption."""
    drop_duplicates: bool = False
    """Of equal captions on one template, keep the most upvoted."""
    min_captions: NonNegativeInt = 150
    """Keep templates with more than this many captions left. 0 keeps all."""
    top: NonNegativeInt = 150
    """Keep this many of each template's most upvoted memes. 0 keeps all."""
    seed: NonNegativeInt = 0
    """Settles ties, and the sample where there are no votes."""


class EmbedSettings(Settings):
    """Fill the feature cache."""

    encoders: Annotated[
        tuple[EncoderName, ...],
        BeforeValidator(one_or_many),
        Field(min_length=1),
        Flag("--encoder", "NAME[=SOURCE]"),
    ]
    """clip, siglip, vilt, minilm, mpnet, gpt2, surprise, dinov2, text, image or your own. Repeat for more."""
    set: SetName = None
    view: str | None = None
    """Embed `upper`, `lower` or `rendered` in place of the encoder's usual input."""
    name: Annotated[Name | None, Flag("--as", "NAME")] = None
    """Keep the vectors under this name, beside those of other weights."""
    checkpoint: Annotated[str | None, Flag("--checkpoint", "SOURCE")] = None
    """Other weights for the one encoder: a hub name, perhaps with @REVISION, or a folder. The same as NAME=SOURCE."""

    @model_validator(mode="before")
    @classmethod
    def _checkpoint_as_source(cls, values: Any) -> Any:
        if not isinstance(values, dict) or values.get("checkpoint") is None:
            return values
        names = one_or_many(values.get("encoders"))
        if not isinstance(names, list | tuple) or len(names) != 1 or "=" in str(names[0]):
            raise ValueError("A checkpoint goes with one encoder, given by its name alone. For more, write NAME=SOURCE")
        if not str(values["checkpoint"]).strip():
            raise ValueError("The checkpoint is empty. Give a hub name or a folder")
        return values | {"encoders": [f"{names[0]}={values['checkpoint']}"], "checkpoint": None}


class LabelsSettings(Settings):
    """Add labels or scores by meme id, and a set of the same name."""

    file: Annotated[Location, Flag(None)]
    """The table."""
    name: Name
    """What to call the labels."""
    columns: Columns = {}
    threshold: PositiveFloat | None = None
    """Scores this far above the midpoint, or more, are class 1, and those as far below class 0. The default is 0.5."""
    midpoint: FiniteFloat | None = None
    """The score that is neither funny nor unfunny, such as 3 for ratings from 1 to 5. The default is 0."""
    set: SetName = None
    id_prefix: IdPrefix = ""


Head = Annotated[
    Literal["mlp", "linear", "regression", "ranking"],
    Field(
        description="mlp and linear learn classes; regression learns scores, and ranking their gaps within templates."
    ),
]


class FitSettings(Settings):
    labels: Name
    """The labels to predict."""
    head: Head = "mlp"
    epochs: PositiveInt = 20
    """Passes of the MLP over its training folds."""
    batch_size: PositiveInt = 64
    """Memes per step of the MLP."""
    set: SetName = None
    require_both: bool = False
    """Leave out memes without both an upper and a lower caption."""


class CrossValidationSettings(FitSettings):
    """Cross-validate heads on cached features, by the humor paper's protocol."""

    models: Annotated[tuple[str, ...], BeforeValidator(one_or_many), Field(min_length=1), Flag("--model", "RECIPE")] = (
        PAPER_RECIPES
    )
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

    name: Name
    """What to call the model."""
    model: Annotated[str, Flag("--model", "RECIPE")] = BEST_RECIPE
    """Feature blocks joined by +."""
    head: Head = "ranking"


class PredictSettings(Settings):
    """Score the workspace's memes with a saved model, or rank typed captions."""

    model: Annotated[ModelName, Flag(None)]
    """A model's name in this workspace, or the path of its folder."""
    out: Annotated[Location | None, Flag("--out", "CSV")] = None
    """Where to write meme_id,probability."""
    set: SetName = None
    captions: Annotated[tuple[str, ...], BeforeValidator(one_or_many), Flag("--caption", "'UPPER | LOWER'")] = ()
    """Rank this caption, in place of the workspace's memes. Repeat for more."""
    image: Annotated[Location | None, Flag("--image", "FILE")] = None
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

    names: Annotated[tuple[str, ...], BeforeValidator(one_or_many), Flag(None)] = ()
    """The experiments to compare."""


class ReportSettings(Settings):
    """Write one self-contained HTML report of the workspace."""

    out: Annotated[Location | None, Flag("--out", "FILE")] = None
    """Also write it here."""
    export: Annotated[Location | None, Flag("--export", "DIR")] = None
    """Write every figure as PDF and SVG with its data, and every table as CSV and LaTeX, into this folder."""


class VerifySettings(Settings):
    """Check the stored tables, images and vectors against their checksums."""

    repair: bool = False
    """Withdraw damaged shards and fits, so that the next run redoes just those."""


class StatusSettings(Settings):
    """Show what the workspace holds, and what is left to do."""
