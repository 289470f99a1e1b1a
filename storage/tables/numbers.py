"""The one reading of numbers. `1,200` is open by itself, and the rest of its table has to settle it."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

from ..errors import InputError, RowError, quoted
from .cells import StoredNumber
from .values import is_blank

DecimalMark = Literal["point", "comma"]

_POWERS = {"k": 3, "K": 3, "M": 6, "B": 9}
_LONGEST = 400
_SIGNS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_FORMS = {
    mark: re.compile(
        rf"(?P<sign>[-+]?)(?=[{own}]?\d)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<group>[{other}'\u2019 ])\d{{3}}(?:(?P=group)\d{{3}})*(?!.*[eE]))"
        rf"(?:[{own}](?P<fraction>\d*))?(?:[eE](?P<power>[-+]?\d{{1,3}})| ?(?P<letter>[kKMB]))?"
    )
    for mark, (own, other) in _SIGNS.items()
}


def shown_mark(cells: Iterable[str]) -> DecimalMark | None:
    """Returns the decimal mark that cells such as `0,5` or `1.200.000` show, unless they show none or both."""
    typed = (cell for cell in cells if not isinstance(cell, StoredNumber) and not cell[-1:].isalpha())
    shown = {mark for readings in map(_readings, typed) if len(readings) == 1 for mark in readings}
    return shown.pop() if len(shown) == 1 else None


def settled_mark(columns: Iterable[Iterable[str]], file: str, *, favours_point: bool = True) -> DecimalMark | None:
    """Returns the `shown_mark` of a table's columns of numbers, and raises if there is none where one is needed."""
    numbers = [list(filter(_readings, cells)) for cells in columns]
    mark = shown_mark(cell for cells in numbers for cell in cells)
    for cells in () if mark else numbers:
        open_cells = [cell for cell in cells if len(set(_readings(cell).values())) > 1]
        if open_cells:
            # Three decimals throughout are as programs write them.
            if not (favours_point and open_cells == cells and all("." in cell for cell in cells)):
                raise InputError(f"{file} has {_doubt(open_cells[0])}.")
            mark = "point"
    return mark


def parse_number(text: str, field: str, mark: DecimalMark | None = None) -> float | None:
    """Returns a number, or None for a blank. `mark` settles one that is open."""
    if is_blank(text):
        return None
    number = _value(text, field, mark)
    if number is None or abs(number) > 10**308:
        raise RowError(f"{field} is {quoted(text)}, which is not a number")
    return float(number)


def parse_count(text: str, field: str, mark: DecimalMark | None = None) -> int | None:
    """Returns a whole number, or None for a blank. Being whole settles `1,200` where no `mark` does."""
    if text.isdecimal() and len(text) <= 18:
        return int(text)
    if is_blank(text):
        return None
    if not mark and text[-1].isdigit():
        mark = "comma" if "." in text else "point"
    number = _value(text.replace("m", "M") if "m" in text else text, field, mark)  # no count is in minutes
    if number is None or abs(number) >= 10**18 or number % 1:
        raise RowError(f"{field} is {quoted(text)}, which is not a whole number")
    return int(number)


def _value(text: str, field: str, mark: DecimalMark | None) -> Decimal | None:
    readings = _readings(text)
    if mark and mark in readings:
        return readings[mark]
    if len(set(readings.values())) > 1:
        raise RowError(f"{field} is {_doubt(text)}")
    return next(iter(readings.values()), None)


def _readings(text: str) -> dict[DecimalMark, Decimal]:
    """Returns what the text means with each decimal mark that makes a number of it."""
    if len(text) > _LONGEST:
        return {}
    plain = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    readings = {}
    for mark, form in _FORMS.items():
        parts = form.fullmatch(plain)
        if parts and (mark == "point" or not isinstance(text, StoredNumber)):
            whole = parts["whole"].replace(parts["group"] or " ", "")
            power = parts["power"] or _POWERS.get(parts["letter"], 0)
            readings[mark] = Decimal(f"{parts['sign']}{whole}.{parts['fraction'] or 0}e{power}")
    return readings


def _doubt(text: str) -> str:
    sign = "." if "." in text else ","
    return f"{quoted(text)}, whose {sign!r} may mark thousands or decimals. Give --decimal point or --decimal comma"
