"""People's verdicts as they are kept, apart from the machine's."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from ..storage.errors import InputError, quoted, some_of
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
) -> tuple[list[Verdict], list[str]]:
    """Keeps the `given` verdicts in each of these places, and returns the machine's with people's laid over them.

    The latest decision counts, and a note names those that came too late. To give the machine's own verdict is to
    take a correction back.
    """
    machines = list(machines)
    stored = [_read(place) for place in places]
    kept = dict(sorted((each for some in stored for each in some.items()), key=lambda each: each[1].given))

    automatic = {each.entry: each.verdict for each in machines}
    outdated = []
    for subject, (name, said) in _latest_by_subject(given, automatic, kept).items():
        earlier = kept.get(subject)
        if earlier is None or said.given > earlier.given:
            kept[subject] = said
        elif said.given < earlier.given and said.verdict != earlier.verdict:
            outdated.append(name)
    for place, before in zip(places, stored, strict=True):
        if kept != before:
            rows = [subject._asdict() | said._asdict() for subject, said in kept.items()]
            place.write(CORRECTIONS_KEY, parquet_bytes(pa.Table.from_pylist(rows, _SCHEMA)))

    by_image = {
        subject.image_id: said for subject, said in sorted(kept.items(), key=lambda each: each[1].given) if subject.file
    }

    def persons(entry: Entry) -> _Said | None:
        is_imported_image = entry.source == WORKSPACE and entry.template is None
        return kept.get(_Subject.of(entry)) or (by_image.get(entry.image_id) if is_imported_image else None)

    notes = []
    if outdated:
        notes.append(
            f"{len(outdated):,} corrections were passed over, because someone has decided again since they were made: "
            f"{some_of(outdated)}. To go back to one, choose it on the page again, or edit it in the verdicts' table."
        )
    return [_corrected(each, persons(each.entry)) for each in machines], notes


def _latest_by_subject(
    given: Corrections, automatic: Mapping[Entry, str | None], kept: Mapping[_Subject, _Said]
) -> dict[_Subject, tuple[str, _Said]]:
    """Returns a name and a decision for each subject. An image that is in two data sets may have a row in each."""
    rows: dict[_Subject, list[tuple[str, _Said]]] = {}
    for entry, decision in given.items():
        correction = None if decision.verdict == automatic.get(entry) else decision.verdict
        rows.setdefault(_Subject.of(entry), []).append((entry.name, _Said(correction, decision.time)))

    latest = {}
    for subject, own in rows.items():
        last = max(said.given for _, said in own)
        own = [(name, said) for name, said in own if said.given == last]
        present = kept[subject].verdict if subject in kept else None
        changes = {said.verdict: (name, said) for name, said in own if said.verdict != present}
        if len(changes) > 1:
            raise InputError(f"{quoted(own[0][0])} is one image in several data sets. Give it the same verdict in all.")
        latest[subject] = next(iter(changes.values()), own[0])
    return latest


def _corrected(machines: Verdict, persons: _Said | None) -> Verdict:
    if persons is None:
        return machines
    if persons.verdict in (None, machines.verdict):
        return replace(machines, decided_at=persons.given)
    return replace(
        machines, verdict=persons.verdict, automatic=machines.verdict, confidence=None, decided_at=persons.given
    )


def _read(place: Workspace) -> dict[_Subject, _Said]:
    with suppress(FileNotFoundError):
        rows = zip(*read_parquet(place, CORRECTIONS_KEY).to_pydict().values(), strict=True)
        return {_Subject(*row[:3]): _Said(*row[3:]) for row in rows}
    return {}
