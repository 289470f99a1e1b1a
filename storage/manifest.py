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

from pydantic import TypeAdapter

from .errors import DamagedError
from .workspace import Workspace, digest, upgrade_format

_VERSIONS_KEPT = 2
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
        self.version, self.content, self.is_stored = self._load()

    def refresh(self) -> bool:
        """Moves on to the newest version, and tells whether that is another."""
        before = self.version
        self.version, self.content, self.is_stored = self._load()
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
            self.is_stored = Draft(self.workspace, self.folder, self.version).commit(self.content)
        return Draft(self.workspace, self.folder, self.version + 1)

    def sweep(self) -> None:
        """Deletes the files that were replaced, and those of commits that failed. One that may yet come keeps its."""
        self.refresh()
        named = set(self.content.files)
        unused = [key for key in self._numbered() if key not in named and (number_of(key) or 0) <= self.version]
        self.workspace.concurrently(self.workspace.delete, unused)

    def _numbered(self) -> list[str]:
        return [key for folder in self._data_folders for key in self.workspace.keys(folder) if _NUMBERED.search(key)]

    def _load(self) -> tuple[int, Content, bool]:
        while True:
            if (newest := _newest(self.workspace, self.folder)) is None:
                files = self._numbered()
                if _newest(self.workspace, self.folder) is not None:  # so one of them may not be committed
                    continue
                return max((number_of(key) or 0 for key in files), default=0), self._unlisted(files), False
            for key in reversed(_keys(self.folder, newest)):  # the copy is written only for a commit that holds
                if (stored := parse_version(self.workspace.read_if_present(key))) is not None:
                    return newest, TypeAdapter(self._kind).validate_python(stored), True
            if _newest(self.workspace, self.folder) == newest:
                raise DamagedError(
                    f"Both copies of {self.workspace.url_of(_keys(self.folder, newest)[0])} are damaged. Restore one "
                    f"from a backup, or delete the folder {self.folder}, so that the files are taken as they are."
                )


@dataclass(frozen=True)
class Draft:
    """A version that is not yet committed. Workers can write files for it."""

    workspace: Workspace
    folder: str
    version: int

    def write(self, folder: str, data: bytes) -> str:
        """Stores a new Parquet file in one of the table's folders, and returns its key."""
        self.workspace.write(key := f"{folder}/{self.version:06d}-{uuid.uuid4().hex[:12]}.parquet", data)
        return key

    def commit(self, content: Listing) -> bool:
        """Makes this the table's listing. False means that another writer came between: read again, and retry."""
        fields, (key, copy) = json.loads(json.dumps(asdict(content))), _keys(self.folder, self.version)
        data = json.dumps({"checksum": digest(fields), "writer": uuid.uuid4().hex, "content": fields}).encode()
        if not self.workspace.create(key, data):
            return False
        stored = {each: number for each in self.workspace.keys(self.folder) if (number := number_of(each)) is not None}
        # Old versions are deleted, so a writer that slept through several can create a number a second time.
        if max(stored.values(), default=0) >= self.version + _VERSIONS_KEPT or copy in stored:
            return False
        self.workspace.write(copy, data)
        for old in (each for each, number in stored.items() if number <= self.version - _VERSIONS_KEPT):
            self.workspace.delete(old)
        return True


def parse_version(data: bytes | None) -> Any:
    """Returns the listing in a stored version as plain values, or None if that is lost or damaged."""
    with suppress(ValueError, TypeError, KeyError):
        stored = json.loads(data or b"")
        return stored["content"] if digest(stored["content"]) == stored["checksum"] else None
    return None


def _newest(workspace: Workspace, folder: str) -> int | None:
    return max((number for key in workspace.keys(folder) if (number := number_of(key)) is not None), default=None)


def _keys(folder: str, version: int) -> tuple[str, str]:
    return f"{folder}/{version:06d}.json", f"{folder}/{version:06d}.copy.json"
