"""Ids, blanks and yes-or-no answers, as spreadsheets spell them."""

import re
from collections.abc import Iterable

from ..errors import InputError, RowError, quoted, some_of

_BLANKS = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
_YES = {"1", "1.0", "1,0", "true", "t", "yes", "y"}
_NO = {"0", "0.0", "0,0", "false", "f", "no", "n"}
_FORMULA_ERRORS = {"#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!"}
_WITH_EXPONENT = re.compile(r"\d([.,]\d+E\+?\d+|E\+(1[5-9]|[2-9]\d))", re.IGNORECASE)
_AS_FLOAT = re.compile(r"(\d{1,400})\.0(0*)")
_ZEROS_BEYOND_CHANCE = 6


def is_blank(text: str) -> bool:
    """Tells whether a cell is one of the ways to write that there is no value."""
    return text.casefold() in _BLANKS


def parse_id(text: str) -> str:
    """Returns an id as text, without the `.0` that a spreadsheet adds. One that a spreadsheet ruined raises."""
    as_float = _AS_FLOAT.fullmatch(text)
    if _WITH_EXPONENT.fullmatch(text) or (as_float and int(as_float[1]) >= 2**53):
        raise RowError(f"a spreadsheet or a float rounded the id to {quoted(text)}; export that column as text")
    if text in _FORMULA_ERRORS:
        raise RowError(f"the id is the spreadsheet error {text}; mend its formula")
    return as_float[1] if as_float and not as_float[2] else text


def require_unrounded(ids: Iterable[str], file: str) -> None:
    """Refuses long ids that a float cut short and filled with zeros. One alone cannot show that, but a column can."""
    long = sorted({text for text in ids if len(text) > 15 and text.isdecimal()})
    kept = [len(text.rstrip("0")) for text in long]
    zeros = [len(text) - digits for text, digits in zip(long, kept, strict=True)]
    if long and all(zeros) and sum(zeros) >= _ZEROS_BEYOND_CHANCE and 14 <= max(kept) <= 17:
        raise InputError(
            f"The long ids in {file} all end in zeros ({some_of(long, 2)}), so a spreadsheet or a float has rounded "
            "them. Export that column from its source as text."
        )


def parse_flag(text: str, field: str) -> bool | None:
    if is_blank(text):
        return None
    word = text.casefold()
    if word not in _YES | _NO:
        raise RowError(f"{field} is {quoted(text)}, which is not 1 or 0, yes or no, or true or false")
    return word in _YES
