"""People's verdicts as they are kept, apart from the machine's."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from ..storage.errors import InputError, quoted, some_of
from ..storage.parquet import parquet_bytes, read_parquet
from ..storage.workspace import Workspace
from .corrections import Corrections, Decision, plain_name
from .verdict_tables import CORRECTIONS_KEY
from .verdicts import WORKSPACE, Entry, Verdict

_SCHEMA = pa.schema(
    dict.fromkeys(["meme_id", "file", "image_id", "verdict"], pa.string())
    | {"given": pa.float64(), "listed": pa.string(), "listed_at": pa.float64()}
)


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
    listed: str | None = None
    listed_at: float | None = None
    """The verdict that a list without dates last had, and when it first had it. Saving it again decides nothing."""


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
    for subject, entry in _latest_of_each_subject(given).items():
        correction = None if given[entry].verdict == automatic.get(entry) else given[entry].verdict
        kept[subject] = _after(kept.get(subject, _Said(None, 0)), given[entry], correction)
        if kept[subject].verdict != correction:
            outdated.append(entry.name)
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


def _latest_of_each_subject(given: Corrections) -> dict[_Subject, Entry]:
    """An image that is in two data sets is one subject, and may have a row in each."""
    latest: dict[_Subject, Entry] = {}
    for entry in sorted(given, key=lambda entry: given[entry].time, reverse=True):
        counts = given[latest.setdefault(_Subject.of(entry), entry)]
        if counts.time == given[entry].time and counts.verdict != given[entry].verdict:
            raise InputError(f"{quoted(entry.name)} is the same image in several data sets. Give it one verdict.")
    return latest


def _after(said: _Said, decision: Decision, correction: str | None) -> _Said:
    """Returns what is on record once the decision has been heard. It counts unless a later one does."""
    time = decision.time
    if decision.is_undated:
        if said.listed == decision.verdict and said.listed_at is not None:
            time = said.listed_at
        said = said._replace(listed=decision.verdict, listed_at=time)
    return said._replace(verdict=correction, given=time) if time >= said.given else said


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
        rows = read_parquet(place, CORRECTIONS_KEY).to_pylist()
        return {_Subject(row.pop("meme_id"), row.pop("file"), row.pop("image_id")): _Said(**row) for row in rows}
    return {}
