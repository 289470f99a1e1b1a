"""Notices an item column that a slip in its header has hidden. Passing over it would shift every later position."""

from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from ...storage.errors import InputError, quoted, some_of
from .numbering import place_of, stem_of

_ALIKE = 0.7
_ADVICE = "Mend the header, or list the items with --column item=HEADER,HEADER."


def require_no_misspelt_item(items: Sequence[str], headers: Sequence[str], taken: Collection[str], file: str) -> None:
    """Raises for an unused column that stands where an item is missing, or is named almost as they are."""
    places = [place_of(header) for header in items]
    unused = [header for header in headers if header not in taken]
    # Before an item that skips a place.
    for item, place, before in zip(items, places, [0, *places], strict=False):
        previous = headers[max(0, headers.index(item) - 1)]
        if place is not None and before is not None and place > before + 1 and previous in unused:
            raise InputError(f"{quoted(previous)} in {file} stands where an item is missing. {_ADVICE}")
    letters = stem_of(items[0][:200])
    for header in unused if letters else ():
        theirs = stem_of(header[:200])
        is_alike = sorted(theirs) == sorted(letters) or SequenceMatcher(None, theirs, letters).ratio() >= _ALIKE
        if is_alike and place_of(header) not in (None, *places):
            raise InputError(
                f"{quoted(header)} in {file} looks like a misspelt item beside {quoted(items[0])}. {_ADVICE}"
            )


def require_no_gap(items: Sequence[str], file: str) -> None:
    """Raises unless the items of a tuple count up by one, as positions do."""
    places = [place_of(header) for header in items]
    for before, place in pairwise(places):
        if place is not None and before is not None and place not in (before, before + 1):
            raise InputError(f"The answers in {file} are positions, and {some_of(items, 12)} skip one. {_ADVICE}")
