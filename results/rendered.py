"""Pages and files that show memes to people. An erasure deletes them, and their command makes them again."""

from codecs import BOM_UTF8

from ..corpus.erasure import Eraser
from ..corpus.kind import Kind
from ..storage.errors import StorageError
from ..storage.workspace import Workspace

REPORT = "report.html"
_START_OF_PAGE = 2048
_OWN_PAGE = b"default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Pages(Kind):
    name = "page"
    patterns = (REPORT, "suggestions/{name}.html", "diagnoses/{name}.html")
    remedy = None

    def erase(self, eraser: Eraser) -> None:
        workspace = eraser.workspace
        workspace.delete_many(key for key in self.keys(workspace) if _is_own_page(workspace, key))


class DemoSource(Kind):
    name = "source of the demo"
    patterns = ("demo-source/{word}.png", "demo-source/memes.csv", "demo-source/positions.csv")
    remedy = None

    def erase(self, eraser: Eraser) -> None:
        """Deletes the table, and the images that it names."""
        table = eraser.workspace.read_if_present("demo-source/memes.csv") or b""
        if table.removeprefix(BOM_UTF8).startswith(b"meme_id,image,upper,lower,votes,label,synthetic"):
            keys = self.keys(eraser.workspace)
            images = [key for key in keys if f",{key.removeprefix('demo-source/')},".encode() in table]
            eraser.workspace.delete_many([*images, "demo-source/positions.csv"])
            eraser.workspace.delete("demo-source/memes.csv")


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


def diagnosis_key(labels: str) -> str:
    return f"diagnoses/{labels}.html"


def store_page(workspace: Workspace, key: str, page: bytes) -> None:
    if workspace.exists(key) and not _is_own_page(workspace, key):
        raise StorageError(f"{workspace.url_of(key)} was not written by memetrics, so it was left as it is. Move it.")
    workspace.write(key, page)


def _is_own_page(workspace: Workspace, key: str) -> bool:
    """A user's own page could have the same name, but not our content security policy."""
    start = workspace.read(key, 0, _START_OF_PAGE)
    return _OWN_PAGE in start or not start
