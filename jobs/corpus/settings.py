"""The settings of the commands that build a corpus."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FiniteFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ...corpus.web.sites import SITES
from ..settings import (
    Columns,
    DecimalMark,
    Encoding,
    Flag,
    IdPrefix,
    Location,
    Locations,
    Makes,
    Name,
    NameKind,
    OptionalFile,
    Renaming,
    SetName,
    Settings,
    SiteUrl,
    Uses,
)


class ImportSettings(Settings):
    """Add memes from tables, images, shards or an ImgFlip575K dump."""

    source: Annotated[Locations, Flag(None), Uses("file")]
    """The file, folder or archive, or several."""
    images: Annotated[OptionalFile, Flag("--images", "DIR")] = None
    """The folder or archive with the images that the table names, or with images named like its templates."""
    finished: bool = False
    """The images are whole memes with their captions on them, not blank templates."""
    blanks: bool = False
    """The images are blank templates, even if nearly every row has its own."""
    read_captions: bool = False
    """Have OCR read the captions that finished images lack. They are marked as read by machine."""
    columns: Columns = {}
    separator: Annotated[Annotated[str, Field(min_length=1)] | None, Flag("--separator", "TEXT")] = None
    """What stands between the boxes of a caption, such as <sep>."""
    folders: Annotated[str | None, Flag("--folders", "NAME/NAME")] = None
    """Make columns of the folders that each image lies in, such as language/template. * passes over one."""
    encoding: Encoding = None
    decimal: DecimalMark = None
    id_prefix: IdPrefix = ""
    replace: bool = False
    """Correct the captions, templates and images of memes whose ids are known."""
    again: bool = False
    """Read the source and store its images even if that was done before."""
    dry_run: bool = False
    """Show how the source is understood, and write nothing. It needs no workspace."""

    @model_validator(mode="after")
    def _images_are_one_thing(self) -> Self:
        if self.finished and self.blanks:
            raise ValueError("Give --finished or --blanks, not both")
        if "," in (self.folders or ""):
            raise ValueError("Part the names of --folders with /, as in language/template")
        return self


class WebSettings(Settings):
    rate: PositiveFloat = 1.0
    """Requests a second to each host, from the whole cluster."""
    timeout: PositiveFloat = 30.0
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

    site: Annotated[Literal[*SITES], Flag(None)]  # type: ignore[valid-type]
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
    blanks: bool = False
    """The memes' `image_url` is of a blank template, even if nearly every meme has its own."""


@dataclass(frozen=True)
class Rule:
    """Marks the setting that turns on a rule, named as its file in `corpus/filters/rules`. Rules apply in order."""

    reason: str
    other_way: str = ""
    """What else helps, if it drops every meme."""


class FilterSettings(Settings):
    """Choose memes by the humor paper's rules, and keep the choice as a set."""

    name: Annotated[Name, Makes("set")] = "filtered"
    """The set to write."""
    set: SetName = None
    ascii_only: Annotated[bool, Rule("not_ascii")] = True
    """Drop captions with any other character."""
    drop_profanity: Annotated[bool, Rule("profanity", "Or give other --words.")] = True
    """Drop captions with a listed word."""
    words: Annotated[OptionalFile, Flag("--words", "FILE")] = None
    """A word list, one a line, to use in place of the built-in one."""
    extra_words: Annotated[OptionalFile, Flag("--extra-words", "FILE")] = None
    """A word list to add."""
    catch_disguised: Annotated[bool, Rule("disguised_profanity")] = False
    """Also drop listed words that are masked, stretched, spaced or respelt."""
    require_both: Annotated[bool, Rule("lacks_upper_or_lower")] = False
    """Drop memes without both an upper and a lower caption."""
    english_only: Annotated[bool, Rule("not_english")] = False
    """Drop captions that are clearly in another language."""
    drop_duplicates: bool = False
    """Of the memes with one image and caption, or one caption and no image, keep the most upvoted."""
    min_captions: NonNegativeInt = 150
    """Keep templates with more than this many captions left. 0 keeps all."""
    top: NonNegativeInt = 150
    """Keep this many of each template's most upvoted memes. 0 keeps all."""
    seed: NonNegativeInt = 0
    """Settles ties, and the sample where there are no votes."""


class SetSettings(Settings):
    """Make a set from columns, labels, verdicts, predictions or other sets."""

    name: Annotated[Name, Flag(None), Makes("set")]
    """The set to write."""
    where: Annotated[str | None, Flag("--where", "EXPRESSION")] = None
    """An SQL condition, such as "votes > 10 AND labels.humor.split = 'train' AND sets.memes"."""
    set: SetName = None
    sample: Annotated[PositiveInt | None, Flag("--sample", "N")] = None
    """Draw this many of them at random."""
    sample_like: Annotated[Name | None, Flag("--sample-like", "SET"), Uses("set")] = None
    """Draw as many as this set has."""
    seed: NonNegativeInt = 0
    """Settles the sample."""

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.sample and self.sample_like:
            raise ValueError("Give --sample or --sample-like, not both")
        return self

    def uses(self) -> list[tuple[NameKind, Any]]:
        """Adds what the expression names. Reading it also refuses bad syntax before a job starts."""
        from ...results.expressions.parsing import Expression

        used = super().uses()
        expression = Expression("true" if self.where is None else self.where)
        used += [("labels", name) for name in expression.owners("labels")]
        used += [("set", name) for name in expression.owners("sets") + expression.owners("verdicts")]
        return used


class PositionsSettings(Settings):
    """Say where the text boxes of templates go, so that memes are drawn with their text in place."""

    file: Annotated[Location, Flag(None), Uses("file")]
    """A table with a row for each box: template, x, y, width and height."""
    columns: Columns = {}
    encoding: Encoding = None
    decimal: DecimalMark = None
    unit: Literal["shares", "percent", "pixels"] | None = None
    """What the numbers are. By default it is told from them, where that is certain."""


class LabelsSettings(Settings):
    """Add classes or scores, with any splits, and a set of the same name."""

    file: Annotated[Locations, Flag(None), Uses("file")]
    """The table, one for each split (train.csv, val.csv, test.csv), or a folder of images with one for each class."""
    name: Annotated[Name, Makes("labels"), Makes("set")]
    """What to call the labels."""
    columns: Columns = {}
    encoding: Encoding = None
    decimal: DecimalMark = None
    map: Renaming = {}
    """Rename a class. Classes with one name are merged, and one with an empty name is left out."""
    threshold: PositiveFloat | None = None
    """Scores this far above the midpoint, or more, are class 1, and those as far below class 0. The default is 0.5."""
    midpoint: FiniteFloat | None = None
    """The score that is neither funny nor unfunny, such as 3 for ratings from 1 to 5. The default is 0."""
    tails: Annotated[float, Field(gt=0, le=0.5)] | None = None
    """Make classes of this share at each end of each template's scores. It is 0.1 if the midpoint 0 gives no two."""
    by: Annotated[str | None, Flag("--by", "COLUMN")] = None
    """With several people's answers, also give labels and agreement for each value of this column, as NAME.VALUE."""
    set: SetName = None
    id_prefix: str = ""
    """Put this before every id, as import did. {HEADER} in it stands for the row's value in that column."""

    @model_validator(mode="after")
    def _has_one_scale(self) -> Self:
        if self.tails and self.has_scale:
            raise ValueError("Give --tails, or --midpoint and --threshold, not both")
        return self

    @property
    def has_scale(self) -> bool:
        return self.threshold is not None or self.midpoint is not None
