"""Which column holds which field."""

import re
from collections.abc import Mapping, Sequence

from ..errors import InputError, some_of, suggest

Fields = Mapping[str, Sequence[str]]
"""Each field's usual headers, the most telling first."""


class MissingColumnError(InputError):
    """A table is readable, but lacks a column that is needed."""


def normalize_header(header: str) -> str:
    return re.sub(r"[\W_]+", "", header).casefold()


def match_columns(headers: Sequence[str], fields: Fields, chosen: Mapping[str, str], file: str) -> dict[str, str]:
    """Returns each field's header: the user's choice, else the first usual one. An empty choice means none."""
    columns = {}
    for field, wanted in chosen.items():
        if field not in fields:
            raise InputError(f"--column names the unknown field {field!r}. {suggest(field, fields)}")
        if wanted:
            header = wanted if wanted in headers else _find(wanted, headers, field, file)
            if header is None:
                raise MissingColumnError(f"{file} has no column {wanted!r}. {suggest(wanted, headers)}")
            columns[field] = header
    for field, usual in fields.items():
        if field not in chosen:
            free = [header for header in headers if header not in columns.values()]
            header = next(filter(None, (_find(name, free, field, file) for name in usual)), None)
            if header:
                columns[field] = header
    return columns


def _find(name: str, headers: Sequence[str], field: str, file: str) -> str | None:
    matches = [header for header in headers if normalize_header(header) == normalize_header(name)]
    if len(matches) > 1:
        raise InputError(f"{file} has several columns that could hold {field}: {some_of(matches)}. Rename all but one.")
    return matches[0] if matches else None
