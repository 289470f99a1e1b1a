"""Report: one HTML file that needs nothing beside it."""

from dataclasses import dataclass

from ...storage.workspace import write_file
from ..report.page import render_report
from ..run import Run, Summary, WorkspaceLike
from ..settings import ReportSettings

_KEY = "report.html"


@dataclass(frozen=True)
class ReportSummary(Summary):
    report: str

    def __str__(self) -> str:
        return f"The report is at {self.report}"


def write_report(workspace: WorkspaceLike, settings: ReportSettings | None = None) -> ReportSummary:
    """Writes `report.html` in the workspace, and a copy to `settings.out`."""
    settings = settings or ReportSettings()
    with Run("report", workspace, settings) as run:
        page = render_report(run.workspace).encode()
        run.workspace.write(_KEY, page)
        if settings.out:
            write_file(settings.out, page)
        return run.finish(ReportSummary(settings.out or run.workspace.url_of(_KEY)))
