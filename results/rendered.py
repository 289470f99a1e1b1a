"""Pages and files that show memes to people. An erasure deletes them, and their command makes them again."""

from ..corpus.erasure import Eraser, Erasure
from ..corpus.kind import Kind
from ..storage.workspace import Workspace

REPORT = "report.html"
_START_OF_PAGE = 2048
_OWN_PAGE = b"default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Pages(Kind):
    name = "page"
    patterns = (REPORT, "suggestions/{name}.html")
    remedy = None

    def erase(self, eraser: Eraser) -> None:
        eraser.delete_where(_is_own_page, self.keys(eraser.workspace))


class DemoSource(Kind):
    name = "source of the demo"
    patterns = ("demo-source/{word}.png", "demo-source/memes.csv", "demo-source/positions.csv")
    remedy = None

    def erase(self, eraser: Eraser) -> None:
        self.delete(eraser.workspace)


class StudyExports(Kind):
    name = "export"
    patterns = (
        "studies/{name}/export/tasks.csv",
        "studies/{name}/export/judgments.csv",
        "studies/{name}/export/images/{digest}.jpg",
    )
    remedy = None

    def erase(self, eraser: Eraser) -> None:
        self.delete(eraser.workspace)


RENDERED_PAGES = Pages()
DEMO_SOURCE = DemoSource()
STUDY_EXPORTS = StudyExports()


def sheet_key(name: str) -> str:
    return f"suggestions/{name}.html"


def _is_own_page(workspace: Workspace, key: str, erasure: Erasure) -> bool:
    """A user's own page could have the same name, but not our content security policy."""
    return _OWN_PAGE in workspace.read(key, 0, _START_OF_PAGE)
