"""A table that grows by whole Parquet files, in order."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from .manifest import Manifest, is_from_format_1, number_of
from .parquet import parquet_bytes, read_parquets
from .workspace import Workspace


@dataclass(frozen=True)
class Files:
    files: list[str]


def with_gaps_named(folder: str, keys: list[str]) -> list[str]:
    """Adds the keys that are missing from format 1's sequence, so that reading them fails as it should."""
    last = max((number_of(key) or 0 for key in keys if is_from_format_1(key)), default=-1)
    return sorted({*keys, *(f"{folder}/{number:06d}.parquet" for number in range(last))})


def _unlisted(folder: str, keys: list[str]) -> Files:
    return Files(with_gaps_named(folder, keys))


class Log:
    """The files of one folder, as they stood when this object was made."""

    def __init__(self, workspace: Workspace, folder: str) -> None:
        self._workspace, self._folder = workspace, folder
        self.manifest = Manifest(workspace, f"{folder}.manifest", [folder], Files, partial(_unlisted, folder))

    @property
    def files(self) -> list[str]:
        return self.manifest.content.files

    def read(self) -> list[pa.Table]:
        return self.manifest.following(lambda: read_parquets(self._workspace, self.files))

    def add(self, data: bytes) -> bool:
        """Stores the next file, unless another writer has added one since this log was read."""
        draft = self.manifest.draft()
        if not (is_added := draft.commit(Files([*self.files, draft.write(self._folder, data)]))):
            self.manifest.sweep()
        return is_added

    def append(self, data: bytes) -> None:
        """Stores a file after whatever others add first. Its rows must be harmless if they come twice."""
        while not self.add(data):
            pass

    def merge(self, edit: Callable[[pa.Table], pa.Table] = lambda rows: rows) -> None:
        """Replaces the files with one that has their rows, as `edit` returns them."""
        while self.files:
            draft, rows = self.manifest.draft(), pa.concat_tables(self.read(), promote_options="default")
            is_same = (edited := edit(rows)).equals(rows) and len(self.files) == 1
            is_done = draft.commit(Files(self.files if is_same else [draft.write(self._folder, parquet_bytes(edited))]))
            self.manifest.sweep()
            if is_done:
                return

    def drop(self, lost: list[str]) -> None:
        """Goes on without these files."""
        while not self.manifest.draft().commit(Files([key for key in self.files if key not in lost])):
            self.manifest.refresh()
