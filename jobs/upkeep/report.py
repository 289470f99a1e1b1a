"""report: one HTML file that needs nothing beside it."""

import logging
from dataclasses import dataclass

from ...pages.report.exhibits import Exhibits
from ...pages.report.page import render_report
from ...results.rendered import REPORT, store_page
from ...results.summary import Summary
from ...storage.errors import StorageError
from ...storage.workspace import write_file
from ..run import Run, WorkspaceLike
from .settings import ReportSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReportSummary(Summary):
    report: str
    exported: int = 0
    """Files of figures and tables."""

    def __str__(self) -> str:
        return f"The report is at {self.report}" + (f"\nExported {self.exported:,} files." if self.exported else "")


def write_report(workspace: WorkspaceLike, settings: ReportSettings | None = None) -> ReportSummary:
    """Writes `report.html` in the workspace, and a copy to `settings.out`.

    >>> write_report("my-memes").report
    '.../my-memes/report.html'
    """
    settings = settings or ReportSettings()
    with Run("report", workspace, settings) as run:
        exhibits = Exhibits()
        page = render_report(run.workspace, exhibits)
        try:
            store_page(run.workspace, REPORT, page.encode())
        except StorageError as error:
            if not settings.out:
                raise StorageError(f"{error} To keep the report elsewhere, use --out FILE.") from error
            log.warning("The workspace's own report is unchanged. %s", error)
        if settings.out:
            write_file(settings.out, page.encode())
        files = dict(exhibits.files(page)) if settings.export else {}
        for name, data in files.items():
            write_file(f"{settings.export}/{name}", data)
        return run.finish(ReportSummary(settings.out or run.workspace.url_of(REPORT), len(files)))
