"""Finished units of a step that has not committed. They spare a rerun their work."""

from contextlib import suppress

from ..corpus.erasure import Eraser
from ..corpus.kind import Kind
from ..corpus.stored_images import IMAGE_COLUMNS
from ..storage.checks import Check
from ..storage.errors import DamagedError
from ..storage.parquet import read_parquet
from ..storage.workspace import Workspace

_IMAGE_COLUMNS = ("image_id", *IMAGE_COLUMNS)


class Staging(Kind):
    name = "unfinished work"
    patterns = (
        *(
            f"staging/{step}-{{word}}/{{source}}/{{path}}"
            for step in ("import", "filter", "cv", "train", "predict", "diagnose", "templates")
        ),
        "staging/scrape-{digest}/{digest}.parquet",  # which another version of the source can go on with
    )
    remedy = "run the command that stopped again"
    is_dispensable = True

    def erase(self, eraser: Eraser) -> None:
        """All of it is left over."""

    def checks(self, workspace: Workspace) -> list[Check]:
        return [check for check in super().checks(workspace) if check.key.endswith((".parquet", ".json"))]

    def keys(self, workspace: Workspace, name: str | None = None) -> list[str]:
        """`name` is the folder of one step's work, such as "cv-humor"."""
        return list(filter(self.owns, workspace.keys(f"staging/{name}" if name else "staging")))

    def leftovers(self, workspace: Workspace) -> list[str]:
        return self.keys(workspace)

    def imported_images(self, workspace: Workspace) -> set[str]:
        """Returns the ids of the images that unfinished imports have stored."""
        images = set()
        for key in self.keys(workspace):
            if key.startswith("staging/import-") and key.endswith(".parquet"):
                with suppress(DamagedError):
                    for column in read_parquet(workspace, key, _IMAGE_COLUMNS).columns:
                        images.update(column.drop_null().unique().to_pylist())
        return images


STAGING = Staging()
