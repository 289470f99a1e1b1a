"""What the cells of a label column mean: yes or no, or classes by name."""

import math
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..storage.errors import InputError, RowError, quoted, some_of, suggest
from ..storage.tables import normalize_header
from ..storage.tables.numbers import parse_number
from ..storage.tables.values import is_blank, parse_flag
from .labels import YES_OR_NO

MAX_CLASSES = 1000
_FEW_ROWS = 20  # in a longer table, a column that never repeats itself holds no classes
_NEGATED = re.compile(r"non|(not?|un|unfunny|normal|benign|harmless|safe|clean|neither)(?![a-z])|0$", re.IGNORECASE)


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
    new_names = {spelling_key(old): new.strip() for old, new in renaming.items()}
    for old in renaming:
        if spelling_key(old) not in map(spelling_key, cells):
            raise InputError(f"--map names the class {quoted(old)}, which no row has. {suggest(old, cells)}")
    renamed = {cell: new_names.get(spelling_key(cell), cell) for cell in cells}
    counts = Counter[str]()
    for cell, name in renamed.items():
        if not is_blank(name) or spelling_key(name) == "none":  # beside other names, that one is a class
            counts[name] += cells[cell]

    values = _Values(counts, parsed_values(parse_flag, counts), parsed_values(_as_number, counts))
    if values.are_yes_or_no() or (not renaming and values.are_yes_or_no_with_strays()):
        flags = parsed_values(parse_flag, renamed.values())
        number_of = {True: 1, False: 0, None: None}
        return Classes(
            list(YES_OR_NO), {cell: number_of[flags[name]] for cell, name in renamed.items() if name in flags}
        )
    if values.may_be_ratings(whole_numbers_are_classes=are_classes or bool(renaming)):
        raise RatingsError(values.distinct_numbers)
    spellings = {spelling_key(name): _tidy(name) for name, _ in reversed(counts.most_common())}  # the commonest wins
    if len(spellings) > MAX_CLASSES or len(spellings) == counts.total() > _FEW_ROWS:
        raise InputError(
            f"The labels have {len(spellings):,} different values, such as {some_of(list(counts), 3)}, so they can "
            "hardly be classes. Name the right column with --column label=HEADER."
        )
    _require_distinct(sorted(spellings.values(), key=len))
    places = {key: place for place, key in enumerate(sorted(spellings, key=class_order))}
    return Classes(
        [spellings[key] for key in places], {cell: places.get(spelling_key(name)) for cell, name in renamed.items()}
    )


def is_negated(name: str) -> bool:
    """Tells whether a class is the absence of something, as `not harmful`, `normal` and `0` are."""
    return bool(_NEGATED.match(name))


def _require_distinct(names: Collection[str]) -> None:
    """`not_funny` and `not funny` are one class, but the grades `B` and `B+` are two. Only the user can tell."""
    first: dict[str, str] = {}
    for name in names:
        other = first.setdefault(normalize_header(name), name)
        if other != name and any(map(str.isalpha, name)):
            raise InputError(
                f"The classes {quoted(other)} and {quoted(name)} differ only in punctuation. If they are one, add "
                f"--map {shlex.quote(f'{name}={other}')}. If not, give one of them another name in that way."
            )


@dataclass(frozen=True)
class _Values:
    """The values of a column with their counts, and those of them that read as yes or no, or as numbers."""

    counts: Counter[str]
    flags: dict[str, bool | None]
    numbers: dict[str, float | None]

    @property
    def distinct_numbers(self) -> list[float]:
        return sorted({number for number in self.numbers.values() if number is not None})

    def are_yes_or_no(self) -> bool:
        return len(self.flags) == len(self.counts)

    def are_yes_or_no_with_strays(self) -> bool:
        """Tells whether most are yes or no. Other words may be up to half, and other numbers one, or a tenth."""
        strays = self.counts.keys() - self.flags.keys()
        rows = self.counts.total()
        return (
            {True, False} <= set(self.flags.values())
            and self._rows(strays) <= rows / 2
            and self._rows(strays & self.numbers.keys()) <= max(1, rows / 10)
            and not self._count_from_zero()
        )

    def may_be_ratings(self, *, whole_numbers_are_classes: bool) -> bool:
        if len(self.distinct_numbers) <= len(self.counts) / 2 or self._count_from_zero():
            return False
        return not (whole_numbers_are_classes and all(number.is_integer() for number in self.distinct_numbers))

    def _count_from_zero(self) -> bool:
        """Tells whether they are 0, 1, 2 and so on, as classes are numbered, and the last is more than one slip."""
        numbers = self.distinct_numbers
        if len(numbers) < 3 or numbers != list(range(len(numbers))):
            return False
        return self._rows(text for text, number in self.numbers.items() if number == numbers[-1]) > 1

    def _rows(self, texts: Iterable[str]) -> int:
        return sum(self.counts[text] for text in texts)


def parsed_values(parse: Callable[[str, str], Any], texts: Iterable[str]) -> dict[str, Any]:
    """Returns the value of each text that parses."""
    values = {}
    for text in texts:
        with suppress(RowError):
            values[text] = parse(text, "the label")
    return values


def _as_number(text: str, field: str) -> float | None:
    """Only tells ratings from classes, so either decimal mark will do. A class may be named 4K."""
    if text[-1:].isalpha() and not is_blank(text):
        raise RowError(f"{field} is a name")
    return parse_number(text, field, "point")


def _tidy(name: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", " ".join(unicodedata.normalize("NFKC", name).split()))


def spelling_key(name: str) -> str:
    """Returns what is the same for one name in any case, spacing or Unicode form."""
    return _tidy(name).casefold()


def class_order(name: str) -> tuple[float, bool, str]:
    """Sorts numbers by size. Of other names, the absence of something comes first."""
    number = float(name) if re.fullmatch(r"-?\d+", name) else math.inf
    return number, not is_negated(name), name
