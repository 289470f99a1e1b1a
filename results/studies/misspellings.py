"""Notices an item column that a slip in its header has hidden. Passing over it would shift every later position."""

from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from ...storage.errors import InputError, quoted, some_of
from ...storage.tables import Row
from .numbering import place_of, stem_of

_ALIKE = 0.7
_ROWS_JUDGED = 5000
_ADVICE = "Mend the header, or list the items with --column item=HEADER,HEADER."


def require_no_hidden_item(
    items: Sequence[str], headers: Sequence[str], unused: Sequence[str], rows: Sequence[Row], file: str
) -> None:
    """Raises for a column that may be an item's: by where it stands, by what it is called, or by what it holds."""
    for header in _suspects(items, headers, unused, rows[:_ROWS_JUDGED]):
        raise InputError(f"{quoted(header)} in {file} looks like an item's column with a misspelt header. {_ADVICE}")


def _suspects(
    items: Sequence[str], headers: Sequence[str], unused: Sequence[str], rows: Sequence[Row]
) -> Iterator[str]:
    places = {item: place_of(item) for item in items}
    own = set(items)
    numbers = {place for place in places.values() if place is not None}
    if not numbers:
        return
    first = next(header for header in headers if header in own)
    yield from (item for item in items if places[item] is None and item != first)  # which would be sorted first

    known = {row.cells.get(item) for row in rows for item in items}
    spare = set(unused)
    for before, header, after in zip(["", *headers], headers, [*headers[1:], ""], strict=False):
        if header not in spare:
            continue
        place = place_of(header)
        is_beside = before in own or after in own
        is_next = place == max(numbers) + 1
        fills_a_gap = (places.get(after) or 0) > (places.get(before) or 0) + 1 and (before in own or after == first)
        is_alike = place not in (None, *numbers) and _are_alike(header, first)
        if (
            fills_a_gap
            or (is_next and before in own)
            or (is_alike and (is_beside or is_next))
            or (is_beside and _holds_other_items(header, items, known, rows))
        ):
            yield header


def _are_alike(*headers: str) -> bool:
    ours, theirs = (stem_of(header[:200]) for header in headers)
    return sorted(ours) == sorted(theirs) or SequenceMatcher(None, ours, theirs).ratio() >= _ALIKE


def _holds_other_items(header: str, items: Sequence[str], known: Collection[str | None], rows: Sequence[Row]) -> bool:
    """Numbers prove nothing, as tuples may be numbered like the items."""
    cells = [(row.cells.get(header, "0"), row) for row in rows]
    hits = sum(not cell.isdigit() and cell in known and cell not in map(row.cells.get, items) for cell, row in cells)
    return 2 * hits >= len(rows)


def require_no_gap(items: Sequence[str], file: str) -> None:
    """Raises unless the items of a tuple count up by one, as positions do."""
    places = [place_of(header) for header in items]
    for before, place in pairwise(places):
        if place is not None and before is not None and place not in (before, before + 1):
            raise InputError(f"The answers in {file} are positions, and {some_of(items, 12)} skip one. {_ADVICE}")
