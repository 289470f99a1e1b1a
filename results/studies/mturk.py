"""The quirks of MTurk's result files."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ...storage.tables import Row

_PACKED = "Answer.taskAnswers"


def unpack(headers: Sequence[str], rows: Iterable[Row]) -> tuple[list[str], list[Row]]:
    """Gives each question one `Answer.NAME` cell. Any other table passes unchanged."""
    if not any(header.startswith("Answer.") for header in headers):
        return list(headers), list(rows)
    rows = [_unpacked(row) for row in rows]
    asked = [*(header for header in headers if header.count(".") < 2), *(name for row in rows for name in row.cells)]
    filled = [replace(row, cells={header: text for header, text in row.cells.items() if text}) for row in rows]
    return list(dict.fromkeys(asked)), filled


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
