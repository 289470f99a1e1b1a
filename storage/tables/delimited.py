"""Text tables: their encoding, their delimiter, and records that one stray quote cannot swallow."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..errors import InputError

DELIMITERS = ",\t;|"
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LINE = re.compile(r"[^\r\n]*(?:\r*\n|\r)|[^\r\n]+")
# A spreadsheet would run this as a formula, unless an apostrophe stands before it. A plain number is none.
_FORMULA = re.compile(r"'*\s*(?![-+]\d+(\.\d+)?\Z)[-=+@]")

csv.field_size_limit(2**24)


def decode(data: bytes, file: str) -> str:
    encoding = next((name for bom, name in _BOMS.items() if data.startswith(bom)), "utf-8")
    if encoding == "utf-8" and data[:200].count(0) > len(data[:200]) / 4:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    # Windows-1252 takes nearly any bytes, so it would garble a UTF-8 file that has one bad byte.
    if encoding == "utf-8" and b"\0" not in data and data.decode("utf-8", "ignore").isascii():
        return data.decode("cp1252", "replace")
    raise InputError(f"{file}, line {line}: this is not {encoding} text. Save the table as UTF-8 CSV, xlsx or Parquet.")


def split_lines(text: str) -> list[str]:
    """Splits into lines. Unlike `str.splitlines`, it leaves the Unicode separators that captions hold alone."""
    return _LINE.findall(text)


def records(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yields each record's first line number and its cells. A line with unbalanced quotes is split as it stands."""
    start = 0
    while start < len(lines):
        offset = start
        reader = csv.reader(map(lines.__getitem__, range(offset, len(lines))), delimiter=delimiter, strict=True)
        try:
            for cells in reader:
                yield start + 1, [_unguard(cell) if cell[:1] == "'" else cell for cell in cells]
                start = offset + reader.line_num
        except csv.Error:
            yield start + 1, [_unquote(cell) for cell in lines[start].rstrip("\r\n").split(delimiter)]
            start += 1


def csv_text(headers: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """Returns a CSV that holds no live formula, and that `records` reads back exactly. None and NaN are empty."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_guard, row) for row in (headers, *rows))
    return text.getvalue()


def _guard(cell: Any) -> Any:
    if isinstance(cell, str):
        return f"'{cell}" if _FORMULA.match(cell) else cell
    return cell if cell == cell else None


def _unguard(cell: str) -> str:
    return cell[1:] if _FORMULA.match(cell) else cell


def _unquote(cell: str) -> str:
    return cell[1:-1] if re.fullmatch(r'"[^"]*"', cell) else cell
