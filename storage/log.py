"""A table that grows by whole Parquet files, in order."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from .manifest import Manifest
from .parquet import parquet_bytes, read_parquets
from .workspace import Workspace


@dataclass(frozen=True)
class Files:
    files: list[str]


def _in_order(versions: dict[str, int]) -> Files:
    return Files(sorted(versions))


class Log:
    """The files of one folder, as they stood when this object was made."""

    def __init__(self, workspace: Workspace, folder: str) -> None:
        self._workspace = workspace
        self.folder = folder
        self.manifest = Manifest(workspace, f"{folder}.manifest", [folder], Files, _in_order)

    @property
    def files(self) -> list[str]:
        return self.manifest.content.files

    def read(self) -> list[pa.Table]:
        return self.manifest.following(lambda: read_parquets(self._workspace, self.files))

    def add(self, data: bytes) -> bool:
        """Stores the next file, unless another writer has added one since this log was read."""
        draft = self.manifest.draft()
        key = draft.write(self.folder, data)
        is_added = draft.commit(Files([*self.files, key]))
        if not is_added:
            self.manifest.sweep()
        return is_added

    def append(self, data: bytes) -> None:
        """Stores a file after whatever others add first. Its rows must be harmless if they come twice."""
        while not self.add(data):
            pass

    def merge(self, edit: Callable[[pa.Table], pa.Table] = lambda rows: rows) -> None:
        """Replaces the files with one that has their rows, as `edit` returns them."""
        while self.files:
            draft = self.manifest.draft()
            rows = pa.concat_tables(self.read(), promote_options="default")
            edited = edit(rows)
            if len(self.files) == 1 and edited.equals(rows):
                files = self.files
            else:
                files = [draft.write(self.folder, parquet_bytes(edited))]
            is_done = draft.commit(Files(files))
            self.manifest.sweep()
            if is_done:
                return

    def drop(self, lost: list[str]) -> None:
        """Goes on without these files."""
        while not self.manifest.draft().commit(Files([key for key in self.files if key not in lost])):
            self.manifest.refresh()
