"""Rows and their cells. Every cell is text, whatever its file stored."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Any, Self

from ..text import with_plain_line_ends


@dataclass(frozen=True, slots=True)
class Row:
    """One row: text by header. Lists and objects arrive as JSON, and empty cells are left out."""

    line: int
    cells: dict[str, str]
    problem: str | None = None

    def without_bytes(self) -> "Row":
        """Returns the row with only the text of its `Embedded` cells, for keeping."""
        if Embedded not in map(type, self.cells.values()):
            return self
        return Row(self.line, {header: str(cell) for header, cell in self.cells.items()}, self.problem)


@dataclass(frozen=True)
class Sheet:
    """What the reader of a format gives."""

    format: str
    headers: list[str]
    rows: Iterator[Row]
    encoding: str | None = None
    notes: list[str] = field(default_factory=list)


class StoredNumber(str):
    """A cell that its file stored as a number, so that the point in `1.200` is surely a decimal point."""

    __slots__ = ()


class StoredStructure(str):
    """A cell that its file stored as a list or an object. Its text is JSON."""

    __slots__ = ()


class Embedded(str):
    """A cell that holds a whole file, such as an image. Its text is the file's path, or else the start of its hash."""

    data: bytes
    sha256: str

    @classmethod
    def of(cls, data: bytes, path: str | None = None) -> Self:
        sha256 = hashlib.sha256(data).hexdigest()
        cell = cls(path or sha256[:16])
        cell.data = data
        cell.sha256 = sha256
        return cell


def row_of(line: int, record: Any) -> Row:
    if not isinstance(record, dict):
        return Row(line, {"text": cell_text(record)}, "the row is not a JSON object")
    texts = zip(record, map(cell_text, record.values()), strict=True)
    return Row(line, {_header(key): text for key, text in texts if text})


def cell_text(value: Any) -> str:
    if type(value) is str:
        return clean_text(value)
    if isinstance(value, float):
        return number_text(value)
    if isinstance(value, Decimal):
        return StoredNumber(value)
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):  # some Parquet writers store text as bytes
            return clean_text(value.decode())
        return Embedded.of(value)
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:  # an image, as Hugging Face stores one
        path = cell_text(value["path"])
        return Embedded.of(value["bytes"], path) if isinstance(value["bytes"], bytes) else path
    if isinstance(value, list | dict):
        return StoredStructure(json.dumps(value, default=cell_text))
    return value if isinstance(value, str) else "" if value is None or value != value else str(value)


def number_text(number: float, exact_below: float = 2**53) -> str:
    """Writes a number. One too large to have kept all its digits gets an exponent, so that no id can come of it."""
    if number != number:
        return ""
    if exact_below <= abs(number) < float("inf"):
        return StoredNumber(f"{Decimal(repr(number)):.16e}")
    return StoredNumber(int(number) if number % 1 == 0 else number)


def clean_text(text: str) -> str:
    """Returns the text with one kind of line end, no outer white space, and no half of a surrogate pair."""
    text = without_surrogates(text)
    return (with_plain_line_ends(text) if "\r" in text else text).strip()


def without_surrogates(text: str) -> str:
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


_header = lru_cache(maxsize=2**12)(without_surrogates)  # so that all rows share one copy
