"""A meme's boxes, from a cell that lists them."""

from collections.abc import Iterable
from typing import Any

from ...storage.errors import RowError, quoted
from ...storage.tables import clean_text
from ...storage.tables.nested import parse_nested
from ..schema import tidy_boxes

MAX_CAPTION = 100_000


def parse_boxes(cell: str) -> list[str] | None:
    """Reads a list as JSON, Python or NumPy writes one. Its boxes are texts, or objects with a `text`."""
    if isinstance(listed := parse_nested(cell), list):
        boxes = list(map(_text_of, listed))
        if all(isinstance(box, str | int | float | None) for box in boxes):
            return checked_boxes("" if box is None else clean_text(str(box)) for box in boxes)
    raise RowError(f'boxes is {quoted(cell)}, which is not a list of texts such as ["top", "bottom"]')


def boxes_of_caption(cell: str) -> list[str] | None:
    """Returns the one box, unless the cell is a list of texts."""
    listed = parse_nested(cell)
    if isinstance(listed, list) and listed and all(isinstance(box, str) for box in listed):
        return parse_boxes(cell)
    return checked_boxes([cell])


def checked_boxes(boxes: Iterable[str]) -> list[str] | None:
    tidy = tidy_boxes(boxes)
    if sum(map(len, tidy or ())) > MAX_CAPTION:
        raise RowError(f"its caption has more than {MAX_CAPTION:,} characters; look for a stray quote")
    return tidy


def _text_of(box: Any) -> Any:
    return box["text"] if isinstance(box, dict) and "text" in box else box
