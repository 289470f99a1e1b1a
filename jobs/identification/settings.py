"""The settings of identify, audit, templates and leakage."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from ..settings import (
    EncoderName,
    Flag,
    Location,
    Name,
    NameKind,
    OptionalFile,
    SetName,
    Settings,
    Several,
    SiteUrl,
    Uses,
)


def _image_encoder(value: str) -> str:
    if value.partition("=")[0] != "dinov2":
        raise ValueError("give dinov2, or dinov2=SOURCE for another hub name or a folder")
    return value


ImageEncoder = Annotated[EncoderName, AfterValidator(_image_encoder), Flag("--encoder", "dinov2=SOURCE")]


class ProtocolSettings(Settings):
    references: Annotated[Several[Location], Flag("--references", "DIR"), Uses("file")] = ()
    """Also look for relatives in this folder. Repeat for more."""
    with_workspace: bool = False
    """Also look among all the workspace's memes."""
    read_all: bool = False
    """Read all of each image's text. By default, only as much is read as its verdict depends on."""
    web: NonNegativeInt = 0
    """Send up to this many images without a relative to Google Cloud Vision. Needs GOOGLE_VISION_API_KEY."""
    web_url: Annotated[SiteUrl, Flag("--web-url", "URL")] = "https://vision.googleapis.com"
    """The service's address."""
    allow_private: bool = False
    """Download web results from private and local addresses too."""
    corrections: Annotated[OptionalFile, Flag("--corrections", "FILE")] = None
    """A table of file and verdict, which wins over the automatic verdicts from now on."""
    encoder: ImageEncoder = "dinov2"
    """Other weights for retrieval."""

    def needs_all_text(self) -> bool:
        return self.read_all or self.with_workspace  # whose captions are held against what is read


class IdentifySettings(ProtocolSettings):
    """Tell memes from non-memes, by whether a related but distinct image exists."""

    folder: Annotated[OptionalFile, Flag(None)] = None
    """The images. Without it, the workspace's memes are judged."""
    out: Annotated[Location | None, Flag("--out", "CSV")] = None
    """Write the verdicts here."""
    families: Annotated[Location | None, Flag("--families", "CSV")] = None
    """Write the families of images that share an element here, references included."""
    report: Annotated[Location | None, Flag("--report", "FILE")] = None
    """Write an HTML gallery here."""
    set: SetName = None
    name: Name = "memes"
    """The set to write, of the workspace's memes that are memes."""
    fill: bool = True
    """Give the workspace's bare images their family as template, and their text as captions."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.folder and self.set:
            raise ValueError("Give a folder or --set, not both")
        return self

    def makes(self) -> list[tuple[NameKind, Any]]:
        return [] if self.folder else [("set", self.name)]

    def needs_all_text(self) -> bool:
        return super().needs_all_text() or not self.folder


class AuditSettings(ProtocolSettings):
    """Estimate each data set's share of memes, by type, from a sample."""

    folders: Annotated[Several[Location], Field(min_length=1), Flag(None), Uses("file")]
    """A folder of images for each data set."""
    sample: NonNegativeInt = 200
    """Images to judge of each. 0 judges all. All serve as references either way."""
    seed: NonNegativeInt = 0
    """Settles the sample."""
    out: Annotated[Location | None, Flag("--out", "DIR")] = None
    """Where the table, the verdicts and the gallery go. The default is memetrics-audit."""


class TemplatesSettings(Settings):
    """Take finished memes apart, into blank templates, the positions of their boxes, and captions."""

    folder: Annotated[OptionalFile, Flag(None)] = None
    """The memes. Without it, the workspace's finished memes gain their blanks and captions."""
    out: Annotated[Location | None, Flag("--out", "DIR")] = None
    """Write blanks/, positions.csv and memes.csv here."""
    references: Annotated[Several[Location], Flag("--references", "DIR"), Uses("file")] = ()
    """A folder of known blanks. One that matches is used as it is, and gives its name. Repeat for more."""
    encoder: ImageEncoder = "dinov2"
    """Other weights for retrieval."""

    @model_validator(mode="after")
    def _somewhere_to_write(self) -> Self:
        if self.folder and not self.out:
            raise ValueError("Give --out DIR, for the blanks and the tables")
        return self


class LeakageSettings(Settings):
    """Find validation and test memes that have a copy or a relative in training."""

    labels: Annotated[Name, Flag("--labels", "NAME"), Uses("labels")]
    """The labels whose splits to check."""
    out: Annotated[Location | None, Flag("--out", "CSV")] = None
    """Write the pairs here."""
    report: Annotated[Location | None, Flag("--report", "FILE")] = None
    """Write an HTML page of the pairs here."""
    encoder: ImageEncoder = "dinov2"
    """Other weights for retrieval."""
