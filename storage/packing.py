"""Compressed files, and how far any file may expand."""

import bz2
import gzip
import lzma
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from .errors import InputError

MAX_EXPANSION = 100
ALWAYS_ALLOWED = 2**28

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
_DAMAGE = (gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, struct.error, EOFError)


def unpacked(file: IO[bytes]) -> IO[bytes]:
    """Returns a stream of what a compressed file holds, and any other file as it is."""
    start = file.read(8)
    file.seek(0)
    stream: IO[bytes] = next((unpack(file) for mark, unpack in _UNPACKERS.items() if start.startswith(mark)), file)
    return stream


def most_unpacked(size: int) -> int:
    """Returns how many bytes a file of this size may expand to. Real tables stay far below it, and images near 1."""
    return max(ALWAYS_ALLOWED, MAX_EXPANSION * size)


def check_expansion(url: str, size: int, expanded: int) -> None:
    if expanded > most_unpacked(size):
        raise InputError(
            f"{url} expands to more than {ALWAYS_ALLOWED // 2**20} MiB and {MAX_EXPANSION} times its size. Check "
            "that it is the file that you meant, and delete what it repeats."
        )


@contextmanager
def naming_damage(url: str, *also: type[Exception]) -> Iterator[None]:
    """Turns a decoder's complaint into an `InputError`. Failures of storage pass through."""
    try:
        yield
    except Exception as error:
        # bz2 and Arrow raise a bare OSError. Those of storage have a number or a subclass.
        if isinstance(error, (*_DAMAGE, *also)) or (type(error) is OSError and not error.errno):
            raise InputError(f"{url} is damaged ({str(error)[:200]}). Copy or export it again.") from error
        raise
