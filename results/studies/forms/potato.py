"""Potato's JSON Lines, in which best and worst lie inside an object for each annotation scheme."""

from dataclasses import replace

from ....storage.tables import Row
from ....storage.tables.cells import cell_text
from ....storage.tables.nested import parse_nested
from .answers import Answers

_NESTED = ("annotation", "labels", "label_annotations")
HEADERS = [*_NESTED, "instance_id"]


def unpack(answers: Answers) -> Answers:
    """Gives each answer a `SCHEME.best` and a `SCHEME.worst` cell, as Potato's CSV has them."""
    nested = [header for header in answers.headers if header in _NESTED]
    if not nested:
        return answers
    rows = [replace(row, cells=row.cells | _choices(row, nested)) for row in answers.rows]
    headers = dict.fromkeys([*answers.headers, *(header for row in rows for header in row.cells if not row.problem)])
    return replace(answers, headers=list(headers), rows=rows)


def _choices(row: Row, headers: list[str]) -> dict[str, str]:
    choices = {}
    for header in headers:
        schemes = parse_nested(row.cells.get(header, ""))
        for name, given in schemes.items() if isinstance(schemes, dict) else ():
            for choice in ("best", "worst"):
                text = cell_text(given.get(choice)) if isinstance(given, dict) else ""
                if text:
                    choices[f"{cell_text(name)}.{choice}"] = text
    return choices
