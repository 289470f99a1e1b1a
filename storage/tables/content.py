"""A table's file, as the reader of a format gets it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from ..archives import Member
from ..files import File, open_file
from ..packing import naming_damage, unpacked
from ..text import Text, decode
from .limits import MAX_TABLE_BYTES, read_within


@dataclass(frozen=True)
class Content:
    file: File
    known: frozenset[str] = frozenset()
    """The headers that the caller hopes for, normalized. They tell a header from a title, and rows from columns."""
    encoding: str | None = None
    rows: range | None = None
    """The rows to read, of a format that can be split."""

    @property
    def url(self) -> str:
        return self.file.url

    @cached_property
    def data(self) -> bytes:
        return read_within(self.file, MAX_TABLE_BYTES)

    @cached_property
    def text(self) -> Text:
        return decode(self.data, self.url, self.encoding)

    @cached_property
    def start(self) -> bytes:
        """Enough bytes to tell the format by."""
        if isinstance(self.file, Member):
            return self.data[:8]
        with open_file(self.url) as file, naming_damage(self.url):
            return unpacked(file).read(8)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yields a stream that can seek. A plain file is not loaded for it, and so may have any size."""
        if not isinstance(self.file, Member):
            with open_file(self.url) as file:
                if unpacked(file) is file:
                    yield file
                    return
        yield io.BytesIO(self.data)
