"""A row for each item shown, marked 1 for best, -1 for worst and 0 for neither, as R's bwsTools has it."""

from ....storage.errors import InputError
from ....storage.tables import Row, match_columns, normalize_header
from ....storage.tables.values import is_blank
from ..layout import has_item_columns
from .answers import Answers, Choice, choices_of, code_of, marked_tuple, unclear_codes

_FIELDS = {
    "block": ("block", "set", "task", "trial", "question", "tuple", "tuple_id", "choice_set"),
    "item": ("item_id", "meme_id", "label", "item", "option", "alternative", "issue"),
    "choice": ("value", "choice", "response", "answer", "bw"),
}
_USUAL_CODES: dict[str, Choice] = {"1": "best", "-1": "worst"}
HEADERS = ["block", "choice"]


def unpack(answers: Answers) -> Answers:
    named = {*answers.chosen, *map(normalize_header, answers.headers)}
    if named & {"best", "worst"} or has_item_columns(answers.headers):
        return answers
    chosen = {field: header for field, header in answers.chosen.items() if field in _FIELDS}
    if chosen.keys() == {"item"} and chosen["item"] not in answers.headers:  # which may list several
        return answers
    columns = match_columns(answers.headers, _FIELDS, chosen, answers.url)
    if len(columns) < len(_FIELDS):
        return answers
    single = answers.single_columns()
    if "annotator" not in (*single, *answers.chosen):
        single |= match_columns(answers.headers, {"annotator": ("id", "response_id", "resp_id")}, {}, answers.url)

    def mark(row: Row) -> str:
        return code_of(row.cells.get(columns["choice"], ""))

    marks = {mark(row) for row in answers.rows if not row.problem}
    choices = choices_of(answers, marks) or _USUAL_CODES
    others = {each for each in marks - choices.keys() if not is_blank(each)}
    if not {"best", "worst"} <= {choices.get(each) for each in marks} or len(others) > 1:
        raise unclear_codes(answers, filter(None, marks))

    if "annotator" not in single and _repeats_items(answers.rows, columns):
        raise InputError(f"{answers.url} repeats its blocks, so say who answered with --column annotator=HEADER.")

    tuples: dict[tuple[str, ...], list[Row]] = {}
    keys = [single.get("annotator", ""), single.get("assignment", ""), columns["block"]]
    for row in answers.rows:
        tuples.setdefault(tuple(code_of(row.cells.get(header, "")) for header in keys), []).append(row)
    plain = []
    for rows in tuples.values():
        items = [row.cells.get(columns["item"], "") for row in rows]
        problem = next((row.problem for row in rows if row.problem), None if all(items) else "an item is empty")
        own = {field: rows[0].cells[header] for field, header in single.items() if header in rows[0].cells}
        plain.append(marked_tuple(Row(rows[0].line, own, problem), items, [choices.get(mark(row)) for row in rows]))
    return answers.with_marked_tuples(plain)


def _repeats_items(rows: list[Row], columns: dict[str, str]) -> bool:
    shown = {(row.cells.get(columns["block"]), row.cells.get(columns["item"])) for row in rows}
    return 3 * len(shown) < 2 * len(rows)
