"""Columns inside a column: `labels.0` is the first of each list in `labels`, and `meta.split` a key of an object."""

import ast
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from .columns import normalize_header


def parse_nested(cell: str) -> list[Any] | dict[Any, Any] | None:
    """Returns the list or object in a cell, as JSON or as pandas writes it to CSV. Other text gives None."""
    for parse in (json.loads, ast.literal_eval) if cell.startswith(("[", "{")) else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return value if isinstance(value := parse(cell), list | dict) else None
    return None


def path_into(headers: Sequence[str], name: str) -> tuple[str, list[str]] | None:
    """Returns the header that `name` starts with and the steps after it, unless `name` is itself a header."""
    if normalize_header(name) in map(normalize_header, headers):
        return None
    steps = name.split(".")
    for length in range(len(steps) - 1, 0, -1):
        for header in headers:
            if normalize_header(header) == normalize_header(".".join(steps[:length])):
                return header, steps[length:]
    return None


def value_at(cell: str, steps: Sequence[str]) -> Any:
    """Returns what the steps lead to, or None. A lone value counts as a list of one."""
    value: Any = [cell] if (nested := parse_nested(cell)) is None else nested
    for step in steps:
        if isinstance(value, list):
            value = {str(place): each for place, each in enumerate(value)}
        value = value.get(step) if isinstance(value, dict) else None
    return value
