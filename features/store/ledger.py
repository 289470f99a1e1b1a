"""Which id owns which row, and what became of it.

A reservation is a Parquet file that gives whole shards to some inputs. While it is open it holds those inputs, and
each shard's mark tells how far the work is. Once it is closed it holds the outcomes in their place. A row is never
given out twice, so it means the same to every task and every reader.
"""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...corpus.memes import Versions
from ...storage.errors import DamagedError
from ...storage.manifest import Manifest
from ...storage.parquet import column_names, read_parquet, row_group_sizes
from ...storage.workspace import Workspace
from .layout import ROW, Axis, Embedding
from .shards import Shard, ShardSeal, read_mark_of

ABSENT, FAILED, PENDING, DONE = range(4)
"""The states of a row. Of several rows for one input, the one with the highest counts."""

ROWS = pa.schema(
    {
        "id": pa.string(),
        "row": pa.int64(),
        "input_hash": pa.int64(),
        "picture": pa.string(),  # the id of the meme's row among the templates, if the embedding has those
        "state": pa.int8(),
        "truncated": pa.bool_(),
        "reason": pa.string(),
        "precision": pa.string(),
    }
)
RESERVATION_ROWS = 2**17


@dataclass(frozen=True)
class Reservation:
    key: str
    dimension: str
    spans: list[tuple[int, int]]
    """Its shards' numbers, as ranges."""
    rows: int
    added: Versions = (0, 0)
    """Its memes came into the corpus between these versions, so a search for any others can pass it over."""
    is_open: bool = True

    @property
    def shards(self) -> list[int]:
        return [shard for span in self.spans for shard in range(*span)]

    def may_hold(self, added: Versions) -> bool:
        return self.added[0] <= added[1] and added[0] <= self.added[1]


@dataclass(frozen=True)
class Tally:
    """Counts of memes."""

    done: int = 0
    truncated: int = 0
    unfinished: int = 0
    lacking: int = 0
    """Those without the image or the caption that the encoder needs."""
    reasons: dict[str, int] = field(default_factory=dict)

    def __add__(self, other: "Tally") -> "Tally":
        counts = {name: count + getattr(other, name) for name, count in vars(self).items() if name != "reasons"}
        reasons = {why: self.reasons.get(why, 0) + other.reasons.get(why, 0) for why in self.reasons | other.reasons}
        return Tally(**counts, reasons=reasons)


@dataclass(frozen=True)
class Settled:
    """The files of memes for which nothing is left to do, so that the next run need not read them."""

    context: str = ""
    """A digest of what else decides which of their memes count."""
    meme_files: list[str] = field(default_factory=list)
    tally: Tally = Tally()


