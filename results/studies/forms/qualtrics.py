"""Qualtrics' exports. A MaxDiff question has a column for each item, and one for the order in which it showed them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import takewhile

from ....storage.errors import InputError, quoted, some_of
from ....storage.tables import Row, normalize_header
from .answers import Answers, Choice, choices_of, code_of, marked_tuple, unclear_codes

HEADERS = ["ResponseId", "StartDate", "EndDate"]

_NUMBERED = re.compile(r"(.+)_(\d+)")
_ORDER = re.compile(r"DO[-_.]Q[-_.](?P<old>.+)|(?P<new>.+)_DO(_(?P<item>\d+))?", re.IGNORECASE)
_PIPED = re.compile(r"\$\{\w+://|\[(Field|QID\d+)-[^]]*\]")
_FROM_A_FIELD = re.compile(r"\[Field-([^]]+)\]|\$\{e://Field/([^}]+)\}")
_SEEN_AND_SKIPPED = "-99"
_NOT_REAL = {"survey preview", "survey test", "spam", "1", "2", "8"}  # in the column Status, as text and as numbers
_SHOWN_WHOLE = 4  # a question with more items than this may show only some


@dataclass(frozen=True)
class _Question:
    name: str
    text: str
    items: dict[str, str]
    """Each item's text, by its number."""
    order: dict[str, str]
    """The header of each item's rank on the screen, or under "" that of the one list."""

    def marks(self, row: Row) -> dict[str, str]:
        cells = {number: code_of(row.cells.get(f"{self.name}_{number}", "")) for number in self.items}
        return {number: mark for number, mark in cells.items() if mark not in ("", _SEEN_AND_SKIPPED)}

    def shown(self, row: Row) -> list[str]:
        """Returns the items' numbers in the order shown. Without a record of that, all were shown."""
        if "" in self.order:
            numbers = {text: number for number, text in self.items.items()}
            entries = [" ".join(each.split()) for each in row.cells.get(self.order[""], "").split("|")]
            return entries if self.items.keys() >= {*entries} else [numbers.get(each, each) for each in entries]
        ranks = {number: code_of(row.cells.get(header, "")) for number, header in self.order.items()}
        shown = sorted((number for number in ranks if ranks[number].isdigit()), key=lambda n: ranks[n].zfill(9))
        return shown if self.order else list(self.items)


def unpack(answers: Answers) -> Answers:
    response = next((header for header in answers.headers if normalize_header(header) == "responseid"), "")
    if not (answers.rows and normalize_header(answers.rows[0].cells.get(response, "")) == "responseid"):
        return answers
    texts, *rows = answers.rows
    answers = replace(answers, rows=[row for row in rows if "ImportId" not in row.cells.get(response, "")])
    questions = [question for question in _grids(texts.cells) if _takes_two_marks(question, answers.rows)]
    if "best" in answers.chosen or not questions:
        return answers
    marks = Counter(mark for row in answers.rows for each in questions for mark in each.marks(row).values())
    choices = choices_of(answers, marks)
    if not {"best", "worst"} <= set(map(choices.get, marks)):
        raise unclear_codes(answers, marks)
    questions = [each for each in questions if any(choices.keys() & each.marks(row).values() for row in answers.rows)]
    questions = _one_question(questions, answers)
    _require_known_items(questions, answers.headers, answers.url)

    single = {"annotator": response, "assignment": response} | answers.single_columns()
    single = {field: single[field] for field in ("annotator", "assignment")}
    plain = []
    for row in answers.rows:
        own = {field: row.cells[header] for field, header in single.items() if header in row.cells}
        own |= {"reject": "yes"} if row.cells.get("Status", "").casefold() in _NOT_REAL else {}
        plain += [_tuple(each, row, own, choices) for each in questions if each.marks(row)]
    return answers.with_marked_tuples(plain)


