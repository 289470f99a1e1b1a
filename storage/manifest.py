"""Manifests: the record of which files make up a table, so that a change is one commit and a loss is noticed.

A writer stores new files under the number of the next version, and then creates that version exclusively. Files are
never changed. Each version is stored twice, so losing one object never turns the table back.
"""

import json
import posixpath
import re
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from .checks import NOTHING, Check
from .errors import DamagedError, StorageError
from .workspace import Workspace, adapter_of, digest

_VERSIONS_KEPT = 2
_COMMITS_NAMED = 32
_DATA_FILE = re.compile(r"(\d{6,})-[0-9a-f]{12}\.parquet")
_VERSION_FILE = re.compile(r"(\d{6,})(?:\.copy)?\.json")


class Listing(Protocol):
    """What a manifest holds: a dataclass that names some files."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def files(self) -> list[str]: ...


Content = TypeVar("Content", bound=Listing)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Version:
    """One version of a manifest, as plain values."""

    number: int
    commits: list[str]
    """The names of the latest commits up to this one."""
    content: dict[str, Any]

    def as_bytes(self) -> bytes:
        # Through JSON first, so that the checksum is of the values as a reader will find them.
        fields = json.loads(json.dumps({"commits": self.commits[-_COMMITS_NAMED:], "content": self.content}))
        return json.dumps(fields | {"checksum": digest(fields)}).encode()


class Manifest(Generic[Content]):
    """The newest version of a table's listing.

    Args:
        folder: Where the versions are kept.
        data_folders: Where the files that they name are kept.
        listing_type: The type of the listing.
        from_files: Makes the listing from the files alone, for a table that is new or has lost its manifest. It gets
            the version that each file was written for, by its key.
    """

    def __init__(
        self,
        workspace: Workspace,
        folder: str,
        data_folders: Sequence[str],
        listing_type: type[Content],
        from_files: Callable[[dict[str, int]], Content],
    ) -> None:
        self.workspace = workspace
        self.folder = folder
        self._data_folders = data_folders
        self._listing_type = listing_type
        self._from_files = from_files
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
        if not self.is_stored:
            self._store_first_version()
        return Draft(self.workspace, self.folder, self.version + 1, tuple(self._commits))

    def sweep(self) -> None:
        """Deletes the files that were replaced, and those of commits that failed. A commit under way keeps its."""
        self.refresh()
        listed = set(self.content.files)
        unused = [key for key, version in self._data_files().items() if key not in listed and version <= self.version]
        self.workspace.concurrently(self.workspace.delete, unused)

    def checks(self) -> list[Check]:
        """Returns a check of each stored version. The other copy stands in for a damaged one."""
        versions = _numbered(self.workspace, self.folder, _VERSION_FILE)
        return [Check(key, NOTHING, is_dispensable=True, is_sound=_is_whole_version) for key in versions]

    def _store_first_version(self) -> None:
        """Lists the files that are there, so that those of a failed commit are never taken for part of the table."""
        if not self.workspace.check():  # its files have other names, and the listing would leave them out
            raise StorageError(f"{self.workspace.url} must be migrated before it is changed.")
        Draft(self.workspace, self.folder, self.version).commit(self.content)
        first = _read_version(self.workspace, self.folder, self.version)
        self._commits = first.commits if first else []

    def _data_files(self) -> dict[str, int]:
        files: dict[str, int] = {}
        for folder in self._data_folders:
            files |= _numbered(self.workspace, folder, _DATA_FILE)
        return files

    def _load(self) -> None:
        while True:
            newest = read_newest(self.workspace, self.folder)
            if newest:
                self.version = newest.number
                self.content = adapter_of(self._listing_type).validate_python(newest.content)
                self._commits = newest.commits
                return
            files = self._data_files()
            # If a manifest has appeared since, one of those files may not be committed.
            if _newest_number(self.workspace, self.folder) is None:
                self.version = max(files.values(), default=0)
                self.content = self._from_files(files)
                self._commits = []
                return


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
        key = f"{folder}/{self.version:06d}-{uuid.uuid4().hex[:12]}.parquet"
        self.workspace.write(key, data)
        return key

    def commit(self, content: Listing) -> bool:
        """Makes this the table's listing. False means that another writer came first: read again, and retry."""
        commit = uuid.uuid4().hex[:12]
        data = Version(self.version, [*self.earlier, commit], asdict(content)).as_bytes()
        key, copy = version_keys(self.folder, self.version)
        if not self.workspace.create(key, data):
            return False
        stored = _numbered(self.workspace, self.folder, _VERSION_FILE)
        if max(stored.values(), default=-1) != self.version or copy in stored:
            # Others have built on it. Or else we slept, and created a version that had come and been deleted.
            newest = read_newest(self.workspace, self.folder)
            return newest is not None and commit in newest.commits
        self.workspace.write(copy, data)
        for old, number in stored.items():
            if number <= self.version - _VERSIONS_KEPT:
                self.workspace.delete(old)
        return True


def version_keys(folder: str, number: int) -> tuple[str, str]:
    """Returns the key of a version, and that of its copy."""
    return f"{folder}/{number:06d}.json", f"{folder}/{number:06d}.copy.json"


def read_newest(workspace: Workspace, folder: str) -> Version | None:
    """Returns a manifest's newest version, or None if it has none."""
    while True:
        number = _newest_number(workspace, folder)
        if number is None:
            return None
        version = _read_version(workspace, folder, number)
        if version:
            return version
        if _newest_number(workspace, folder) == number:
            key, _ = version_keys(folder, number)
            raise DamagedError(
                f"Both copies of {workspace.url_of(key)} are damaged. Restore one from a backup, "
                f"or delete the folder {folder}, so that the files are taken as they are."
            )


def _read_version(workspace: Workspace, folder: str, number: int) -> Version | None:
    for key in reversed(version_keys(folder, number)):  # the copy is written only for a commit that holds
        fields = _parse(workspace.read_if_present(key))
        if fields:
            return Version(number, fields["commits"], fields["content"])
    return None


def _is_whole_version(workspace: Workspace, key: str) -> bool:
    return _parse(workspace.read(key)) is not None


def _parse(data: bytes | None) -> dict[str, Any] | None:
    """Returns a stored version's fields, or None if it is lost or damaged."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        fields: dict[str, Any] = json.loads(data or b"")
        checksum = fields.pop("checksum")
        if checksum == digest(fields):
            return fields
    return None


def _newest_number(workspace: Workspace, folder: str) -> int | None:
    return max(_numbered(workspace, folder, _VERSION_FILE).values(), default=None)


def _numbered(workspace: Workspace, folder: str, file_name: re.Pattern[str]) -> dict[str, int]:
    """Returns the number of each file with such a name directly in the folder, by its key."""
    numbers = {}
    for key in workspace.keys(folder):
        parent, name = posixpath.split(key)
        match = file_name.fullmatch(name)
        if match and parent == folder:
            numbers[key] = int(match[1])
    return numbers
