"""CSV and TSV: their delimiter, their way of quoting, and records that one stray quote cannot swallow."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Literal

from ..errors import InputError
from ..text import MAX_LINE_LENGTH, Text
from .cells import Sheet
from .content import Content
from .grid import HEADER_SEARCH_ROWS, find_header, read_grid
from .limits import check_shape

WITH_SEMICOLONS = "CSV with semicolons"
_FORMATS = {",": "CSV", "\t": "TSV", ";": WITH_SEMICOLONS, "|": "CSV with bars"}
# A spreadsheet would run this as a formula, unless an apostrophe stands before it. A plain number is none.
_FORMULA = re.compile(r"'*\s*(?![-+]\d+(\.\d+)?\Z)[-=+@]")
_TEXT_AS_FORMULA = re.compile(r'="([^"]*)"')  # how exports keep a spreadsheet from making 7 of 007

Quoting = Literal["doubled", "backslash", "none"]
"""How a quote inside a cell is written."""

csv.field_size_limit(MAX_LINE_LENGTH)


def read(content: Content) -> Sheet:
    text = content.text
    top = [line[: 2**20] for line in islice(filter(str.strip, text.lines()), HEADER_SEARCH_ROWS * 5)]
    delimiter = max(_FORMATS, key=lambda each: find_header(_Records(top, each, text.file), content.known)[:2])
    check_shape(text.file, cells=text.data.count(delimiter.encode()))
    records = _Records(text.lines(), delimiter, text.file, _quoting(text, delimiter))
    return Sheet(_FORMATS[delimiter], *read_grid(records, content.known, text.file), text.encoding, text.notes)


def _quoting(text: Text, delimiter: str) -> Quoting:
    """Returns the quoting with the fewest faults, of those that the text shows any sign of."""
    quotings: list[Quoting] = ["doubled"]
    if any('\\"' in line for line in text.lines()):
        # Doubling never leaves a letter after \", so that wins a tie. An unquoted TSV may hold JSON, which does.
        is_telling = delimiter != "\t" and any(re.search(r'\\"\w', line) for line in text.lines())
        quotings.insert(0 if is_telling else 1, "backslash")
    if delimiter == "\t" and b'"' in text.data and not any(line[:1] == '"' or '""' in line for line in text.lines()):
        quotings.append("none")
    if len(quotings) == 1:
        return "doubled"
    return min(quotings, key=lambda quoting: _Records(text.lines(), delimiter, text.file, quoting).count_faults())


class _Records:
    """Each record's first line number and its cells. A line with unbalanced quotes is split as it stands."""

    def __init__(self, lines: Iterable[str], delimiter: str, file: str, quoting: Quoting = "doubled") -> None:
        self._lines = iter(lines)
        self._delimiter = delimiter
        self._file = file
        self._quoting = quoting
        self._of_record: list[str] = []
        self._to_read_again: deque[str] = deque()
        self._strays = 0

    def count_faults(self) -> int:
        widths = Counter(len(cells) for _, cells in self)
        return self._strays + widths.total() - max(widths.values(), default=0)

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        line = 1
        read_again = 0
        while True:
            for cells in self._until_a_stray_quote():
                if cells:
                    yield line, [_unguard(cell) if cell[:1] in "'=" else cell for cell in cells]
                line += len(self._of_record)
                self._of_record.clear()
            if not self._of_record:
                return
            first, *rest = self._of_record
            yield line, [_unquote(cell) for cell in first.rstrip("\r\n").split(self._delimiter)]
            self._of_record.clear()
            self._to_read_again.extendleft(reversed(rest))
            line = line + 1
            read_again = read_again + len(rest)
            self._strays = self._strays + 1
            if read_again > 10 * (line + len(self._to_read_again)) + 10_000:  # which would take quadratic time
                raise InputError(f"{self._file}, line {line}: too many quotes are never closed. Export it again.")

    def _until_a_stray_quote(self) -> Iterator[list[str]]:
        reader = csv.reader(
            self._feed(),
            delimiter=self._delimiter,
            strict=True,
            escapechar="\\" if self._quoting == "backslash" else None,
            quoting=csv.QUOTE_NONE if self._quoting == "none" else csv.QUOTE_MINIMAL,
        )
        try:
            for cells in reader:
                if len(self._of_record) > 1 and self._are_whole_rows(len(cells)):
                    return
                yield cells
        except csv.Error:
            return

    def _feed(self) -> Iterator[str]:
        while True:
            line = self._to_read_again.popleft() if self._to_read_again else next(self._lines, None)
            if line is None:
                return
            self._of_record.append(line)
            # csv would drop every backslash, and those in C:\memes escape nothing.
            yield re.sub(r'(\\["\\])|\\', lambda m: m[1] or r"\\", line) if self._quoting == "backslash" else line

    def _are_whole_rows(self, width: int) -> bool:
        """Detects rows that quotes joined. TSV is often written unquoted, and captions start and end with quotes."""
        tabs = {line.count("\t") for line in self._of_record if line.strip("\r\n")}
        return self._delimiter == "\t" and width > 1 and tabs == {width - 1}


def csv_text(headers: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """Returns a CSV that holds no live formula, and that `read` reads back exactly. None and NaN are empty."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_guard, row) for row in (headers, *rows))
    return text.getvalue()


def _guard(cell: Any) -> Any:
    if isinstance(cell, str):
        return f"'{cell}" if _FORMULA.match(cell) else cell
    return cell if cell == cell else None


def _unguard(cell: str) -> str:
    text = _TEXT_AS_FORMULA.fullmatch(cell)
    if text:
        return text[1]
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def _unquote(cell: str) -> str:
    return cell[1:-1] if re.fullmatch(r'"[^"]*"', cell) else _unguard(cell)
