"""Opens a table by what its bytes are, finds its header, and yields its rows as text."""

import io
import json
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError, some_of
from . import delimited, limits
from .columns import Fields, match_columns, normalize_header
from .nested import path_into, value_at

_HEADER_SEARCH_ROWS = 20
_PARQUET_ROWS = 256


@dataclass(frozen=True, slots=True)
class Row:
    """One row: text by header. Lists and objects arrive as JSON, and empty cells are left out."""

    line: int
    cells: dict[str, str]
    problem: str | None = None


@dataclass(frozen=True)
class Table:
    file: str
    headers: list[str]
    columns: dict[str, str]
    """The header of each field that was found."""
    rows: Iterator[Row]


def open_table(
    url: str, fields: Fields, chosen: Mapping[str, str] | None = None, may_lack: Collection[str] = ()
) -> Table:
    """Reads a table whose columns may hold `fields`.

    `chosen` is the user's `--column` mapping. Its columns must be there, except those of the fields in `may_lack`.
    """
    chosen = chosen or {}
    headers, rows = read_rows(url, [name for names in (*fields.values(), chosen.values()) for name in names])
    if paths := {name: path for name in chosen.values() if (path := path_into(headers, name))}:
        headers, rows = [*headers, *paths], (_with_inner_cells(row, paths) for row in rows)
    present = set(map(normalize_header, headers))
    lacking = {field: "" for field in may_lack if field in chosen and normalize_header(chosen[field]) not in present}
    return Table(url, headers, match_columns(headers, fields, {**chosen, **lacking}, url), rows)


def _with_inner_cells(row: Row, paths: Mapping[str, tuple[str, list[str]]]) -> Row:
    inner = {name: _text(value_at(row.cells.get(header, ""), steps)) for name, (header, steps) in paths.items()}
    return replace(row, cells=row.cells | {name: text for name, text in inner.items() if text})


def read_rows(url: str, expected: Iterable[str]) -> tuple[list[str], Iterator[Row]]:
    """Returns a table's headers and rows. The `expected` headers help to tell the header from a title."""
    known = set(map(normalize_header, expected)) - {""}
    data = limits.read_file(url, limits.MAX_TABLE_BYTES)
    try:
        return _parse(data, known, url)
    except (pa.ArrowException, zipfile.BadZipFile, zlib.error, ParseError, EOFError, KeyError, OSError) as error:
        raise InputError(f"{url} is damaged or is not a table ({error}). Export it again.") from error


def read_text(url: str) -> str:
    """Reads a user's short text file, in any encoding that a table may have, and gives it one kind of line end."""
    text = delimited.decode(limits.read_file(url, limits.MAX_TEXT_BYTES), url)
    return "\n".join(line.rstrip("\r\n") for line in delimited.split_lines(text))


def _parse(data: bytes, known: set[str], file: str) -> tuple[list[str], Iterator[Row]]:
    if data.startswith(b"PAR1"):
        return _parquet(data, file)
    if data.startswith(b"PK\x03\x04"):
        return _grid(_best_sheet(data, known, file), known, file)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{file} is in Excel's old .xls format. Save it as .xlsx or CSV.")
    text = delimited.decode(data, file).lstrip("\ufeff").removesuffix("\x1a")
    if text.lstrip().startswith(("{", "[")):
        return _json(text, file)
    lines = delimited.split_lines(text)
    top = lines[: _HEADER_SEARCH_ROWS * 5]
    delimiter = max(delimited.DELIMITERS, key=lambda d: _best_header(delimited.records(top, d), known)[:2])
    return _grid(limits.within_cells(delimited.records(lines, delimiter), file), known, file)


def _parquet(data: bytes, file: str) -> tuple[list[str], Iterator[Row]]:
    parquet = pq.ParquetFile(pa.BufferReader(data))
    if parquet.metadata.num_rows * parquet.metadata.num_columns > limits.MAX_CELLS:
        raise limits.too_many_cells(file)
    # A repeated value is stored once, so only reading tells the size. It also finds damage before any row is used.
    for _ in limits.within_bytes(parquet.iter_batches(_PARQUET_ROWS), lambda batch: batch.nbytes, file):
        pass
    records = (record for batch in parquet.iter_batches(_PARQUET_ROWS) for record in batch.to_pylist())
    return parquet.schema_arrow.names, (_row(line, record) for line, record in enumerate(records, 1))


