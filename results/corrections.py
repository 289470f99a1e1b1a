"""People's verdicts: read from their tables, and kept apart from the machine's."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from ..analysis.memetics.protocol import VERDICTS
from ..storage.errors import InputError, quoted, some_of, suggest
from ..storage.files import find_file
from ..storage.parquet import parquet_bytes, read_parquet
from ..storage.tables.reader import Table, open_table
from ..storage.workspace import Workspace
from .verdicts import WORKSPACE, Entry, Verdict

FOLDER = "corrections"
_KEY = f"{FOLDER}/verdicts.parquet"
_SCHEMA = pa.schema(dict.fromkeys(["meme_id", "file", "image_id", "verdict"], pa.string()))
_FIELDS = {
    "file": ("file", "meme_id", "image", "filename", "path"),
    "verdict": ("correction", "verdict", "label"),
    **{name: (name,) for name in ("dataset", "machine_verdict", "corrected_from")},
}

Corrections = dict[Entry, str]
DatasetOf = Callable[[Entry], str] | None


class _Subject(NamedTuple):
    """What a person judged: a meme of the workspace, or a file with this content."""

    meme_id: str | None = None
    file: str | None = None
    image_id: str | None = None

    @classmethod
    def of(cls, entry: Entry) -> "_Subject":
        return cls(entry.name) if entry.source == WORKSPACE else cls(None, _plain_name(entry.name), entry.image_id)


def read_corrections(url: str | None, entries: Sequence[Entry], dataset_of: DatasetOf = None) -> Corrections:
    """Returns the verdicts in a user's table. A row that cannot be placed is an error, since a person made each one."""
    if url is None:
        return {}
    table = open_table(url, _FIELDS)
    if not {"file", "verdict"} <= table.columns.keys():
        raise InputError(f"{url} needs the columns file and verdict, and has {some_of(table.headers, 12)}.")
    return _placed(table, entries, dataset_of, is_ours=False)


def corrections_in_output(url: str | None, entries: Sequence[Entry], dataset_of: DatasetOf = None) -> Corrections:
    """Returns people's verdicts in the table that an earlier run wrote, and that this one is about to replace."""
    if not (url and (file := find_file(url)) and file.size):
        return {}
    table = open_table(url, _FIELDS)
    is_ours = {"file", "verdict", "corrected_from"} <= table.columns.keys()
    return _placed(table, entries, dataset_of, is_ours=True) if is_ours else {}


def _placed(table: Table, entries: Sequence[Entry], dataset_of: DatasetOf, *, is_ours: bool) -> Corrections:
    by_name: dict[str, list[Entry]] = {}
    for entry in entries:
        by_name.setdefault(_plain_name(entry.name), []).append(entry)
    spellings = {verdict.casefold(): verdict for verdict in VERDICTS}
    corrections: Corrections = {}
    for row in table.rows:
        cells = {field: row.cells.get(header, "") for field, header in table.columns.items()}
        where, name, typed = f"{table.file}, line {row.line}", cells["file"], cells["verdict"]
        if row.problem:
            raise InputError(f"{where}: {row.problem}.")
        was_corrected = bool(cells.get("corrected_from"))
        if not typed or (not was_corrected and typed == cells.get("machine_verdict", typed if is_ours else None)):
            continue
        if (verdict := spellings.get(typed.casefold())) is None:
            raise InputError(f"{where}: {quoted(typed)} is no verdict. {suggest(typed, VERDICTS)}")
        meant = by_name.get(_plain_name(name), [])
        if dataset_of and cells.get("dataset"):
            meant = [entry for entry in meant if dataset_of(entry) == cells["dataset"]]
        if is_ours and was_corrected and not meant:  # it is of other images, and the run that wrote it has kept it
            continue
        if len(meant) != 1:
            advice = "Add a dataset column." if meant else "Give files as the verdicts' table does."
            advice = "This run would replace your edit, so move that file or give another --out." if is_ours else advice
            raise InputError(f"{where}: {len(meant) or 'no'} images are named {quoted(name)}. {advice}")
        if corrections.setdefault(meant[0], verdict) != verdict:
            raise InputError(f"{where}: an earlier line gives {quoted(name)} another verdict. Remove one.")
    return corrections


def _plain_name(name: str) -> str:
    """Returns a file's name in a form that neither Windows, macOS nor a spreadsheet changes."""
    name = name.encode(errors="backslashreplace").decode()  # as our tables write a name that is not Unicode
    return re.sub(r"^\./|(?<=\d)\.0$", "", unicodedata.normalize("NFKC", name).replace("\\", "/"))


def with_peoples_verdicts(
    places: Sequence[Workspace], machines: Iterable[Verdict], given: Corrections
) -> list[Verdict]:
    """Keeps the `given` verdicts in each of these places, and returns the machine's with people's laid over them.

    To give the machine's own verdict is to take a correction back.
    """
    machines, stored = list(machines), [_read(place) for place in places]
    kept = {subject: verdict for some in stored for subject, verdict in some.items()}
    by_image = {subject.image_id: verdict for subject, verdict in kept.items() if subject.file and verdict}

    def persons(entry: Entry) -> str | None:
        is_imported_image = entry.source == WORKSPACE and entry.template is None
        return kept.get(_Subject.of(entry), by_image.get(entry.image_id) if is_imported_image else None)

    automatic = {each.entry: each.verdict for each in machines}
    for entry, verdict in given.items():
        if (correction := None if verdict == automatic.get(entry) else verdict) != persons(entry):
            kept[_Subject.of(entry)] = correction
    for place, before in zip(places, stored, strict=True):
        if kept != before:
            _write(place, kept)
    return [_corrected(each, persons(each.entry)) for each in machines]


def _corrected(machines: Verdict, persons: str | None) -> Verdict:
    if persons in (None, machines.verdict):
        return machines
    return replace(machines, verdict=persons, automatic=machines.verdict, confidence=None)


def _read(place: Workspace) -> dict[_Subject, str | None]:
    with suppress(FileNotFoundError):
        return {_Subject(*row[:3]): row[3] for row in zip(*read_parquet(place, _KEY).to_pydict().values(), strict=True)}
    return {}


def _write(place: Workspace, verdicts: Mapping[_Subject, str | None]) -> None:
    rows = [subject._asdict() | {"verdict": verdict} for subject, verdict in verdicts.items()]
    place.write(_KEY, parquet_bytes(pa.Table.from_pylist(rows, _SCHEMA)))
