"""A meme's boxes, from a cell that lists them."""

from collections.abc import Iterable
from typing import Any

from ...storage.errors import RowError, quoted
from ...storage.tables import clean_text
from ...storage.tables.cells import StoredStructure
from ...storage.tables.nested import parse_nested
from ..schema import tidy_boxes

MAX_CAPTION = 100_000
_LONGEST_ESCAPE = 6  # of a character in JSON


def parse_boxes(cell: str) -> list[str] | None:
    """Reads a list as JSON, Python or NumPy writes one. Its boxes are texts, or objects with a `text`."""
    listed = _nested(cell)
    if isinstance(listed, list):
        boxes = list(map(_text_of, listed))
        is_rectangle = len(boxes) == 4 and all(isinstance(box, int | float) for box in boxes)
        if not is_rectangle and all(isinstance(box, str | int | float | None) for box in boxes):
            return checked_boxes("" if box is None else clean_text(str(box)) for box in boxes)
    raise RowError(f'boxes is {quoted(cell)}, which is not a list of texts such as ["top", "bottom"]; see --column')


def is_structured(cell: str) -> bool:
    """Tells whether a cell is a list or an object that is neither a text nor a list of texts.

    A caption may be code, so what a file stored as text counts only if it is, or lists, an object with a `text`.
    """
    nested = _nested(cell)
    parts = nested if isinstance(nested, list) else [nested]
    if any(isinstance(each, dict) and "text" in each for each in parts):
        return True
    is_list_of_texts = isinstance(nested, list) and all(isinstance(each, str | None) for each in nested)
    return isinstance(cell, StoredStructure) and not is_list_of_texts


def boxes_of_caption(cell: str) -> list[str] | None:
    """Returns the one box, unless the cell is a list of texts."""
    if isinstance(cell, StoredStructure):
        return parse_boxes(cell)
    listed = _nested(cell) if "'" in cell or '"' in cell else None
    if isinstance(listed, list) and listed and all(isinstance(box, str) for box in listed):
        return parse_boxes(cell)
    return checked_boxes([cell])


def checked_boxes(boxes: Iterable[str]) -> list[str] | None:
    tidy = tidy_boxes(boxes)
    if sum(map(len, tidy or ())) > MAX_CAPTION:
        raise RowError(f"its caption has more than {MAX_CAPTION:,} characters; look for a stray quote")
    return tidy


def _nested(cell: str) -> Any:
    return parse_nested(cell) if len(cell) <= _LONGEST_ESCAPE * MAX_CAPTION else None


def _text_of(box: Any) -> Any:
    return box["text"] if isinstance(box, dict) and "text" in box else box
