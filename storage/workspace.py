"""The workspace: a folder or an S3 prefix in which every object appears whole or not at all."""

import hashlib
import json
import operator
import os
import posixpath
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import TypeAdapter

from .errors import DamagedError, InputError, LostError, MemetricsError
from .files import absolute, filesystem, is_local, is_s3, plain_errors, stamp_of

FORMAT_VERSION = 3
MARKER = "memetrics.json"
HALF_WRITTEN = re.compile(r"\.[0-9a-f]{32}\.tmp")
"""The name of a file on disk until it is whole."""

_FOLDERS_TRIED = 20
_ADAPTERS: dict[type, TypeAdapter[Any]] = {}

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workspace:
    """Where one project's memes, features and results are kept. Each object has a key: its path below `url`.

    Args:
        url: A folder or an s3:// prefix. Any other fsspec URL can be read.
        storage_options: Options for its file system, such as S3's `endpoint_url`.

    >>> Workspace("my-memes").keys("labels")
    ['labels/humor.parquet', ...]
    """

    def __init__(self, url: str | Path, storage_options: Mapping[str, Any] | None = None) -> None:
        self.url = absolute(url)
        if self.url.startswith(("http://", "https://")):
            raise InputError(
                f"{self.url} is a web address. Give a bucket as s3://BUCKET/PREFIX, and its server in AWS_ENDPOINT_URL."
            )
        self.storage_options = dict(storage_options or {})

    def __repr__(self) -> str:
        return f"Workspace({self.url!r})"

    def initialize(self) -> None:
        self._require_known_storage()
        if not self.exists(MARKER):
            self._require_exclusive_creation()
            self.create(MARKER, marker_bytes())
        self.check()

    def _require_known_storage(self) -> None:
        if not (is_local(self.url) or is_s3(self.url) or self.url.startswith("memory://")):
            raise InputError(
                f"Jobs cannot run in {self.url}: they commit by conditional writes, which memetrics makes only in a "
                "folder or on S3. Use one of those. `open_features` can read a copy that is kept here."
            )

    def _require_exclusive_creation(self) -> None:
        probe = f".probe-{uuid.uuid4().hex}"
        self.create(probe, b"first")
        was_overwritten = self.create(probe, b"second")
        self.delete(probe)
        if was_overwritten:
            raise InputError(
                f"The server of {self.url} ignores conditional writes (If-None-Match), so two jobs could "
                "overwrite each other. Upgrade it, or use a folder."
            )

    def check(self) -> bool:
        """Raises unless this is a workspace that this release can read. Returns whether it is in today's format."""
        marker = _read_marker(self)
        if marker is None:
            if self.has_lost_its_marker():
                raise DamagedError(f"{self.url_of(MARKER)} is missing or damaged. Run `memetrics verify --repair`.")
            raise InputError(f"There is no workspace at {self.url}. {self._where_else()}")
        version = marker["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.url} has format version {version}, and this memetrics reads up to "
                f"{FORMAT_VERSION}. Upgrade memetrics."
            )
        return version == FORMAT_VERSION and not marker.get("is_migrating")

    def has_lost_its_marker(self) -> bool:
        """Tells a workspace whose marker is damaged or deleted from a folder that never was one."""
        if _read_marker(self) is not None:
            return False
        has_memes = any(re.fullmatch(r"memes/\d{6}(-[0-9a-f]{12})?\.parquet", key) for key in self.keys("memes"))
        return has_memes or self.exists(MARKER)

    def _where_else(self) -> str:
        with suppress(MemetricsError):
            found = [name for name in self.folders("")[:_FOLDERS_TRIED] if self.exists(f"{name}/{MARKER}")]
            if found:
                return f"Did you mean {' or '.join(map(self.url_of, found))}?"
        return "Check the address, or start one with `memetrics import SOURCE`."

    def url_of(self, key: str) -> str:
        return f"{self.url}/{key}"

    def below(self, folder: str) -> "Workspace":
        return Workspace(self.url_of(folder), self.storage_options)

    def read(self, key: str, start: int | None = None, end: int | None = None) -> bytes:
        """Returns the object's bytes, or those that the slice from `start` to `end` would give."""
        with self._at(key) as (fs, path):
            return bytes(fs.cat_file(path, start=start, end=end))

    def read_if_present(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self.read(key)
        return None

    def read_json(self, key: str, kind: type[Result]) -> Result:
        try:
            return adapter_of(kind).validate_json(self.read(key))
        except ValueError:
            raise DamagedError.at(self.url_of(key)) from None

    def read_many(self, keys: Sequence[str]) -> list[bytes | None]:
        """Reads small objects concurrently. A missing one is None."""
        return self.concurrently(self.read_if_present, keys)

    def concurrently(self, read: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Maps `read` over the items, in threads that hide a server's latency. On a disk they would only contend."""
        if is_local(self.url):
            return list(map(read, items))
        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(read, items))

    @contextmanager
    def open(self, key: str) -> Iterator[IO[bytes]]:
        """Opens the object as a seekable file, for reading a little of a large one."""
        with self._at(key) as (fs, path), fs.open(path, "rb", cache_type="none") as file:
            yield file

    def exists(self, key: str) -> bool:
        try:
            with self._at(key) as (fs, path):
                fs.info(path)
        except FileNotFoundError:
            return False
        return True

    def keys(self, prefix: str) -> list[str]:
        """Returns the keys of the objects below a folder, sorted."""
        with self._at(prefix) as (fs, path):
            found = [name[len(path) :] for name in fs.find(path)]
        return sorted(prefix + name for name in found if name.startswith("/") and "/." not in name)

    def stamps(self, prefix: str) -> dict[str, str]:
        """Returns the objects below a folder, each with a text that changes when it is written again."""
        with suppress(FileNotFoundError), self._at(prefix) as (fs, path):
            return {name: stamp_of(info) for name, info in fs.find(path, detail=True).items()}
        return {}

    def folders(self, prefix: str) -> list[str]:
        """Returns the names of the folders directly inside one."""
        return sorted(name for name, kind in self.entries(prefix).items() if kind == "directory")

    def entries(self, prefix: str) -> dict[str, str]:
        """Returns fsspec's type, such as "file", of all that is directly inside a folder, by its name."""
        with suppress(FileNotFoundError), self._at(prefix) as (fs, path):
            return {Path(entry["name"]).name: entry["type"] for entry in fs.ls(path, detail=True)}
        return {}

    def write(self, key: str, data: bytes) -> None:
        self._put(key, data, replace=True)

    def create(self, key: str, data: bytes) -> bool:
        """Writes an object unless one is there. Of several racing writers, one gets True."""
        self._require_known_storage()
        # The winner's own request may have been retried after a lost reply.
        return self._put(key, data, replace=False) or self.read_if_present(key) == data

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError), self._at(key) as (fs, path):
            fs.rm_file(path)

    def delete_many(self, keys: Iterable[str]) -> None:
        """Deletes these objects, and the folders that this leaves empty. It raises if any object stays."""
        # One request each: s3fs takes the paths of a bulk delete for globs, and drops its errors.
        keys = list(keys)
        self.concurrently(self.delete, keys)
        if is_local(self.url):
            _remove_empty_folders(Path(self.url), keys)

    def _put(self, key: str, data: bytes, *, replace: bool) -> bool:
        with self._at(key) as (fs, path):
            if is_local(self.url):
                return _put_file(Path(path), data, replace=replace)
            options: dict[str, Any] = {} if replace else {"mode": "create"}
            if is_s3(self.url):
                options["chunksize"] = 2**31  # one request however large, so the condition is part of the upload
            return _put_object(fs, path, data, options)

    @contextmanager
    def _at(self, key: str) -> Iterator[tuple[Any, str]]:
        try:
            with plain_errors(self.url):
                fs, root = filesystem(self.url, self.storage_options)
                yield fs, f"{root}/{key}"
        except FileNotFoundError:
            raise LostError.at(self.url_of(key)) from None