def _grids(texts: Mapping[str, str]) -> Iterator[_Question]:
    """Yields the questions with numbered columns, whose texts are the question, a hyphen and an item."""
    grids: dict[str, dict[str, str]] = {}
    orders: dict[str, dict[str, str]] = {}
    for header, text in texts.items():
        parts = _ORDER.fullmatch(header)
        numbered = _NUMBERED.fullmatch(header)
        if parts:
            orders.setdefault((parts["old"] or parts["new"]).casefold(), {})[parts["item"] or ""] = header
        elif numbered:
            grids.setdefault(numbered[1], {})[numbered[2]] = " ".join(text.split())
    for name, own in grids.items():
        order = orders.get(name.casefold(), {})
        of_order = next((" ".join(texts[header].split()) for header in order.values()), "")
        asked = _question_text(list(own.values()), of_order)
        yield _Question(name, asked, {number: text[len(asked) :].strip() for number, text in own.items()}, order)


def _question_text(texts: list[str], of_order: str) -> str:
    """Returns the start that the texts share, up to the hyphen before their items. Items may start alike too."""
    common = "".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, zip(*texts, strict=False)))
    asked = of_order.rpartition("Display Order")[0]
    if asked.endswith("- ") and common.startswith(asked):
        return asked
    # Only older exports have no spaces around the hyphen.
    end = common.find(" - ") + 3 if " - " in common else common.find("-", common.rfind(" ") + 1) + 1
    return common[: end or common.rfind("-") + 1]


def _one_question(questions: list[_Question], answers: Answers) -> list[_Question]:
    """Returns the screens that `--column item` names, or else all, which must then ask the same."""
    named = answers.chosen.get("item")
    if named:
        names = {re.sub(r"_(\*|\d+)$", "", each.strip()).casefold() for each in named.split(",")}
        chosen = [each for each in questions if any(fnmatchcase(each.name.casefold(), name) for name in names)]
        if not (chosen):
            raise InputError(f"--column names none of the questions {some_of([each.name for each in questions], 12)}.")
        return chosen
    by_text: dict[str, list[_Question]] = {}
    for each in questions:
        by_text.setdefault(normalize_header(re.sub(r"\d+", "", each.text)), []).append(each)
    if len(by_text) > 1:
        patterns = {same[0].text: ",".join(f"{each.name}_*" for each in same) for same in by_text.values()}
        options = [f"For {quoted(text.rstrip(' -'))}: --column {f'item={names}'!r}" for text, names in patterns.items()]
        raise InputError("\n".join([f"{answers.url} asks several questions. Choose one, or list several:", *options]))
    return questions


def _field_of(text: str) -> str | None:
    """Returns the column that has each response's own item, if the item's text is a field of embedded data."""
    found = _FROM_A_FIELD.fullmatch(text)
    return (found[1] or found[2]) if found else None


def _require_known_items(questions: list[_Question], headers: Sequence[str], file: str) -> None:
    is_fixed_design = len({tuple(each.items.values()) for each in questions}) > 1
    for each in questions:
        piped = [text for text in each.items.values() if _PIPED.search(text) and _field_of(text) not in headers]
        if piped:
            raise InputError(
                f"{file} has placeholders for items: {some_of(piped, 2)}. Export the embedded data that they "
                "name, or put the items in its second row."
            )
        is_filled_in = all(map(_field_of, each.items.values()))
        if not (each.order or is_fixed_design or is_filled_in) and len(each.items) > _SHOWN_WHOLE:
            raise InputError(
                f"{file} does not say which items {quoted(each.name)} showed. Export it again, with the viewing "
                "order for randomized surveys."
            )


def _takes_two_marks(question: _Question, rows: list[Row]) -> bool:
    answered = [list(marks.values()) for marks in map(question.marks, rows) if marks]
    is_two = [len(marks) == len(set(marks)) == 2 for marks in answered]
    return len(question.items) > 2 and 2 * sum(is_two) >= len(answered) > 0


def _tuple(question: _Question, response: Row, own: dict[str, str], choices: dict[str, Choice]) -> Row:
    shown = question.shown(response)
    marks = question.marks(response)
    problem = response.problem
    if not marks.keys() <= {*shown} <= question.items.keys():
        problem = problem or f"the display order of {quoted(question.name)} does not fit its items and answers"
    items = []
    for number in shown:
        text = question.items.get(number, number)
        field = _field_of(text)
        if field and field not in response.cells:
            problem = problem or f"its item {quoted(field)} is empty"
        items.append(response.cells.get(field, text) if field else text)
    return marked_tuple(Row(response.line, own, problem), items, [choices.get(marks.get(each, "")) for each in shown])
