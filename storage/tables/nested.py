"""Columns inside a column: `labels.0` is the first of each list in `labels`, and `meta.split` a key of an object."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from .columns import normalize_header

# A string and any space before the next one, or what NumPy and pandas write that is no literal.
_TOKEN = re.compile(
    r"""(?P<string>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(?P<gap>\s+(?=['"]))?|np\.str_|\bnan\b|['"].*""", re.DOTALL
)
_LONGEST_LITERAL = 2**20  # Python's parser takes hundreds of bytes for each item


def parse_nested(cell: str) -> list[Any] | dict[Any, Any] | None:
    """Returns the list or object in a cell, as JSON or as pandas writes it to CSV. Other text gives None."""
    for parse in (json.loads, _literal) if cell.startswith(("[", "{", "('", '("')) else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = parse(cell)
            return list(value) if isinstance(value, tuple) else value if isinstance(value, list | dict) else None
    return None


def _literal(cell: str) -> Any:
    if len(cell) > _LONGEST_LITERAL:
        return None
    return ast.literal_eval(_TOKEN.sub(_as_python, cell))


def _as_python(token: re.Match[str]) -> str:
    if token["gap"]:  # NumPy writes ['a' 'b'], which Python would read as ['ab']
        return f"{token['string']}, "
    return {"np.str_": "", "nan": "None"}.get(token[0], token[0])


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
    nested = parse_nested(cell)
    value: Any = [cell] if nested is None else nested
    for step in steps:
        if isinstance(value, list):
            value = {str(place): each for place, each in enumerate(value)}
        value = value.get(step) if isinstance(value, dict) else None
    return value
