"""People's verdicts as they are kept, apart from the machine's."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from ..storage.parquet import parquet_bytes, read_parquet
from ..storage.workspace import Workspace
from .corrections import Corrections, plain_name
from .verdict_tables import CORRECTIONS_KEY
from .verdicts import WORKSPACE, Entry, Verdict

_SCHEMA = pa.schema(dict.fromkeys(["meme_id", "file", "image_id", "verdict"], pa.string()) | {"given": pa.float64()})


class _Subject(NamedTuple):
    """What a person judged: a meme of the workspace, or a file with this content."""

    meme_id: str | None = None
    file: str | None = None
    image_id: str | None = None

    @classmethod
    def of(cls, entry: Entry) -> "_Subject":
        return cls(entry.name) if entry.source == WORKSPACE else cls(None, plain_name(entry.name), entry.image_id)


class _Said(NamedTuple):
    verdict: str | None
    """None if a correction was taken back."""
    given: float


def with_peoples_verdicts(
    places: Sequence[Workspace], machines: Iterable[Verdict], given: Corrections
) -> list[Verdict]:
    """Keeps the `given` verdicts in each of these places, and returns the machine's with people's laid over them.

    The latest counts. To give the machine's own verdict is to take a correction back.
    """
    machines = list(machines)
    stored = [_read(place) for place in places]
    kept = dict(sorted((each for some in stored for each in some.items()), key=lambda each: each[1].given))
    by_image = {subject.image_id: said for subject, said in kept.items() if subject.file and said.verdict}

    def persons(entry: Entry) -> str | None:
        is_imported_image = entry.source == WORKSPACE and entry.template is None
        said = kept.get(_Subject.of(entry)) or (by_image.get(entry.image_id) if is_imported_image else None)
        return said.verdict if said else None

    automatic = {each.entry: each.verdict for each in machines}
    for entry, verdict in given.items():
        correction = None if verdict == automatic.get(entry) else verdict
        if correction != persons(entry):
            kept[_Subject.of(entry)] = _Said(correction, time.time())
    for place, before in zip(places, stored, strict=True):
        if kept != before:
            rows = [subject._asdict() | said._asdict() for subject, said in kept.items()]
            place.write(CORRECTIONS_KEY, parquet_bytes(pa.Table.from_pylist(rows, _SCHEMA)))
    return [_corrected(each, persons(each.entry)) for each in machines]


def _corrected(machines: Verdict, persons: str | None) -> Verdict:
    if persons in (None, machines.verdict):
        return machines
    return replace(machines, verdict=persons, automatic=machines.verdict, confidence=None)


def _read(place: Workspace) -> dict[_Subject, _Said]:
    with suppress(FileNotFoundError):
        rows = zip(*read_parquet(place, CORRECTIONS_KEY).to_pydict().values(), strict=True)
        return {_Subject(*row[:3]): _Said(*row[3:]) for row in rows}
    return {}
