"""Rewrites reservations: closes the finished ones, withdraws shards, and moves vectors out of wasteful shards.

A vector is moved by copying it to a new row. So a reader with an older ledger finds the right vector, or none.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.memes import Corpus, runs_of, spanning
from ...corpus.schema import with_columns
from ...storage.manifest import Draft
from ...storage.parquet import parquet_bytes
from . import ledger as ledgers
from .layout import ROW, Axis
from .ledger import DONE, FAILED, PENDING, ROWS, Book, Ledger, Reservation, Settled, spans_of
from .reading import read_rows, seals_of
from .shards import ShardSeal, encode_shard
from .usable_rows import against_corpus

Replacement = tuple[list[Reservation], list[Reservation]]
"""Some reservations, and those that take their place."""


def close(ledger: Ledger, draft: Draft, reservations: Sequence[Reservation]) -> Replacement:
    """Closes those of the reservations whose shards are all finished."""
    old = []
    new = []
    for each in reservations:
        rows = ledger.read([each])
        if PENDING not in rows["state"].to_numpy():
            old.append(each)
            new += _write(ledger, draft, [each], rows)
    return old, new


def failing(ledger: Ledger, draft: Draft, reservation: Reservation, shards: Collection[int]) -> Replacement:
    """Closes a reservation with these shards' rows, and any unfinished ones, as failed. The next run redoes those."""
    rows = ledger.read([reservation])
    numbers = rows["row"].to_numpy() // ledger.embedding.axis(reservation.dimension).shard_rows
    fails = (rows["state"].to_numpy() == PENDING) | np.isin(numbers, list(shards))
    outcome = {"state": FAILED, "reason": "a repair withdrew its shard"}
    rows = with_columns(rows, {name: pc.if_else(fails, value, rows[name]) for name, value in outcome.items()})
    return [reservation], _write(ledger, draft, [reservation], rows)


def with_replaced(book: Book, replacements: Sequence[Replacement], *, loses_rows: bool) -> Book:
    """Returns the listing after these replacements. If rows were lost or moved, what rested on them is withdrawn."""
    old = [each for replaced, _ in replacements for each in replaced]
    new = [each for _, replacing in replacements for each in replacing]
    book = book.replacing(old, new)
    if not (loses_rows and old):
        return book
    return replace(book, settled=Settled(), moves=book.moves + any(each.dimension != ROW for each in old))


@dataclass(frozen=True)
class Merge:
    """Neighbouring reservations that become one."""

    reservations: list[Reservation]
    emptied: list[int]
    """The shards that go."""
    rows: int
    """How many of their vectors are still in use, and move."""
    first_shard: int = 0
    """Where they move to."""


@dataclass(frozen=True)
class Merger:
    """Compacts one axis. It can be sent to workers."""

    ledger: Ledger
    corpus: Corpus
    axis: Axis
    erased_images: pa.Array

    def neighbours(self) -> list[list[Reservation]]:
        own = self.ledger.reservations(self.axis)
        return runs_of(own, [each.rows for each in own], ledgers.RESERVATION_ROWS)

    def plan(self, neighbours: Sequence[list[Reservation]]) -> list[Merge]:
        """Returns a merge for each run of reservations that has an outdated vector, an input or wasted room."""
        merges = []
        for reservations in neighbours:
            rows, is_used = self._rows(reservations)
            numbers, shard = np.unique(rows["row"].to_numpy() // self.axis.shard_rows, return_inverse=True)
            used = np.bincount(shard, is_used)
            must_go = np.bincount(shard, ~is_used & (rows["state"].to_numpy() != FAILED)) > 0
            may_go = must_go | (used < self.axis.shard_rows / 2)
            goes = may_go if -(-used[may_go].sum() // self.axis.shard_rows) < may_go.sum() else must_go
            if goes.any() or len(reservations) > 1 or reservations[0].is_open:
                merges.append(Merge(reservations, numbers[goes].tolist(), int(used[goes].sum())))
        return merges

    def with_new_rows(self, merges: Sequence[Merge]) -> tuple[Book, list[Merge]]:
        """Returns the listing with rows set aside for the vectors that move, and the merges with their first shards."""
        book = self.ledger.book
        placed = []
        for merge in merges:
            first_shard = book.next_shard(self.axis)
            placed.append(replace(merge, first_shard=first_shard))
            if merge.rows:
                extent = first_shard * self.axis.shard_rows + merge.rows
                book = replace(book, extents=book.extents | {self.axis.dimension: extent})
        return book, placed

    def apply(self, draft: Draft, merges: Sequence[Merge]) -> list[Replacement]:
        return [(each.reservations, _write(self.ledger, draft, each.reservations, self._move(each))) for each in merges]

    def _move(self, merge: Merge) -> pa.Table:
        """Writes the new shards, and returns the rows that stay with those that have moved."""
        workspace = self.ledger.workspace
        axis = self.axis
        rows, is_used = self._rows(merge.reservations)
        goes = np.isin(rows["row"].to_numpy() // axis.shard_rows, merge.emptied)
        # A task may have finished a shard since the plan was made, which has no room for its rows.
        moving = rows.filter(goes & is_used)[: merge.rows]
        tables = [rows.filter(~goes)]
        seals = seals_of(axis, rows)
        for number, start in enumerate(range(0, len(moving), axis.shard_rows), merge.first_shard):
            own = moving.slice(start, axis.shard_rows)
            if axis.view:
                vectors = read_rows(workspace, axis, seals, own["row"].to_numpy())
                is_found = ~np.isnan(vectors[:, 0])
                own = own.filter(is_found)
                vectors = vectors[is_found]
                seal = ShardSeal.of(axis, number, own["input_hash"].to_numpy())
                workspace.write(seal.key, encode_shard(seal, vectors))
            tables.append(with_columns(own, {"row": number * axis.shard_rows + np.arange(len(own))}))
        return pa.concat_tables(tables)

    def _rows(self, reservations: list[Reservation]) -> tuple[pa.Table, np.ndarray]:
        """Returns the reservations' rows, and which of them hold a vector that is in use."""
        rows = self.ledger.read(reservations)
        if self.axis.dimension == ROW:
            is_current, rows = against_corpus(self.corpus, self.axis, rows)
        else:
            is_current = ~np.asarray(pc.is_in(rows["id"], self.erased_images))
        return rows, is_current & (rows["state"].to_numpy() == DONE)


def sweep(ledger: Ledger) -> None:
    """Deletes the reservations, shards and marks that the newest ledger has no use for."""
    ledger.manifest.sweep()
    for axis in ledger.embedding.axes:
        own = ledger.reservations(axis)
        needed = {axis.shard_key(shard) for each in own for shard in each.shards}
        needed |= {axis.mark_key(shard) for each in own if each.is_open for shard in each.shards}
        stored = axis.stored_shards(ledger.workspace)
        unused = [key for key, shard in stored.items() if key not in needed and shard < ledger.book.next_shard(axis)]
        ledger.workspace.concurrently(ledger.workspace.delete, unused)


def _write(ledger: Ledger, draft: Draft, old: Sequence[Reservation], rows: pa.Table) -> list[Reservation]:
    """Stores the rows as one closed reservation in place of the old ones, or as none if there are no rows."""
    if not len(rows):
        return []
    axis = ledger.embedding.axis(old[0].dimension)
    key = draft.write(axis.reservations, parquet_bytes(rows.cast(ROWS)))
    spans = spans_of(axis, rows["row"].to_numpy())
    added = spanning(each.added for each in old)
    return [Reservation(key, axis.dimension, spans, len(rows), added, is_open=False)]
