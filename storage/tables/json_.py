"""JSON Lines, and JSON in the shapes that pandas and web APIs give a table."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from ..errors import InputError, some_of
from ..text import MAX_LINE_LENGTH, Text
from .cells import Row, Sheet, cell_text, row_of
from .columns import normalize_header
from .content import Content
from .grid import read_grid
from .limits import MAX_COLUMNS, check_shape

_LINES_JUDGED = 20
_WRAPPERS_DEEP = 3
_USUAL_WRAPPERS = {"data", "memes", "rows", "records", "items", "results", "posts", "examples", "annotations"}


def starts_as_json(content: Content) -> bool:
    return content.text.start(2**12).lstrip().startswith(("{", "["))


def read(content: Content) -> Sheet:
    """In a document, a row's "line" is its position."""
    text = content.text
    if _has_a_record_a_line(text):
        return Sheet("JSON Lines", _headers(_lines(text), text.file), _lines(text), text.encoding, text.notes)
    check_shape(text.file, cells=text.data.count(b","), objects=text.data.count(b"[") + text.data.count(b"{"))
    try:
        records = _records(json.loads(text.start()), content)
        if records and all(isinstance(record, list) for record in records):
            headers, rows = read_grid(enumerate(records, 1), content.known, text.file)
            return Sheet("JSON", headers, iter(list(rows)), text.encoding, text.notes)
        listed = [row_of(line, record) for line, record in enumerate(records, 1)]
    except RecursionError:
        raise InputError(f"{text.file} nests too deeply. A table in JSON is a list of objects.") from None
    except ValueError as error:
        raise InputError(f"{text.file} is not valid JSON: {error}. Mend it or export it again.") from error
    return Sheet("JSON", _headers(listed, text.file), iter(listed), text.encoding, text.notes)


def _has_a_record_a_line(text: Text) -> bool:
    lines = list(islice(filter(str.strip, text.start(MAX_LINE_LENGTH).split("\n", 2**10)), _LINES_JUDGED))
    if len(lines) < 2 or lines[0].lstrip().startswith("["):
        return False
    are_records = [not _line(0, line).problem for line in lines]
    return are_records[0] or 2 * sum(are_records) >= len(lines)


def _lines(text: Text) -> Iterator[Row]:
    return (_line(number, line) for number, line in enumerate(text.lines(), 1) if line.strip())


def _line(number: int, line: str) -> Row:
    try:
        return row_of(number, json.loads(line))
    except RecursionError:
        return Row(number, {"text": line}, "the line nests too deeply")
    except ValueError:
        return Row(number, {"text": line}, "the line is not valid JSON")


def _headers(rows: Iterable[Row], file: str) -> list[str]:
    headers: dict[str, None] = {}
    count = 0
    for row in (row for row in rows if not row.problem):
        count += 1
        if not row.cells.keys() <= headers.keys():
            headers |= dict.fromkeys(row.cells)
            check_shape(file, columns=len(headers), cells=count * len(headers))
    check_shape(file, cells=count * len(headers))
    return list(headers)


def _records(document: Any, content: Content) -> list[Any]:
    """Returns the rows of a document, as objects or as lists below a header."""
    if not isinstance(document, dict):
        return list(document)
    values = list(document.values())
    known = content.known
    columns = document.get("columns")
    rows = document.get("data")
    if isinstance(columns, list) and _all(list, rows):
        headers = list(map(cell_text, columns))
        records = [dict(zip(headers, row, strict=False)) for row in rows or ()]
        index = document.get("index")
        return _keyed(index, records) if isinstance(index, list) and len(index) == len(records) else records

    wrapped = dict(_lists_of_objects(document, _WRAPPERS_DEEP))
    fits = {path: _fit(records[0], known) for path, records in wrapped.items()}
    own_fit = _fit([key for key in document if key not in wrapped], known)
    if _all(dict, values):
        row_fit = _fit(values[0], known)
        if row_fit > max(own_fit, *fits.values(), 0):
            return _keyed(list(document), values)
        if own_fit >= max(row_fit, *fits.values(), 1) or not wrapped:
            return _by_column(document)
    if len(values) > 1 and not wrapped and _all(list, values) and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    # Beside fields of its own, a list may be a part of one row: its boxes, or the objects in its image.
    if own_fit:
        fits = {path: fit for path, fit in fits.items() if _is_table(path, fit, own_fit, known)}
    if not fits:
        return [document]
    best = [path for path in fits if fits[path] == max(fits.values())]
    if len(best) > 1:
        raise InputError(f"{content.url} has several lists that fit: {some_of(best)}. Save each as a file of its own.")
    return wrapped[best[0]]


def _is_table(path: str, fit: int, own_fit: int, known: Collection[str]) -> bool:
    name = normalize_header(path.rpartition(".")[2])
    return fit > 0 if name in _USUAL_WRAPPERS else fit >= own_fit and name not in known


def _by_column(columns: dict[str, dict[str, Any]]) -> list[Any]:
    """Turns pandas' default, {column: {index: value}}, into rows."""
    rows: dict[str, dict[str, Any]] = {}
    for header, column in columns.items():
        for key, value in column.items():
            rows.setdefault(key, {})[header] = value
    return _keyed(list(rows), list(rows.values()))


def _keyed(index: Sequence[Any], records: list[Any]) -> list[Any]:
    """Gives the rows their keys as `id`. Short numbers may only count the rows, so they become `index` at most."""
    keys = list(map(cell_text, index))
    if keys == list(map(str, range(len(keys)))):
        return records
    has_ids = "id" in map(normalize_header, records[0])
    header = "index" if has_ids or all(key.isdigit() and len(key) < 9 for key in keys) else "id"
    return [{header: key} | record for key, record in zip(keys, records, strict=True)]


def _lists_of_objects(wrapper: dict[str, Any], depth: int) -> Iterator[tuple[str, list[Any]]]:
    for key, value in islice(wrapper.items(), MAX_COLUMNS if depth else 0):
        if isinstance(value, list) and _all(dict, value[:1]):
            yield key, value
        elif isinstance(value, dict):
            yield from ((f"{key}.{path}", records) for path, records in _lists_of_objects(value, depth - 1))


def _fit(keys: Iterable[str], known: Collection[str]) -> int:
    return sum(normalize_header(key) in known for key in islice(keys, MAX_COLUMNS))


def _all(kind: type, values: Any) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)
