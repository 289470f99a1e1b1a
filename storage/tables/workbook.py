"""Excel workbooks. The sheet whose header fits best is the table."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from ..errors import InputError, some_of
from ..packing import naming_damage
from .cells import Sheet, number_text
from .content import Content
from .grid import find_header, read_grid
from .limits import check_bytes, check_shape

_EXCELS_ROWS = 2**20
_EXACT_BELOW = 10**15  # Excel keeps 15 digits
_HEADER_SEARCH_LINES = 1000
# Only what XML cannot hold. openpyxl has unescaped a literal _x0041_ by now, which must not become A.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|D[89A-F][0-9A-F]{2})_", re.IGNORECASE)
_COMPLAINTS = (SyntaxError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError)


def read(content: Content) -> Sheet:
    import openpyxl

    with naming_damage(content.url, *_COMPLAINTS), warnings.catch_warnings(action="ignore"):
        entries = zipfile.ZipFile(io.BytesIO(content.data))
        if "mimetype" in entries.namelist():
            refuse(content)
        check_bytes(content.file, sum(entry.file_size for entry in entries.infolist()))
        sheets = openpyxl.load_workbook(io.BytesIO(content.data), read_only=True, data_only=True).worksheets
        fits = [find_header(_records(sheet, content, _HEADER_SEARCH_LINES), content.known).known for sheet in sheets]
        best = [sheet for sheet, fit in zip(sheets, fits, strict=True) if fit == max(fits)]
        if len(best) > 1 and max(fits):
            titles = some_of([sheet.title for sheet in best])
            raise InputError(f"{content.url} has several sheets that fit: {titles}. Save each as a file of its own.")
        records = list(_records(best[0], content))
    return Sheet("xlsx", *read_grid(records, content.known, content.url))


def refuse(content: Content) -> Sheet:
    raise InputError(f"{content.url} is in OpenDocument's format or Excel's old one. Save it as .xlsx or CSV.")


def _records(sheet: Any, content: Content, last: int = _EXCELS_ROWS + 1) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
    cells = 0
    characters = 0
    for line, row in takewhile(lambda record: record[0] <= last, enumerate(sheet.iter_rows(values_only=True), 1)):
        if line > _EXCELS_ROWS:
            raise InputError(f"{content.url} has a row past {_EXCELS_ROWS:,}, where a sheet ends. Export it again.")
        if row:
            cells = cells + len(row)
            check_shape(content.url, cells=cells)
            # A text that many cells repeat is stored once.
            characters += sum(len(value) for value in filter(None, row) if isinstance(value, str))
            check_bytes(content.file, characters)
            yield line, [value and _plain(value) for value in row]


def _plain(value: Any) -> Any:
    if isinstance(value, str) and "_x" in value:
        halves = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value)
        return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return number_text(value, _EXACT_BELOW) if type(value) in (int, float) else value
