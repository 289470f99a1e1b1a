"""Headers that are numbered or lettered, such as `Input.item2_1`, `Item 3`, `ItemA` and `item_a`."""

import re

from ...storage.tables import normalize_header

_LETTER = re.compile(r"(?:^|[\W_])([A-Ha-h])$|(?<=[a-z])([A-H])$")


def stem_of(header: str) -> str:
    """Strips a header of its numbering. All those above give `item`."""
    bare = re.sub(r"^(?i:input|answer)\.", "", header)
    return re.sub(r"\d+", "", normalize_header(_LETTER.sub("", bare)))


def numbers_of(header: str) -> tuple[list[int], str]:
    """Returns a key that sorts headers by their numbering."""
    return [int(number) for number in re.findall(r"\d{1,18}", header)], header.casefold()


def place_of(header: str) -> int | None:
    """Returns the number of a header's closing letter, or else its last number."""
    letter = _LETTER.search(header)
    if letter:
        return ord((letter[1] or letter[2]).lower()) - ord("a") + 1
    return next(reversed(numbers_of(header)[0]), None)
