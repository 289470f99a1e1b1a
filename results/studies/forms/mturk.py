"""The quirks of MTurk's result files."""

import json
from dataclasses import replace
from typing import Any

from ....storage.tables import Row
from .answers import Answers

_PACKED = "Answer.taskAnswers"
HEADERS = [_PACKED]


def unpack(answers: Answers) -> Answers:
    """Gives each question one `Answer.NAME` cell."""
    if not any(header.startswith("Answer.") for header in answers.headers):
        return answers
    rows = [_unpacked(row) for row in answers.rows]
    asked = [*(name for name in answers.headers if name.count(".") < 2), *(name for row in rows for name in row.cells)]
    filled = [replace(row, cells={header: text for header, text in row.cells.items() if text}) for row in rows]
    return replace(answers, headers=list(dict.fromkeys(asked)), rows=filled)


def _unpacked(row: Row) -> Row:
    cells = {header: text for header, text in row.cells.items() if text != "{}"}
    try:
        for form in json.loads(cells.pop(_PACKED, "[]")):
            for name, value in form.items():
                cells |= _flat(f"Answer.{name}", value)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return Row(row.line, row.cells, row.problem or f"{_PACKED} is not a JSON list of answers")
    # A set of radio buttons comes as Answer.NAME.CHOICE, true for the one that was chosen.
    for header in [header for header in cells if header.startswith("Answer.") and header.count(".") == 2]:
        if cells[header].casefold() in ("true", "false"):
            question, _, choice = header.rpartition(".")
            if cells.pop(header).casefold() == "true":
                cells[question] = f"{cells[question]} and {choice}" if question in cells else choice
    return Row(row.line, cells, row.problem)


def _flat(header: str, value: Any) -> dict[str, str]:
    if isinstance(value, dict):
        return {f"{header}.{choice}": str(chosen) for choice, chosen in value.items()}
    text = "" if value is None else " ".join(map(str, value)) if isinstance(value, list) else str(value)
    return {header: text.strip()}
