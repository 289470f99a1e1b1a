"""Ids, counts, numbers and yes-or-no answers, as spreadsheets spell them."""

import math
import re
import unicodedata

from ..errors import RowError, quoted

_BLANKS = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
_YES = {"1", "1.0", "1,0", "true", "t", "yes", "y"}
_NO = {"0", "0.0", "0,0", "false", "f", "no", "n"}
_FORMULA_ERRORS = {"#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!"}
_MINUS = "\N{MINUS SIGN}"


def is_blank(text: str) -> bool:
    """Tells whether a cell is one of the ways to write that there is no value."""
    return text.casefold() in _BLANKS


def parse_id(text: str) -> str:
    """Returns an id as text, without the `.0` that a spreadsheet adds. One that a spreadsheet ruined raises."""
    if re.fullmatch(r"\d[.,]\d+E\+\d+", text, re.IGNORECASE):
        raise RowError(f"a spreadsheet rounded the id to {quoted(text)}; export that column as text")
    if text in _FORMULA_ERRORS:
        raise RowError(f"the id is the spreadsheet error {text}; mend its formula")
    return text[:-2] if re.fullmatch(r"\d+\.0", text) else text


def parse_count(text: str, field: str) -> int | None:
    if is_blank(text):
        return None
    signed = text.replace(_MINUS, "-")
    # A count is whole, so a mark before three digits can only group thousands.
    if match := re.fullmatch(r"([-+]?(?:\d{1,18}|[1-9]\d{0,2}(?:[,.'\s]\d{3}){1,5}))(?:[.,]00?)?", signed):
        return int(re.sub(r"[^-\d]", "", match[1]))
    # R writes 100000 as 1e+05.
    if (
        re.fullmatch(r"-?\d([.,]\d+)?[eE]\+(0?\d|1[0-4])", signed)
        and (number := float(signed.replace(",", "."))) % 1 == 0
    ):
        return int(number)
    raise RowError(f"{field} is {quoted(text)}, which is not a whole number")


def parse_number(text: str, field: str) -> float | None:
    """Returns a score, or None for a blank. A lone comma in it is a decimal comma."""
    if is_blank(text):
        return None
    plain = unicodedata.normalize("NFKC", text).replace(_MINUS, "-")
    # Beside another decimal mark, a mark before three digits can only group thousands.
    if grouped := re.fullmatch(r"[-+]?\d{1,3}([,.' ])\d{3}(\1\d{3})*(?!\1)[.,]\d+", plain):
        plain = plain.replace(grouped[1], "")
    try:
        number = float(plain.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise RowError(f"{field} is {quoted(text)}, which is not a number")
    return number


def parse_flag(text: str, field: str) -> bool | None:
    if is_blank(text):
        return None
    if (word := text.casefold()) not in _YES | _NO:
        raise RowError(f"{field} is {quoted(text)}, which is not 1 or 0, yes or no, or true or false")
    return word in _YES
