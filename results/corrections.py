"""A person's corrections to verdicts."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ..analysis.memetics.protocol import VERDICTS
from ..storage.errors import InputError, quoted, some_of, suggest
from ..storage.tables.reader import open_table
from .verdicts import Entry, Verdict

_CORRECTION_FIELDS = {
    "file": ("file", "meme_id", "image", "filename", "path"),
    "verdict": ("correction", "verdict", "label"),
    "dataset": ("dataset",),
}


def read_corrections(
    url: str | None, entries: Sequence[Entry], dataset_of: Callable[[Entry], str] | None = None
) -> dict[Entry, str]:
    """Returns the verdicts in a user's table. A row that cannot be placed is an error, since a person made each one."""
    if url is None:
        return {}
    table = open_table(url, _CORRECTION_FIELDS)
    if not {"file", "verdict"} <= table.columns.keys():
        raise InputError(f"{url} needs the columns file and verdict, and has {some_of(table.headers, 12)}.")
    by_name: dict[str, list[Entry]] = {}
    for entry in entries:
        by_name.setdefault(_plain_name(entry.name), []).append(entry)
    spellings = {verdict.casefold(): verdict for verdict in VERDICTS}
    corrections: dict[Entry, str] = {}
    for row in table.rows:
        cells = {field: row.cells.get(header, "") for field, header in table.columns.items()}
        where, name = f"{url}, line {row.line}", cells["file"]
        if row.problem:
            raise InputError(f"{where}: {row.problem}.")
        if not cells["verdict"]:
            continue
        if (verdict := spellings.get(cells["verdict"].casefold())) is None:
            raise InputError(
                f"{where}: {quoted(cells['verdict'])} is no verdict. {suggest(cells['verdict'], VERDICTS)}"
            )
        meant = by_name.get(_plain_name(name), [])
        if dataset_of and cells.get("dataset"):
            meant = [entry for entry in meant if dataset_of(entry) == cells["dataset"]]
        if len(meant) != 1:
            advice = "Add a dataset column." if meant else "Give files as the verdicts' table does."
            raise InputError(f"{where}: {len(meant) or 'no'} images are named {quoted(name)}. {advice}")
        if corrections.setdefault(meant[0], verdict) != verdict:
            raise InputError(f"{where}: an earlier line gives {quoted(name)} another verdict. Remove one.")
    return corrections


def _plain_name(name: str) -> str:
    """Returns a file's name in a form that neither Windows, macOS nor a spreadsheet changes."""
    name = name.encode(errors="backslashreplace").decode()  # as our tables write a name that is not Unicode
    return re.sub(r"^\./|(?<=\d)\.0$", "", unicodedata.normalize("NFKC", name).replace("\\", "/"))


def corrected(verdicts: Iterable[Verdict], corrections: dict[Entry, str]) -> list[Verdict]:
    return [
        each
        if corrections.get(each.entry, each.verdict) == each.verdict
        else replace(each, verdict=corrections[each.entry], automatic=each.verdict, confidence=None)
        for each in verdicts
    ]