@dataclass(frozen=True)
class Book:
    """What the ledger's manifest holds."""

    reservations: list[Reservation]
    extents: dict[str, int]
    """By dimension: how many rows have ever been given out, counting the unused ones between them."""
    settled: Settled = Settled()
    moves: int = 0
    """How often template rows have been moved or withdrawn."""

    @property
    def files(self) -> list[str]:
        return [each.key for each in self.reservations]

    def next_shard(self, axis: Axis) -> int:
        return -(-self.extents[axis.dimension] // axis.shard_rows)

    def replacing(self, old: Iterable[Reservation], new: Iterable[Reservation]) -> "Book":
        gone = {each.key for each in old}
        kept = [*(each for each in self.reservations if each.key not in gone), *new]
        return replace(self, reservations=sorted(kept, key=lambda each: each.spans[:1]))


@dataclass(frozen=True)
class Outcomes:
    """What has become of some inputs, in their order."""

    row: NDArray[np.int64]
    state: NDArray[np.int8]
    truncated: NDArray[np.bool_]
    reason: NDArray[np.object_]
    pending: list[Shard]


class Ledger:
    """One embedding's reservations, as they stood when it was read."""

    def __init__(self, workspace: Workspace, embedding: Embedding) -> None:
        self.workspace = workspace
        self.embedding = embedding
        folders = [axis.reservations for axis in embedding.axes]
        from_files = partial(_from_files, workspace, embedding)
        self.manifest = Manifest(workspace, f"{embedding.ledger}/manifest", folders, Book, from_files)

    @property
    def book(self) -> Book:
        return self.manifest.content

    def reservations(self, axis: Axis) -> list[Reservation]:
        return [each for each in self.book.reservations if each.dimension == axis.dimension]

    def read(self, reservations: Sequence[Reservation], columns: Sequence[str] = ROWS.names) -> pa.Table:
        """Returns the rows of some reservations of one axis."""
        tables = self.workspace.concurrently(partial(self._read, columns), reservations)
        return pa.concat_tables([ROWS.empty_table().select(columns), *tables])

    def outcomes(self, axis: Axis, inputs: pa.Table, added: Versions) -> Outcomes:
        """Looks up distinct inputs by `id` and any `input_hash`. They are those of memes that were `added` then."""
        size = len(inputs)
        found = Outcomes(np.full(size, -1), np.zeros(size, np.int8), np.zeros(size, bool), np.empty(size, object), [])
        ids = inputs["id"].cast(pa.string()).combine_chunks()
        pending = []
        near = [each for each in self.reservations(axis) if each.may_hold(added)]
        # A template may have come with any memes, but most often with these.
        far = [each for each in self.reservations(axis) if axis.dimension != ROW and not each.may_hold(added)]
        for reservation in [*near, *far]:
            if (found.state == DONE).all():
                break
            rows = self.read([reservation])
            pending += self._pending(axis, reservation, rows)
            _take_in(found, inputs, rows, ids)
        waited_for = set(np.unique(found.row[found.state == PENDING] // axis.shard_rows).tolist())
        return replace(found, pending=[shard for shard in pending if shard.number in waited_for])

    def _pending(self, axis: Axis, reservation: Reservation, rows: pa.Table) -> list[Shard]:
        waiting = rows["row"].to_numpy()[rows["state"].to_numpy() == PENDING]
        numbers, sizes = (each.tolist() for each in np.unique(waiting // axis.shard_rows, return_counts=True))
        return [shard_in(reservation, axis, number, size) for number, size in zip(numbers, sizes, strict=True)]

    def _read(self, columns: Sequence[str], reservation: Reservation) -> pa.Table:
        if not reservation.is_open:
            return read_parquet(self.workspace, reservation.key, columns)
        axis = self.embedding.axis(reservation.dimension)
        rows = read_parquet(self.workspace, reservation.key, ["id", "input_hash", "picture"])
        sizes = row_group_sizes(self.workspace, reservation.key)
        if len(sizes) != len(reservation.shards):
            raise DamagedError.at(self.workspace.url_of(reservation.key))
        outcomes = _marked_outcomes(self.workspace, axis, reservation, rows["input_hash"].to_numpy(), sizes)
        whole = {"id": rows["id"], "input_hash": rows["input_hash"], "picture": rows["picture"], **outcomes}
        return pa.table(whole).select(ROWS.names).cast(ROWS).select(columns)


def shard_in(reservation: Reservation, axis: Axis, number: int, size: int) -> Shard:
    return Shard(axis, number, reservation.key, number - reservation.spans[0][0], size)


def spans_of(axis: Axis, rows: NDArray[np.int64]) -> list[tuple[int, int]]:
    shards = np.unique(rows // axis.shard_rows)
    runs = np.split(shards, np.flatnonzero(np.diff(shards) > 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def _take_in(found: Outcomes, inputs: pa.Table, rows: pa.Table, ids: pa.Array) -> None:
    """Notes each of these rows that is for one of the inputs, unless a better one has been found."""
    places = np.asarray(pc.index_in(rows["id"], ids).fill_null(-1))
    is_match = places >= 0
    if "input_hash" in inputs.column_names:
        is_match &= inputs["input_hash"].to_numpy()[places] == rows["input_hash"].to_numpy()
    for state in (FAILED, PENDING, DONE):
        chosen = is_match & (rows["state"].to_numpy() == state) & (found.state[places] <= state)
        for name, values in vars(found).items():
            if name != "pending":
                values[places[chosen]] = rows[name].filter(chosen).to_numpy()


def _marked_outcomes(
    workspace: Workspace, axis: Axis, reservation: Reservation, hashes: NDArray[np.int64], sizes: list[int]
) -> dict[str, Any]:
    """Returns the columns of an open reservation that follow from its place and its shards' marks."""
    starts = np.cumsum([0, *sizes])
    seals = [
        ShardSeal.of(axis, number, hashes[start:stop])
        for number, start, stop in zip(reservation.shards, starts[:-1], starts[1:], strict=True)
    ]
    # An axis without vectors is complete as soon as its rows are reserved.
    state = np.full(len(hashes), PENDING if axis.view else DONE, np.int8)
    truncated = np.zeros(len(hashes), bool)
    reason = np.empty(len(hashes), object)
    precision: list[str | None] = [None] * len(sizes)
    marks = workspace.concurrently(partial(read_mark_of, workspace), seals) if axis.view else []
    for place, mark in enumerate(marks):
        if mark:
            precision[place] = mark.precision
            state[starts[place] : starts[place + 1]] = DONE
            failed = starts[place] + np.array(list(mark.failed), int)
            state[failed] = FAILED
            reason[failed] = list(mark.failed.values())
            truncated[starts[place] + np.array(mark.truncated, int)] = True
    place_of_row = np.repeat(np.arange(len(sizes)), sizes)
    offset_in_shard = np.arange(len(hashes)) - starts[place_of_row]
    return {
        "row": np.array(reservation.shards)[place_of_row] * axis.shard_rows + offset_in_shard,
        "state": state,
        "truncated": truncated,
        "reason": pa.array(reason, pa.string()),
        "precision": pa.array(precision, pa.string()).take(place_of_row),
    }


def _from_files(workspace: Workspace, embedding: Embedding, versions: dict[str, int]) -> Book:
    """Returns the listing of a ledger that is new, or has lost its manifest."""
    reservations = []
    extents = {}
    for axis in embedding.axes:
        own = [key for key in sorted(versions) if key.startswith(axis.reservations)]
        described = workspace.concurrently(partial(_describe, workspace, axis), own)
        reservations += [reservation for reservation, _ in described]
        # A shard or a mark may have outlived its reservation, and its rows must not be given out again.
        taken = [shard * axis.shard_rows + 1 for shard in axis.stored_shards(workspace).values()]
        extents[axis.dimension] = max([0, *taken, *(extent for _, extent in described)])
    return Book(reservations, extents)


def _describe(workspace: Workspace, axis: Axis, key: str) -> tuple[Reservation, int]:
    """Returns a file's reservation and the end of its rows. A damaged one has no shards, and raises when it is read."""
    try:
        names = column_names(workspace, key)
        rows = read_parquet(workspace, key, ["row"])["row"].to_numpy() if "row" in names else np.empty(0, np.int64)
    except DamagedError:
        names = []
        rows = np.empty(0, np.int64)
    added = (0, sys.maxsize)
    reservation = Reservation(key, axis.dimension, spans_of(axis, rows), len(rows), added, "state" not in names)
    return reservation, int(rows.max(initial=-1)) + 1
