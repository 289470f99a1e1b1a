"""What turns an old workspace into one of today's format, worked out before anything is written."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..errors import DamagedError
from ..manifest import Version, version_keys
from ..workspace import Workspace

_OLD_FILE = re.compile(r"(.+)/(\d{6})\.parquet")
_NO_COMMIT = "0" * 12
"""Stands where today's names have a random part. So a migration that is done twice gives the same names."""

Make = Callable[[Workspace], bytes]
Edit = Callable[[Workspace, bytes], bytes]
"""Returns an object's bytes in today's format. It must leave alone what is so already."""


@dataclass
class Changes:
    renamed: dict[str, str] = field(default_factory=dict)
    """The old key of each file, by its new one."""
    added: dict[str, Make] = field(default_factory=dict)
    edited: dict[str, Edit] = field(default_factory=dict)
    manifests: dict[str, bytes] = field(default_factory=dict)
    obsolete: list[str] = field(default_factory=list)

    def commit(self, folder: str, number: int, earlier: Version | None, content: dict[str, Any]) -> None:
        """Adds a version to the manifest in this folder."""
        commits = earlier.commits if earlier else []
        data = Version(number, [*commits, _NO_COMMIT], content).as_bytes()
        self.manifests |= dict.fromkeys(version_keys(folder, number), data)

    def apply(self, workspace: Workspace) -> bool:
        """Stores the changes. False means that a study's server added to a table meanwhile: plan again."""
        workspace.concurrently(partial(self._store, workspace), [*self.edited, *self.renamed, *self.added])
        for key, data in self.manifests.items():
            if not workspace.create(key, data):
                return False
        workspace.delete_many(self.obsolete)
        return True

    def _store(self, workspace: Workspace, key: str) -> None:
        with suppress(DamagedError):  # what is lost stays lost, and verify says so
            if key in self.renamed:
                workspace.write(key, workspace.read(self.renamed[key]))
            elif key in self.added:
                workspace.write(key, self.added[key](workspace))
            else:
                old = workspace.read(key)
                new = self.edited[key](workspace, old)
                if new != old:
                    workspace.write(key, new)


def old_number(key: str) -> int | None:
    """Returns the number of a table's file in format 1, or None if the key is not one of those."""
    match = _OLD_FILE.fullmatch(key)
    return int(match[2]) if match else None


def old_files(workspace: Workspace, folder: str) -> list[str]:
    return [key for key in workspace.keys(folder) if re.fullmatch(r"/\d{6}\.parquet", key.removeprefix(folder))]


def new_key(key: str) -> str:
    """Returns today's key for a table's file."""
    return _OLD_FILE.sub(rf"\1/\2-{_NO_COMMIT}.parquet", key)


def replaced_files(workspace: Workspace, folder: str, listed: Iterable[str]) -> list[str]:
    """Returns the old files that a listing has under their new keys. A killed migration may have left them."""
    listed = set(listed)
    return [key for key in old_files(workspace, folder) if new_key(key) in listed]
