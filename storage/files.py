"""Paths and URLs, and the one place where storage failures become plain messages."""

import errno
import posixpath
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import fsspec

from .errors import InputError, StorageError

# botocore's defaults take minutes to give up on a dead endpoint. Tasks have their own retries.
_S3_CLIENT = {"connect_timeout": 5, "read_timeout": 30, "retries": {"max_attempts": 1, "mode": "standard"}}
_S3_ATTEMPTS = 3
_READ_AHEAD = 2**22
_DISK = fsspec.filesystem("file")
_TOO_MANY_REQUESTS = 429
# By operation. s3fs retries a 503 by the words in its body, and the answer to a HEAD has none.
_PASSING_STATUSES = {"PutObject": (409,), "HeadObject": (500, 502, 503, 504)}
_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.6)


def is_local(url: str) -> bool:
    return "://" not in url


def is_s3(url: str) -> bool:
    return url.startswith(("s3://", "s3a://"))


def absolute(url: str | Path, base: str | Path = ".") -> str:
    """Returns the address in a form that means the same in any working directory."""
    text = str(url).removeprefix("file://")
    if is_local(text):
        return str((Path(base) / Path(text).expanduser()).resolve())
    if re.search(r"://[^/]*:[^@]*@", text):
        raise InputError(
            "An address may not hold a password, because addresses are logged. "
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or pass storage_options."
        )
    return text.rstrip("/")


def filesystem(url: str, options: Mapping[str, Any] | None = None) -> tuple[Any, str]:
    """Returns an fsspec file system that never answers from a stale listing, and the URL's path in it."""
    if is_local(url):  # parsing the address would take longer than reading a small file
        return _DISK, Path(url).absolute().as_posix()
    settings = {**(options or {}), "use_listings_cache": False}
    if is_s3(url):
        settings["config_kwargs"] = _S3_CLIENT | settings.get("config_kwargs", {})
        # Otherwise s3fs asks for each object's size before it reads it, which doubles the requests.
        settings.setdefault("max_concurrency", 1)
    try:
        fs, path = fsspec.url_to_fs(url, **settings)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot use {url}: {error}. Give a folder or an s3:// address.") from error
    if is_s3(url):
        fs.retries = _S3_ATTEMPTS
        _make_client(fs, url)
    return fs, path


def _make_client(fs: Any, url: str) -> None:
    """Makes the S3 client now. s3fs would wait for the first read, where a bad setting looks like a bad object."""
    try:
        with plain_errors(url):
            fs.s3.meta.events.register("needs-retry.s3", _pause_before_retry, unique_id="memetrics")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The S3 settings for {url} are wrong ({error}). An endpoint starts with http:// or https://, "
            "and the usual storage_options are key, secret and endpoint_url."
        ) from None


def _pause_before_retry(response: Any, operation: Any, attempts: int, **_: Any) -> float | None:
    """Returns the seconds to wait before a request goes out again, or None to leave that to the libraries.

    A 409 says that another conditional write of the object is under way, and not yet who has won.
    """
    if response is None or attempts > len(_PAUSES):
        return None
    status = response[0].status_code
    if status == _TOO_MANY_REQUESTS or status in _PASSING_STATUSES.get(operation.name, ()):
        return _PAUSES[attempts - 1]
    return None


@contextmanager
def plain_errors(url: str) -> Iterator[None]:
    """Turns storage failures into `StorageError`. A missing object stays `FileNotFoundError`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, FileNotFoundError) and "bucket does not exist" in str(error):
            raise InputError(f"The bucket of {url} does not exist. Create it, or check its name.") from None
        from_client = type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp"))
        if isinstance(error, FileNotFoundError) or not (from_client or isinstance(error, OSError)):
            raise
        # The cause is dropped because S3 servers echo the access key in theirs.
        raise StorageError(_explain(error, url)) from None


def _explain(error: Exception, url: str) -> str:
    kind = type(error).__name__
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk that holds {url} is full. Free some space and run the command again."
    if is_local(url):
        return f"Cannot use {url}: {error}. Check the path and its permissions."
    if "Credential" in kind or "Profile" in kind:
        return f"No credentials for {url}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
    if isinstance(error, PermissionError):
        return f"Access to {url} was refused. Check the AWS credentials and what they may read and write."
    if "Connect" in kind or "Timeout" in kind:
        return f"Cannot reach the server of {url}. Check the network and AWS_ENDPOINT_URL, then run again."
    return f"The server of {url} failed ({kind}: {error}). Run the command again when it is back."


_LEFTOVER_FOLDERS = (
    r"__MACOSX|@eaDir|@__thumb|[#@]recycle|#snapshot|@Recently-Snapshot|\$RECYCLE\.BIN|System Volume Information"
    r"|lost\+found"
)
_LEFTOVER = re.compile(rf"(^|/)(\.|({_LEFTOVER_FOLDERS})/|(eh)?Thumbs\.db$|desktop\.ini$|$)", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A user's file. `stamp` changes when its content does."""

    url: str
    size: int
    stamp: str

    @property
    def name(self) -> str:
        return posixpath.basename(self.url)


def is_folder(url: str, options: Mapping[str, Any] | None = None) -> bool:
    fs, path = filesystem(url, options)
    with plain_errors(url):
        return bool(fs.isdir(path))


def find_file(url: str) -> File | None:
    fs, path = filesystem(url)
    try:
        with plain_errors(url):
            info = fs.info(path)
    except FileNotFoundError:
        return None
    return _file(url, info) if info["type"] == "file" else None


def list_files(folder: str) -> dict[str, File]:
    """Returns every file below a folder by relative path, less what operating systems leave behind."""
    fs, root = filesystem(folder)
    with plain_errors(folder):
        found = fs.find(root, detail=True)
    files = {}
    for path, info in sorted(found.items()):
        relative = path[len(root) :].lstrip("/")
        if not is_leftover(relative):
            files[relative] = _file(f"{folder}/{relative}", info)
    return files


def is_leftover(path: str) -> bool:
    """Tells whether a path is a hidden file's, or one of the thumbnails and bins of a system or a file server."""
    return bool(_LEFTOVER.search(path))


def _file(url: str, info: Mapping[str, Any]) -> File:
    return File(url, info["size"], stamp_of(info))


def modified_at(url: str) -> float:
    """Returns when a file was last written, in seconds since 1970. Where its storage does not say, that is now."""
    fs, path = filesystem(url)
    with plain_errors(url), suppress(NotImplementedError):
        return float(fs.modified(path).timestamp())
    return time.time()


def stamp_of(info: Mapping[str, Any]) -> str:
    return str(info.get("ETag") or info.get("mtime") or info.get("created"))


@contextmanager
def open_file(url: str) -> Iterator[IO[bytes]]:
    fs, path = filesystem(url)
    try:
        with plain_errors(url), fs.open(path, "rb", block_size=_READ_AHEAD) as file:
            yield file
    except FileNotFoundError:
        raise InputError(f"There is no file {url}. Check the path.") from None