def adapter_of(kind: type[Result]) -> TypeAdapter[Result]:
    """Returns the parser of a stored type. Making one costs more than reading a small object."""
    if kind not in _ADAPTERS:
        _ADAPTERS[kind] = TypeAdapter(kind)
    return _ADAPTERS[kind]


def marker_bytes(*, is_migrating: bool = False) -> bytes:
    marker: dict[str, Any] = {"format_version": FORMAT_VERSION}
    if is_migrating:
        marker["is_migrating"] = True
    return json.dumps(marker).encode() + b"\n"


def _read_marker(workspace: Workspace) -> dict[str, Any] | None:
    """Returns the marker's fields, or None if it is missing or damaged."""
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
        marker: dict[str, Any] = json.loads(workspace.read(MARKER))
        operator.index(marker["format_version"])
        return marker
    return None


def read_mark(workspace: Workspace, key: str, kind: type[Result]) -> Result | None:
    """Returns a record that only saves work. A damaged one counts as none, so the work is done again."""
    with suppress(DamagedError):
        return workspace.read_json(key, kind)
    return None


def _remove_empty_folders(root: Path, keys: Iterable[str]) -> None:
    """Removes the keys' folders, innermost first. Those at the top stay, as the user may have made them."""
    folders = {parent for key in keys for parent in Path(key).parents[:-2]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            (root / folder).rmdir()


def _put_file(path: Path, data: bytes, *, replace: bool) -> bool:
    with suppress(FileNotFoundError):  # another process may have tidied away the draft, or its empty folder
        return _put_by_draft(path, data, replace=replace)
    return _put_by_draft(path, data, replace=replace)


def _put_by_draft(path: Path, data: bytes, *, replace: bool) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if replace:
            draft.replace(path)
        else:
            os.link(draft, path)
    except FileExistsError:
        return False
    finally:
        draft.unlink(missing_ok=True)
    return True


def _put_object(fs: Any, path: str, data: bytes, options: Mapping[str, Any]) -> bool:
    try:
        fs.pipe_file(path, data, **options)
    except OSError as error:
        # s3fs recognises a lost race only in AWS's exact words, which SeaweedFS does not use.
        code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
        if isinstance(error, FileExistsError) or code == "PreconditionFailed":
            return False
        raise
    return True


def write_file(url: str, data: bytes) -> None:
    """Writes a file that the user asked for, outside any workspace, whole or not at all."""
    folder, name = posixpath.split(url)
    Workspace(folder).write(name, data)


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"


def digest(*values: Any) -> str:
    """Returns a short, stable name for some JSON values. It ties a mark of completion to its inputs."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def check_name(name: str) -> str:
    """Returns the name if it is safe in a path, where names end up, and else raises `ValueError`."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name):
        raise ValueError(f"{name!r} cannot be a name: use letters, digits, '-', '_' and '.'")
    return name
