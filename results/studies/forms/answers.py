"""A table of answers on its way to the plain form, and what the forms share that mark each item with a code."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ....storage.errors import InputError, some_of
from ....storage.tables import Row, match_columns
from ..answer_styles import AnswerStyle
from ..layout import SINGLE

Choice = Literal["best", "worst"]

_WORDS: dict[str, Choice] = {"best": "best", "most": "best", "worst": "worst", "least": "worst"}


@dataclass(frozen=True)
class Answers:
    url: str
    headers: list[str]
    rows: list[Row]
    chosen: Mapping[str, str]
    """The user's `--column`."""
    codes: Mapping[str, str]
    """The user's `--map`, until a form has used it."""
    style: AnswerStyle | None

    def single_columns(self) -> dict[str, str]:
        """Returns the header of each field that a row has once, such as its annotator."""
        chosen = {field: header for field, header in self.chosen.items() if field in SINGLE}
        return match_columns(self.headers, SINGLE, chosen, self.url)

    def with_marked_tuples(self, rows: list[Row]) -> "Answers":
        """Returns these answers with rows from `marked_tuple` in place of their own."""
        headers = dict.fromkeys(["best", "worst", *(header for row in rows for header in row.cells)])
        chosen = {field: field for field in SINGLE if field in headers}
        return Answers(self.url, list(headers), rows, chosen, {}, "positions")


def choices_of(answers: Answers, marks: Iterable[str]) -> dict[str, Choice]:
    """Returns which of the marks mean best and worst: as `--map` says, else as their words do."""
    odd = [meaning for meaning in answers.codes.values() if meaning.casefold() not in _WORDS]
    if odd:
        raise InputError(f"--map gives {some_of(odd)}. Say which code is best and which worst, as in --map 2=best.")
    told = {code_of(code): _WORDS[meaning.casefold()] for code, meaning in answers.codes.items()}
    said = {mark: {_WORDS[word] for word in re.findall("[a-z]+", mark) if word in _WORDS} for mark in set(marks)}
    return told or {mark: meanings.pop() for mark, meanings in said.items() if len(meanings) == 1}


def code_of(cell: str) -> str:
    """Returns a mark or a key in one spelling: `+1`, `1.0` and `1` are one, and so are `Best` and `best`."""
    plain = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").casefold()
    number = re.fullmatch(r"\+?(-?\d+)([.,]0+)?", plain)
    return number[1] if number else plain


def unclear_codes(answers: Answers, marks: Iterable[str]) -> InputError:
    return InputError(
        f"{answers.url} marks its choices with {some_of(sorted(set(marks)))}. Say which is best and which worst, "
        "as in --map 2=best --map 1=worst."
    )


def marked_tuple(row: Row, items: Sequence[str], choices: Sequence[Choice | None]) -> Row:
    """Returns the row with a tuple added, of which one item must be marked best and one worst."""
    cells = row.cells | {f"item{place}": item for place, item in enumerate(items, 1)}
    for choice in ("best", "worst"):
        count = choices.count(choice)
        if count != 1:
            return replace(row, cells=cells, problem=row.problem or f"{count} of its items are marked {choice}")
        cells[choice] = f"item{choices.index(choice) + 1}"
    return replace(row, cells=cells)
