"""Slips of typing that SQL refuses in unhelpful words, or misreads."""

import re
from collections.abc import Callable
from functools import partial

_QUOTED = re.compile(r"""('[^']*'|"[^"]*")""")
_LEADING_WHERE = re.compile(r"^\s*where(\s+|(?=\())", re.IGNORECASE)
# An apostrophe between letters is part of the text.
_IN_CURLY_QUOTES = re.compile(r"[\u2018\u2019\u201a\u201c\u201d\u201e](.*?)(?:[\u201c\u201d]|[\u2018\u2019](?!\w))")
_BARE_DATE = re.compile(r"(?<![\w.-])\d{4}-\d\d-\d\d(?![\w.-])")  # SQL would subtract
_LISTS = re.compile(r"\[[^]]*\]|(?<=\w)\([^)]*\)|\bIN\s*\([^)]*\)", re.IGNORECASE)
_GROUPED_NUMBER = re.compile(r"(?<![\w.,])[1-9]\d{0,2}(,\d{3})+(?![\w,]\d|\d)")


def mended(text: str) -> str:
    """Returns the condition without a leading WHERE, curly quotes, bare dates, or commas between thousands."""
    text = _outside_quotes(_LEADING_WHERE.sub("", text), _with_straight_quotes)
    text = _outside_quotes(text, partial(_BARE_DATE.sub, r"'\g<0>'"))
    return _outside_quotes(text, _without_commas_in_numbers)


def _outside_quotes(text: str, mend: Callable[[str], str]) -> str:
    parts = _QUOTED.split(text)
    return "".join(part if place % 2 else mend(part) for place, part in enumerate(parts))


def _with_straight_quotes(text: str) -> str:
    def straightened(found: re.Match[str]) -> str:
        follows_a_dot = text[: found.start()].endswith(".")
        is_compared = re.match(r"\s*([.<>=!]|(NOT )?(I?LIKE|IN|IS|BETWEEN)\b)", text[found.end() :], re.IGNORECASE)
        quote = '"' if follows_a_dot or is_compared else "'"
        return quote + found[1].replace(quote, 2 * quote) + quote

    return _IN_CURLY_QUOTES.sub(straightened, text)


def _without_commas_in_numbers(text: str) -> str:
    lists = [range(*found.span()) for found in _LISTS.finditer(text)]

    def joined(number: re.Match[str]) -> str:
        is_in_a_list = any(number.start() in each for each in lists)
        # There `100,200` is two numbers, but nobody writes zero as `000`.
        return number[0] if is_in_a_list and ",0" not in number[0] else number[0].replace(",", "")

    return _GROUPED_NUMBER.sub(joined, text)
