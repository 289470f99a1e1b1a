"""Manifests: the record of which files make up a table, so that a change is one commit and a loss is noticed.

A writer stores new files under the number of the next version, and then creates that version exclusively. Files are
never changed. Each version is stored twice, so losing one object never turns the table back.
"""

import json
import re
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from .errors import DamagedError
from .workspace import Workspace, adapter_of, digest, upgrade_format

_VERSIONS_KEPT, _COMMITS_NAMED = 2, 32
_NUMBERED = re.compile(r"/(\d{6,})(-[0-9a-f]+)?\.(parquet|json|copy\.json)$")


class Listing(Protocol):
    """What a manifest holds: a dataclass that names some files."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def files(self) -> list[str]: ...


Content = TypeVar("Content", bound=Listing)
Result = TypeVar("Result")


def number_of(key: str) -> int | None:
    """Returns the version that a file was written for. Format 1's files have only their place in a sequence."""
    return int(found[1]) if (found := _NUMBERED.search(key)) else None


def is_from_format_1(key: str) -> bool:
    return bool((found := _NUMBERED.search(key)) and not found[2])


class Manifest(Generic[Content]):
    """The newest version of a table's listing.

    Args:
        folder: Where the versions are kept.
        data_folders: Where the files that they name are kept.
        kind: The listing's type.
        unlisted: Makes the listing from the files alone, for a table that has no manifest yet, as in format 1.
    """

    def __init__(
        self,
        workspace: Workspace,
        folder: str,
        data_folders: Sequence[str],
        kind: type[Content],
        unlisted: Callable[[list[str]], Content],
    ) -> None:
        self.workspace, self.folder, self._data_folders = workspace, folder, data_folders
        self._kind, self._unlisted = kind, unlisted
        self._commits: list[str] = []
        self._load()

    @property
    def is_stored(self) -> bool:
        return bool(self._commits)

    def refresh(self) -> bool:
        """Moves on to the newest version, and tells whether that is another."""
        before = self.version
        self._load()
        return self.version != before

    def following(self, read: Callable[[], Result]) -> Result:
        """Returns what `read` gives. If a later version has replaced a file under it, it starts again on that."""
        while True:
            try:
                return read()
            except FileNotFoundError:
                if not self.refresh():
                    raise

    def draft(self) -> "Draft":
        """Starts the next version. Take it before reading what the change depends on."""
        if not self.is_stored:  # so that files of a commit that fails are never taken for part of the table
            upgrade_format(self.workspace)
            Draft(self.workspace, self.folder, self.version).commit(self.content)
            first = parse_version(self.workspace.read_if_present(_keys(self.folder, self.version)[0]))
            self._commits = first["commits"] if first else []
        return Draft(self.workspace, self.folder, self.version + 1, tuple(self._commits))

    def sweep(self) -> None:
        """Deletes the files that were replaced, and those of commits that failed. One that may yet come keeps its."""
        self.refresh()
        named = set(self.content.files)
        unused = [key for key in self._numbered() if key not in named and (number_of(key) or 0) <= self.version]
        self.workspace.concurrently(self.workspace.delete, unused)

    def _numbered(self) -> list[str]:
        return [key for folder in self._data_folders for key in self.workspace.keys(folder) if _NUMBERED.search(key)]

    def _load(self) -> None:
        while not (newest := _read_newest(self.workspace, self.folder)):
            files = self._numbered()
            if _newest(self.workspace, self.folder) is None:  # or else one of those files may not be committed
                self.version = max((number_of(key) or 0 for key in files), default=0)
                self.content = self._unlisted(files)
                self._commits = []
                return
        self.version, self._commits = newest[0], newest[1]["commits"]
        self.content = adapter_of(self._kind).validate_python(newest[1]["content"])


@dataclass(frozen=True)
class Draft:
    """A version that is not yet committed. Workers can write files for it."""

    workspace: Workspace
    folder: str
    version: int
    earlier: tuple[str, ...] = ()
    """The names of the commits that it builds on."""

    def write(self, folder: str, data: bytes) -> str:
        """Stores a new Parquet file in one of the table's folders, and returns its key."""
        self.workspace.write(key := f"{folder}/{self.version:06d}-{uuid.uuid4().hex[:12]}.parquet", data)
        return key

    def commit(self, content: Listing) -> bool:
        """Makes this the table's listing. False means that another writer came first: read again, and retry."""
        commit, (key, copy) = uuid.uuid4().hex[:12], _keys(self.folder, self.version)
        fields = json.loads(
            json.dumps({"commits": [*self.earlier, commit][-_COMMITS_NAMED:], "content": asdict(content)})
        )
        if not self.workspace.create(key, data := json.dumps(fields | {"checksum": digest(fields)}).encode()):
            return False
        stored = {each: number for each in self.workspace.keys(self.folder) if (number := number_of(each)) is not None}
        if max(stored.values(), default=-1) != self.version or copy in stored:
            # Others have built on it. Or else we slept, and created a version that had come and been deleted.
            return bool((newest := _read_newest(self.workspace, self.folder)) and commit in newest[1]["commits"])
        self.workspace.write(copy, data)
        for old in (each for each, number in stored.items() if number <= self.version - _VERSIONS_KEPT):
            self.workspace.delete(old)
        return True


def parse_version(data: bytes | None) -> dict[str, Any] | None:
    """Returns a stored version as plain values, or None if it is lost or damaged."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        stored: dict[str, Any] = json.loads(data or b"")
        return stored if stored.pop("checksum") == digest(stored) else None
    return None


def _read_newest(workspace: Workspace, folder: str) -> tuple[int, dict[str, Any]] | None:
    while (newest := _newest(workspace, folder)) is not None:
        for key in reversed(_keys(folder, newest)):  # the copy is written only for a commit that holds
            if stored := parse_version(workspace.read_if_present(key)):
                return newest, stored
        if _newest(workspace, folder) == newest:
            raise DamagedError(
                f"Both copies of {workspace.url_of(_keys(folder, newest)[0])} are damaged. Restore one from a backup, "
                f"or delete the folder {folder}, so that the files are taken as they are."
            )
    return None


def _newest(workspace: Workspace, folder: str) -> int | None:
    return max((number for key in workspace.keys(folder) if (number := number_of(key)) is not None), default=None)


def _keys(folder: str, version: int) -> tuple[str, str]:
    return f"{folder}/{version:06d}.json", f"{folder}/{version:06d}.copy.json"