def _best_sheet(data: bytes, known: set[str], file: str) -> limits.Records:
    import openpyxl

    limits.check_workbook(data, file)
    sheets = {}
    for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
        sheets[sheet.title] = list(limits.within_cells(enumerate(sheet.iter_rows(values_only=True), 1), file))
    scores = {title: _best_header(rows, known)[0] for title, rows in sheets.items()}
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and scores[best[0]]:
        raise InputError(f"{file} has several sheets that fit: {some_of(best)}. Save each as a file of its own.")
    return sheets[best[0]]


def _json(text: str, file: str) -> tuple[list[str], Iterator[Row]]:
    """Reads JSON Lines, or one array of objects, in which a row's "line" is its position."""
    if text.lstrip().startswith("["):
        try:
            rows = [_row(line, record) for line, record in enumerate(json.loads(text), 1)]
        except RecursionError:
            raise InputError(f"{file} nests too deeply. A table in JSON is a list of objects.") from None
        except ValueError as error:
            raise InputError(f"{file} is not valid JSON: {error}. Mend it or export it again.") from error
    else:
        lines = enumerate(delimited.split_lines(text), 1)
        rows = [_json_line(number, line) for number, line in lines if line.strip()]
    headers = dict.fromkeys(header for row in rows if not row.problem for header in row.cells)
    return list(headers), iter(rows)


def _json_line(number: int, line: str) -> Row:
    try:
        return _row(number, json.loads(line))
    except RecursionError:
        return Row(number, {"text": line}, "the line nests too deeply")
    except ValueError:
        return Row(number, {"text": line}, "the line is not valid JSON")


def _best_header(records: limits.Records, known: set[str]) -> tuple[int, int, int]:
    """Finds the header, below any title. Returns its count of known names, its width and its line."""
    filled = ((line, [_text(cell) for cell in cells]) for line, cells in records if any(map(_text, cells)))
    candidates = [
        (len(known.intersection(map(normalize_header, cells))), sum(map(bool, cells)), line)
        for line, cells in islice(filled, _HEADER_SEARCH_ROWS)
    ]
    best = max(candidates, key=lambda candidate: candidate[0], default=(0, 0, 0))
    # A title is narrower than the header. Else a meme captioned "top text" could pass for the header.
    return next((each for each in candidates if each[0] and each[1] >= best[1]), best)


def _grid(records: limits.Records, known: set[str], file: str) -> tuple[list[str], Iterator[Row]]:
    grid = list(records)
    *_, header_line = _best_header(grid, known)
    if not header_line:
        raise InputError(f"{file} is empty. It needs a header and at least one row.")
    names = next([_text(cell) for cell in cells] for line, cells in grid if line == header_line)
    headers = [name or f"column {number}" for number, name in enumerate(names, 1)]
    # Repeats get a trailing mark, which keeps their cells and which `match_columns` sees through.
    headers = [name + "'" * headers[:place].count(name) for place, name in enumerate(headers)]

    def rows() -> Iterator[Row]:
        for line, cells in grid:
            if line <= header_line:
                continue
            row = _row(line, dict(zip(headers, cells, strict=False)))
            if surplus := [_text(cell) for cell in cells[len(headers) :] if _text(cell)]:
                problem = f"it has {len(cells)} cells under {len(headers)} headers; quote any delimiters"
                yield Row(line, row.cells | {"surplus": json.dumps(surplus)}, problem)
            elif _holds_whole_rows(cells):
                yield Row(line, row.cells, "a stray quote seems to have joined several lines into this row")
            elif row.cells and list(row.cells.values()) != names:  # joined files repeat the header
                yield row

    return headers, rows()


def _holds_whole_rows(cells: Sequence[Any]) -> bool:
    """Detects rows that a quote joined. TSV is often written unquoted, and captions do start and end with quotes."""
    lines = "\t".join(map(str, cells)).split("\n")
    return len(lines) > 1 and len(cells) > 1 and all(line.count("\t") == len(cells) - 1 for line in lines)


def _row(line: int, record: Any) -> Row:
    if not isinstance(record, dict):
        return Row(line, {"text": _text(record)}, "the row is not a JSON object")
    return Row(line, {header: text for header, value in record.items() if (text := _text(value))})


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, default=str)
    if isinstance(value, str | bytes):  # some Parquet writers store text as bytes
        return clean_text(value if isinstance(value, str) else value.decode("utf-8", "replace"))
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def clean_text(text: str) -> str:
    """Returns the text with one kind of line end, no outer white space, and no half of a surrogate pair."""
    if not text.isascii():
        text = text.encode("utf-8", "replace").decode()
    if "\r" in text:
        text = "\n".join(line.rstrip("\r\n") for line in delimited.split_lines(text))
    return text.strip()
