"""The settings of the commands that look after a workspace."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ..settings import Flag, Location, Name, SetName, Settings, Several


class ReportSettings(Settings):
    """Write one self-contained HTML report of the workspace."""

    out: Annotated[Location | None, Flag("--out", "FILE")] = None
    """Also write it here."""
    export: Annotated[Location | None, Flag("--export", "DIR")] = None
    """Write every figure as PDF and SVG with its data, and every table as CSV and LaTeX, into this folder."""


class ExploreSettings(Settings):
    """Look through the workspace in a browser, until stopped with Ctrl-C."""

    port: Annotated[int, Field(ge=0, le=65535)] = 8100
    """0 takes a free one."""
    set: SetName = None
    where: Annotated[str | None, Flag("--where", "EXPRESSION")] = None
    """Start with the memes that meet a condition, as in the set command."""
    atlas: Annotated[str | None, Flag("--atlas", "RECIPE")] = None
    """Also open a map of these vectors, such as minilm, in Embedding Atlas."""
    sample: Annotated[int, Field(ge=5)] = 50_000
    """The most memes to put on that map."""


class VerifySettings(Settings):
    """Check the stored tables, images and vectors against their checksums."""

    repair: bool = False
    """Withdraw damaged shards and fits, so that the next run redoes just those."""
    accept_loss: bool = False
    """Repair, and also go on without lost files of memes or answers, where there is no backup."""


class RemoveSettings(Settings):
    """Take memes, sets, labels, encoders, experiments or models out of use."""

    ids: Annotated[Several[str], Flag("--id", "ID...")] = ()
    """The memes with these ids."""
    more_ids: Annotated[Several[str], Flag(None)] = ()
    """Further ids, after --id."""
    where: Annotated[str | None, Flag("--where", "EXPRESSION")] = None
    """The memes that meet a condition, as in the set command. "sets.NAME" gives those of a set."""
    set: Annotated[Several[Name], Flag("--set", "NAME")] = ()
    """A set, with the filter or verdicts that made it. Its memes stay."""
    labels: Annotated[Several[Name], Flag("--labels", "NAME")] = ()
    """Labels, with their set."""
    encoder: Annotated[Several[Name], Flag("--encoder", "NAME")] = ()
    """All the vectors under this name."""
    experiment: Annotated[Several[Name], Flag("--experiment", "NAME")] = ()
    """An experiment."""
    model: Annotated[Several[Name], Flag("--model", "NAME")] = ()
    """A model, with its predictions."""
    dry_run: bool = False
    """Only show what would go, and what depends on it."""
    undo: bool = False
    """Bring these back. Alone, bring back all that compact has not erased."""

    @model_validator(mode="after")
    def _something_to_remove(self) -> Self:
        if self.more_ids and (self.named() or not self.ids):
            raise ValueError(
                f"It is not clear what {self.more_ids[0]!r} is. Give each id its own --id, and each name its option"
            )
        if self.undo and self.where is not None:
            raise ValueError("An expression sees no removed memes. Give --undo alone, or with --id")
        if not (self.undo or self.ids or self.where is not None or self.named()):
            raise ValueError("Say what to remove: --id, --where, --set, --labels, --encoder, --experiment or --model")
        return self

    @property
    def all_ids(self) -> tuple[str, ...]:
        return self.ids + self.more_ids

    def named(self) -> list[tuple[str, str]]:
        kinds = ("set", "labels", "encoder", "experiment", "model")
        return [(kind, name) for kind in kinds for name in dict.fromkeys(getattr(self, kind))]


class CompactSettings(Settings):
    """Erase what was removed or replaced for good, and merge small objects."""


class StatusSettings(Settings):
    """Show what the workspace holds, and what is left to do."""
