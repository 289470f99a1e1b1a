"""Reads a user's file within limits. One that would fill the memory is refused before it does."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from ..errors import InputError
from ..files import find_file, open_file

MAX_TABLE_BYTES = 2**30
MAX_TEXT_BYTES = 2**24
MAX_CELLS = 50_000_000

Item = TypeVar("Item")
Records = Iterable[tuple[int, Sequence[Any]]]
"""Each row's line number and cells."""


def read_file(url: str, limit: int) -> bytes:
    """Returns the file's content, unpacked if it is gzipped. More than `limit` bytes are refused."""
    if (found := find_file(url)) and found.size > limit:
        raise _too_large(url, limit)
    with open_file(url) as file:
        data = file.read()
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.open(io.BytesIO(data)) as unpacked:  # measured first, and without keeping any of it
            for _ in _limited(iter(partial(unpacked.read, 2**20), b""), len, limit, _too_large(url, limit)):
                pass
        return gzip.decompress(data)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{url} is damaged ({error}). Copy or export it again.") from error


def check_workbook(data: bytes, url: str) -> None:
    """Refuses a workbook whose entries declare too many bytes. zipfile never unpacks more than they declare."""
    if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_TABLE_BYTES:
        raise _too_large(url, MAX_TABLE_BYTES)


def within_bytes(items: Iterable[Item], size: Callable[[Item], int], url: str) -> Iterator[Item]:
    return _limited(items, size, MAX_TABLE_BYTES, _too_large(url, MAX_TABLE_BYTES))


def within_cells(records: Records, url: str) -> Records:
    return _limited(records, lambda record: len(record[1]), MAX_CELLS, too_many_cells(url))


def too_many_cells(url: str) -> InputError:
    return InputError(f"{url} has more than {MAX_CELLS:,} cells. Delete unused rows and columns, or cut it into parts.")


def _limited(items: Iterable[Item], size: Callable[[Item], int], limit: int, error: InputError) -> Iterator[Item]:
    total = 0
    for item in items:
        if (total := total + size(item)) > limit:
            raise error
        yield item


def _too_large(url: str, limit: int) -> InputError:
    advice = "Cut it into parts." if limit == MAX_TABLE_BYTES else "Check that it is the file that you meant."
    return InputError(f"{url} holds more than {limit // 2**20:,} MiB. {advice}")
