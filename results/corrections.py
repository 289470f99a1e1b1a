"""Reads a person's corrections to verdicts."""

import re
import time
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from ..analysis.memetics.verdicts import VERDICTS
from ..storage.errors import InputError, quoted, some_of, suggest
from ..storage.files import find_file, modified_at
from ..storage.tables import Table, open_table
from .verdicts import Entry

AS_WRITTEN = "as_written"
"""The column of our own tables that repeats `verdict`, so that an edit to that can be told."""
_FIELDS = {
    "file": ("file", "meme_id", "image", "filename", "path"),
    "verdict": ("correction", "verdict", "label"),
    **{name: (name,) for name in ("dataset", AS_WRITTEN, "corrected_from", "decided_at")},
}


class Decision(NamedTuple):
    verdict: str
    time: float
    """When the person made it, in seconds since 1970. Of two on one image, the later counts."""
    is_undated: bool = False
    """Whether that is only when a list of corrections was last saved. The row itself may be much older."""


Corrections = dict[Entry, Decision]
DatasetOf = Callable[[Entry], str] | None


def given_verdicts(
    output: str | None, file: str | None, entries: Sequence[Entry], dataset_of: DatasetOf = None
) -> Corrections:
    """Returns the verdicts in a `file` of corrections, and the edits to the `output` that this run will replace."""
    edits = _edits_in(output, entries, dataset_of)
    listed = _listed_in(file, entries, dataset_of)
    for entry, edit in edits.items():
        if listed.get(entry, edit).verdict != edit.verdict:
            raise InputError(
                f"{quoted(entry.name)} was edited to {edit.verdict} in {output}, and is {listed[entry].verdict} in "
                f"{file}. Make them agree, or leave out --corrections: what it gave before is kept."
            )
    return listed | edits


def _listed_in(url: str | None, entries: Sequence[Entry], dataset_of: DatasetOf) -> Corrections:
    """Returns the verdicts in a user's table. A row that cannot be placed is an error, since a person made each one."""
    if url is None:
        return {}
    table = open_table(url, _FIELDS)
    if not {"file", "verdict"} <= table.columns.keys():
        raise InputError(f"{url} needs the columns file and verdict, and has {some_of(table.headers, 12)}.")
    return _placed(table, modified_at(url), entries, dataset_of, only_edits=False)


def _edits_in(url: str | None, entries: Sequence[Entry], dataset_of: DatasetOf) -> Corrections:
    file = find_file(url) if url else None
    if not (url and file and file.size):
        return {}
    table = open_table(url, _FIELDS)
    is_ours = {"file", "verdict", "corrected_from"} <= table.columns.keys()
    return _placed(table, modified_at(url), entries, dataset_of, only_edits=True) if is_ours else {}


def _is_persons(cells: Mapping[str, str], *, only_edits: bool) -> bool:
    """Tells whether a row's verdict is a person's. In a copy of our own table, most are still the machine's."""
    was_corrected = bool(cells.get("corrected_from"))
    if AS_WRITTEN not in cells:  # so nothing shows which verdicts were edited
        return was_corrected or not only_edits
    return cells["verdict"] != cells[AS_WRITTEN] or (was_corrected and not only_edits)


def _placed(
    table: Table, saved: float, entries: Sequence[Entry], dataset_of: DatasetOf, *, only_edits: bool
) -> Corrections:
    by_name: dict[str, list[Entry]] = {}
    for entry in entries:
        by_name.setdefault(plain_name(entry.name), []).append(entry)
    spellings = {verdict.casefold(): verdict for verdict in VERDICTS}
    corrections: Corrections = {}
    for row in table.rows:
        cells = table.cells(row)
        where = f"{table.file}, line {row.line}"
        name = cells["file"]
        typed = cells["verdict"]
        if row.problem:
            raise InputError(f"{where}: {row.problem}.")
        if not typed or not _is_persons(cells, only_edits=only_edits):
            continue
        verdict = spellings.get(typed.casefold())
        if verdict is None:
            raise InputError(f"{where}: {quoted(typed)} is no verdict. {suggest(typed, VERDICTS)}")
        meant = by_name.get(plain_name(name), [])
        if dataset_of and cells.get("dataset"):
            meant = [entry for entry in meant if dataset_of(entry) == cells["dataset"]]
        if len(meant) != 1:
            advice = "Add a dataset column." if meant else "Give files as the verdicts' table does."
            advice = (
                "This run would replace your edit, so move that file or give another --out." if only_edits else advice
            )
            raise InputError(f"{where}: {len(meant) or 'no'} images are named {quoted(name)}. {advice}")
        if cells.get("decided_at"):
            # A clock that runs ahead must not outrank later decisions.
            decision = Decision(verdict, min(_time_in(cells["decided_at"], where), time.time()))
        elif cells.get(AS_WRITTEN) == typed:  # our own table, repeating what was decided before
            decision = Decision(verdict, 0)
        else:
            decision = Decision(verdict, min(saved, time.time()), is_undated=not only_edits)
        if corrections.setdefault(meant[0], decision).verdict != verdict:
            raise InputError(f"{where}: an earlier line gives {quoted(name)} another verdict. Remove one.")
    return corrections


def _time_in(text: str, where: str) -> float:
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise InputError(f"{where}: decided_at is {quoted(text)}, which is no ISO time. Empty that cell.") from None


def plain_name(name: str) -> str:
    """Returns a file's name in a form that neither Windows, macOS nor a spreadsheet changes."""
    name = name.encode(errors="backslashreplace").decode()  # as our tables write a name that is not Unicode
    return re.sub(r"^\./|(?<=\d)\.0$", "", unicodedata.normalize("NFKC", name).replace("\\", "/"))
