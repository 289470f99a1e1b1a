"""A tuple's items as a list in one cell: `["a", "b"]`, `a|b`, or Potato's objects."""

import csv
import json
import re
from collections import Counter
from dataclasses import replace
from typing import Any

from ....storage.errors import InputError, quoted
from ....storage.tables import Row, normalize_header
from ....storage.tables.cells import cell_text
from ....storage.tables.limits import check_shape
from ....storage.tables.nested import parse_nested
from ..layout import has_item_columns
from .answers import Answers

HEADERS = ["items", "bws_items", "item_ids", "memes", "meme_ids", "options", "choices", "stimuli", "tuple", "texts"]

_SEPARATORS = ("|", ";", "\t", ",", "\n")
_BRACKETED = re.compile(r"c?\(([^()]*)\)|\[([^][]*)\]|\{([^{}]*)\}")
_NAMES = ("source_id", "meme_id", "item_id", "id", "text")


def unpack(answers: Answers) -> Answers:
    header = _list_column(answers)
    if not header:
        return answers
    cells = [_unbracketed(row.cells.get(header, "")) for row in answers.rows]
    separator = _separator([cell for cell in cells if cell and parse_nested(cell) is None], header, answers.url)
    lists = [_items(cell, separator) for cell in cells]
    size = max(map(len, lists), default=0)
    if size < 2:
        return answers
    check_shape(answers.url, columns=size, cells=size * len(lists))
    names = [f"item{place}" for place in range(1, size + 1)]
    rows = [
        Row(row.line, row.cells | {name: item for name, item in zip(names, items, strict=False) if item}, row.problem)
        for row, items in zip(answers.rows, lists, strict=True)
    ]
    chosen = {**answers.chosen, "item": ",".join(names)}
    return replace(answers, headers=list(dict.fromkeys([*answers.headers, *names])), rows=rows, chosen=chosen)


def _list_column(answers: Answers) -> str | None:
    headers = {normalize_header(header.removeprefix("Input.")): header for header in answers.headers}
    named = answers.chosen.get("item")
    if named:
        return named if named in answers.headers else None if "*" in named else headers.get(normalize_header(named))
    if has_item_columns(answers.headers) or any(field.startswith("item") for field in answers.chosen):
        return None
    return next(filter(None, (headers.get(normalize_header(name)) for name in HEADERS)), None)


def _unbracketed(cell: str) -> str:
    """Opens a list that is not JSON or Python's, as R, SQL and Java write them."""
    inside = _BRACKETED.fullmatch(cell)
    if inside and not isinstance(parse_nested(cell), list):
        items = next(csv.reader([inside[inside.lastindex or 0].replace("\n", " ")], skipinitialspace=True), [])
        return json.dumps([item.strip("' ") for item in items])
    return cell


def _separator(cells: list[str], header: str, url: str) -> str | None:
    """Returns the sign that cuts most cells. Any but a bar may stand inside an item, so it must cut all alike."""
    for separator in _SEPARATORS:
        counts = Counter(cell.count(separator) for cell in cells)
        if 2 * counts[0] < len(cells):
            if separator != "|" and len(counts.keys() - {0}) > 1:
                raise InputError(
                    f"The lists in {quoted(header)} of {url} differ in their number of {separator!r}, so an item "
                    "may hold one. Separate the items with |, or write JSON lists."
                )
            return separator
    return None


def _items(cell: str, separator: str | None) -> list[str]:
    listed = parse_nested(cell)
    if isinstance(listed, list):
        return list(map(_name, listed))
    return [item.strip() for item in cell.split(separator)] if separator else []


def _name(item: Any) -> str:
    return cell_text(next((item[key] for key in _NAMES if key in item), item) if isinstance(item, dict) else item)
