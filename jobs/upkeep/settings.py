"""The settings of the commands that look after a workspace."""

from typing import Annotated

from ..settings import Flag, Location, Settings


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
