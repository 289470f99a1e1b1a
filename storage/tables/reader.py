"""Opens a table by what its bytes are, and finds its fields' columns."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from ..archives import files_in
from ..errors import InputError, some_of
from ..files import File, find_file
from ..text import decode
from . import delimited, json_, parquet, workbook
from .cells import Embedded, Row, Sheet, cell_text
from .columns import Fields, match_columns, normalize_header
from .content import Content
from .grid import require_header
from .limits import MAX_NAME, MAX_TEXT_BYTES, read_within
from .nested import path_into, value_at
from .numbers import DecimalMark, settled_mark

# By a file's first bytes. What has none of these is text.
_BINARY: dict[bytes, Callable[[Content], Sheet]] = {
    parquet.MARK: parquet.read,
    b"PK\x03\x04": workbook.read,
    b"\xd0\xcf\x11\xe0": workbook.refuse,
}
_TABLE = re.compile(r"\.(parquet|csv|tsv|jsonl?|ndjson|xlsx)(\.gz|\.bz2|\.xz)?$", re.IGNORECASE)
_ABOUT_TABLES = re.compile(r"^~\$|(_stats|^dataset_(infos?|dict)|^state)\.json$")  # of Excel, img2dataset and datasets
_SAMPLE_ROWS = 10_000
_SAMPLE_BYTES = 2**26


@dataclass(frozen=True)
class Dialect:
    """What the user says of a table, where its bytes leave doubt."""

    encoding: str | None = None
    decimal: DecimalMark | None = None


UNSAID = Dialect()


@dataclass(frozen=True)
class Table:
    file: str
    sheet: Sheet
    columns: dict[str, str]
    """The header of each field that was found."""
    sample: list[Row]
    """The first rows, which settle how the columns are read."""
    dialect: Dialect

    @property
    def headers(self) -> list[str]:
        return self.sheet.headers

    @property
    def rows(self) -> Iterator[Row]:
        """All rows. They can be read once."""
        return chain(self.sample, self.sheet.rows)

    def cells(self, row: Row) -> dict[str, str]:
        """Returns the row's cell of each field that has a column."""
        return {field: row.cells.get(header, "") for field, header in self.columns.items()}

    def sampled(self, header: str | None) -> list[str]:
        return [row.cells[header] for row in self.sample if header in row.cells and not row.problem]

    def decimal_mark(self, columns: Iterable[Iterable[str]]) -> DecimalMark | None:
        """Returns the decimal mark that the user or these columns give. It raises if one is needed and none is."""
        favours_point = self.sheet.format != delimited.WITH_SEMICOLONS
        return self.dialect.decimal or settled_mark(columns, self.file, favours_point=favours_point)


def open_table(
    file: str | File,
    fields: Fields,
    chosen: Mapping[str, str] | None = None,
    *,
    may_lack: Collection[str] = (),
    dialect: Dialect = UNSAID,
    rows: range | None = None,
) -> Table:
    """Reads a table whose columns may hold `fields`.

    `chosen` is the user's `--column` mapping. Its columns must be there, except those of the fields in `may_lack`.
    `rows` is one of the ranges that `split_table` gave.
    """
    file = _table_file(file)
    chosen = chosen or {}
    sheet = read_sheet(file, chain(*fields.values(), chosen.values()), dialect.encoding, rows)
    usual = set(map(normalize_header, chain(*fields.values())))
    if usual.isdisjoint(map(normalize_header, sheet.headers)):
        sample = _sample(sheet.rows)
        require_header(sheet.headers, sample, file.url, are_named=any(chosen.values()))
        sheet = replace(sheet, rows=chain(sample, sheet.rows))
    return table_of_sheet(file.url, sheet, fields, chosen, may_lack, dialect)


def table_of_sheet(
    url: str, sheet: Sheet, fields: Fields, chosen: Mapping[str, str], may_lack: Collection[str], dialect: Dialect
) -> Table:
    found = {name: path_into(sheet.headers, name) for name in chosen.values()}
    paths = {name: path for name, path in found.items() if path}
    if paths:
        rows = (_with_inner_cells(row, paths) for row in sheet.rows)
        sheet = replace(sheet, headers=[*sheet.headers, *paths], rows=rows)
    present = set(map(normalize_header, sheet.headers))
    lacking = {field: "" for field in may_lack if field in chosen and normalize_header(chosen[field]) not in present}
    columns = match_columns(sheet.headers, fields, {**chosen, **lacking}, url)
    return Table(url, sheet, columns, _sample(sheet.rows), dialect)


def read_sheet(
    file: str | File, expected: Iterable[str], encoding: str | None = None, rows: range | None = None
) -> Sheet:
    """Returns a table's headers and rows. The `expected` headers help to tell the header from a title."""
    content = Content(_table_file(file), frozenset(map(normalize_header, expected)) - {""}, encoding, rows)
    read = next((read for mark, read in _BINARY.items() if content.start.startswith(mark)), None)
    sheet = (read or (json_.read if json_.starts_as_json(content) else delimited.read))(content)
    if any(len(header) > MAX_NAME for header in sheet.headers):
        raise InputError(f"{content.url} has a header of more than {MAX_NAME:,} characters. Check that it is a table.")
    return sheet


def split_table(file: File) -> Sequence[range | None]:
    """Returns ranges of rows that workers can read apart, or just None for a table that must be read whole."""
    content = Content(file)
    return parquet.split(content) if content.start.startswith(parquet.MARK) else [None]


def tables_among(files: Iterable[File]) -> list[File]:
    return [file for file in files if _TABLE.search(file.name) and not _ABOUT_TABLES.search(file.name)]


def read_text(file: str | File) -> str:
    """Reads a user's short text file, in any encoding that a table may have, and gives it one kind of line end."""
    found = find_file(file) if isinstance(file, str) else file
    if not found:
        raise InputError(f"There is no file {file}. Check the path.")
    return decode(read_within(found, MAX_TEXT_BYTES), found.url).start()


def _table_file(url: str | File) -> File:
    """Returns the file, or the one table in it if it is an archive."""
    if isinstance(url, File):
        return url
    file = find_file(url)
    if not file:
        raise InputError(f"There is no file {url}. Check the path.")
    members = files_in(url)
    if members is None:
        return file
    tables = tables_among(members.values()) or list(members.values())
    if len(tables) != 1:
        raise InputError(f"{url} holds {some_of(list(members)) or 'nothing'}, not one table. Unpack it, and name one.")
    return tables[0]


def _with_inner_cells(row: Row, paths: Mapping[str, tuple[str, list[str]]]) -> Row:
    inner = {name: cell_text(value_at(row.cells.get(header, ""), steps)) for name, (header, steps) in paths.items()}
    return replace(row, cells=row.cells | {name: text for name, text in inner.items() if text})


def _sample(rows: Iterator[Row]) -> list[Row]:
    sample = []
    size = 0
    for row in rows:
        sample.append(row)
        size += sum(len(cell.data if isinstance(cell, Embedded) else cell) for cell in row.cells.values())
        if len(sample) == _SAMPLE_ROWS or size > _SAMPLE_BYTES:
            break
    return sample
