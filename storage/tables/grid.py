"""Cells in lines and columns, as a spreadsheet has them: finds the header, and gives the rows below it."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from ..errors import InputError, quoted, some_of
from .cells import Row, cell_text
from .columns import normalize_header
from .limits import MAX_COLUMNS, check_shape

HEADER_SEARCH_ROWS = 20
_MOST_REPEATS = 200
_NUMBERS = re.compile(r"\d[\d ]*")
_ONLY_A_VALUE = re.compile(r".+\.(jpe?g|png|gif|webp)|https?://.+|-?\d+[.,]\d+", re.IGNORECASE)

Records = Iterable[tuple[int, Sequence[Any]]]
"""Each row's line number and cells."""


class Header(NamedTuple):
    known: int
    """How many of its names were expected."""
    width: int
    line: int


def find_header(records: Records, known: Collection[str]) -> Header:
    """Returns the likeliest header, below any title. Its line is 0 if there are no rows."""
    candidates = []
    for line, cells in islice(_filled(records), HEADER_SEARCH_ROWS):
        names = list(filter(None, map(cell_text, cells[:MAX_COLUMNS])))
        candidates.append(Header(sum(name in known for name in set(map(normalize_header, names))), len(names), line))
    best = max(candidates, key=lambda candidate: candidate.known, default=Header(0, 0, 0))
    # A title is narrower than the header. Else a meme captioned "top text" could pass for the header.
    return next((each for each in candidates if each.known and each.width >= best.width), best)


def read_grid(records: Records, known: Collection[str], file: str) -> tuple[list[str], Iterator[Row]]:
    records = _filled(records)
    top = []
    for line, cells in islice(records, HEADER_SEARCH_ROWS):
        check_shape(file, columns=len(cells))
        top.append((line, cells))
    header_line = find_header(top, known).line
    if not header_line:
        raise InputError(f"{file} is empty. It needs a header and at least one row.")
    names = list(map(cell_text, dict(top)[header_line]))
    headers = _distinct([name or f"column {number}" for number, name in enumerate(names, 1)], file)

    def rows() -> Iterator[Row]:
        for line, cells in chain((record for record in top if record[0] > header_line), records):
            texts = {header: text for header, text in zip(headers, map(cell_text, cells), strict=False) if text}
            surplus = list(filter(None, map(cell_text, cells[len(headers) :]))) if len(cells) > len(headers) else []
            if surplus:
                problem = f"it has {len(cells)} cells under {len(headers)} headers; quote any delimiters"
                yield Row(line, texts | {"surplus": json.dumps(surplus)}, problem)
            elif texts and list(texts.values()) != names:  # joined files repeat the header
                yield Row(line, texts)

    return headers, rows()


def require_header(headers: Sequence[str], rows: Sequence[Row], file: str, *, are_named: bool) -> None:
    """Refuses a table whose first row is data. To take it for the header would lose that row.

    A column may be named after one of its values, so where the user has named columns, that is no sign of data.
    """
    names = [header.rstrip("'") for header in headers]
    if names == [str(number) for number in range(len(names))]:  # as pandas names the columns that have no name
        return
    cause = f"its first row, {some_of(names, 6)}, is like the others"
    advice = "Add a line above it that names the columns, such as id, image, caption or label."
    if any(map(_NUMBERS.fullmatch, names[:1])) or any(map(_ONLY_A_VALUE.fullmatch, names)):
        raise InputError(f"{file} has no header: {cause}. {advice}")
    recurs = any(row.cells.get(header) == name for header, name in zip(headers, names, strict=True) for row in rows)
    is_a_sentence = len(names) == 1 and len(names[0].split()) > 2
    if (recurs or is_a_sentence) and not are_named:
        raise InputError(f"{file} seems to have no header: {cause}. {advice} If that is the header, use --column.")


def _filled(records: Records) -> Iterator[tuple[int, Sequence[Any]]]:
    return (record for record in records if any(map(cell_text, record[1])))


def _distinct(names: Iterable[str], file: str) -> list[str]:
    """Gives repeats a trailing mark, which keeps their cells and which `match_columns` sees through."""
    seen = Counter[str]()
    headers = []
    for name in names:
        headers.append(name + "'" * seen[name])
        seen[name] += 1
        if seen[name] > _MOST_REPEATS:
            raise InputError(f"{file} has more than {_MOST_REPEATS} columns named {quoted(name)}. Check its header.")
    return headers
