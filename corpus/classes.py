"""What the cells of a label column mean: yes or no, or classes by name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..storage.errors import InputError, RowError, quoted, some_of, suggest
from ..storage.tables import normalize_header
from ..storage.tables.values import is_blank, parse_flag, parse_number
from .labels import YES_OR_NO

MAX_CLASSES = 1000
_NEGATED = re.compile(r"(not|non|no|none|un)(?![a-z])|non|unfunny", re.IGNORECASE)


class RatingsError(Exception):
    """The cells are numbers that may be ratings, where 1 to 5 would make the worst memes class 1."""

    def __init__(self, numbers: list[float]) -> None:
        self.numbers = numbers


@dataclass(frozen=True)
class Classes:
    names: list[str]
    """In the order of their numbers. Of two, one that is negated comes first, so `not harmful` is class 0."""
    numbers: dict[str, int | None]
    """By cell. None stands for no class, and a stray value among yes and no is absent."""

    def number_of(self, cell: str) -> int | None:
        if cell not in self.numbers:
            raise RowError(f"the label is {quoted(cell)}, where the others are yes or no; --map can make it a class")
        return self.numbers[cell]


def find_classes(cells: Counter[str], renaming: Mapping[str, str], *, are_classes: bool) -> Classes:
    """Settles the classes from how often each cell occurs. With `are_classes`, the user has said that they are."""
    new_names = {_key(old): new.strip() for old, new in renaming.items()}
    for old in renaming:
        if _key(old) not in map(_key, cells):
            raise InputError(f"--map names the class {quoted(old)}, which no row has. {suggest(old, cells)}")
    renamed = {cell: new_names.get(_key(cell), cell) for cell in cells}
    counts = Counter[str]()
    for cell, name in renamed.items():
        if not is_blank(name) or _key(name) == "none":  # beside other names, that one is a class
            counts[name] += cells[cell]

    if _is_yes_or_no(counts, bool(renaming)):
        flags = _parsed(parse_flag, renamed)
        return Classes(list(YES_OR_NO), {cell: None if flag is None else int(flag) for cell, flag in flags.items()})
    if len(numbers := _numbers(counts)) > len(counts) / 2:
        are_whole = all(number.is_integer() for number in numbers)
        if not (_count_from_zero(counts) or (are_whole and (are_classes or renaming))):
            raise RatingsError(numbers)
    spellings = {_key(name): _tidy(name) for name, _ in reversed(counts.most_common())}  # the commonest wins
    if len(spellings) > MAX_CLASSES or len(spellings) == counts.total() > 20:
        raise InputError(
            f"The labels have {len(spellings):,} different values, such as {some_of(list(counts), 3)}, so they can "
            "hardly be classes. Name the right column with --column label=HEADER."
        )
    places = {key: place for place, key in enumerate(sorted(spellings, key=_order))}
    return Classes([spellings[key] for key in places], {cell: places.get(_key(name)) for cell, name in renamed.items()})


def look_alikes(names: Sequence[str]) -> list[str]:
    """Returns the classes that differ from another only in punctuation, as `not_funny` does from `not funny.`."""
    letters = {name: normalize_header(name) for name in names if any(map(str.isalpha, name))}
    counts = Counter(letters.values())
    return [name for name, own in letters.items() if counts[own] > 1]


def _is_yes_or_no(counts: Counter[str], were_renamed: bool) -> bool:
    """Tells whether all values are yes or no, but for strays, which cost only their rows."""
    flags = _parsed(parse_flag, {name: name for name in counts})
    others = Counter({name: count for name, count in counts.items() if name not in flags})
    if not others or were_renamed or _count_from_zero(counts):
        return not others
    if sum(others[name] for name in _parsed(parse_number, {name: name for name in others})) > max(
        1, counts.total() / 10
    ):
        return False
    return {True, False} <= set(flags.values()) and others.total() <= counts.total() / 2


def _count_from_zero(counts: Counter[str]) -> bool:
    """Tells whether the values are 0, 1, 2 and so on, as classes are numbered, and the last is no lone slip."""
    numbers = _numbers(counts)
    last = sum(count for name, count in counts.items() if _key(name) == str(len(numbers) - 1))
    return len(numbers) > 2 and numbers == list(range(len(numbers))) and last > 1


def _numbers(counts: Counter[str]) -> list[float]:
    return sorted(set(_parsed(parse_number, {name: name for name in counts}).values()) - {None})


def _parsed(parse: Callable[[str, str], Any], texts: Mapping[str, str]) -> dict[str, Any]:
    """Returns the value of each text that parses, under the text's key."""
    values = {}
    for key, text in texts.items():
        with suppress(RowError):
            values[key] = parse(text, "the label")
    return values


def _tidy(name: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", " ".join(unicodedata.normalize("NFKC", name).split()))


def _key(name: str) -> str:
    return _tidy(name).casefold()


def _order(name: str) -> tuple[bool, float, str]:
    return not _NEGATED.match(name), float(name) if re.fullmatch(r"-?\d+", name) else float("inf"), name
