"""Works out which of some memes lack a vector, and reserves shards for them. Workers do this, a batch of memes each."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.memes import Versions, runs_of, spanning
from ..corpus.schema import FINISHED, is_finished
from ..storage.manifest import Draft
from ..storage.parquet import parquet_bytes
from .store import ledger as ledgers
from .store.layout import Axis, Embedding
from .store.ledger import DONE, PENDING, Book, Ledger, Outcomes, Reservation, Tally, shard_in
from .store.shards import Shard
from .views import LACKS, VIEWS, meme_inputs, template_inputs

# Every task reads its reservation's footer, which grows with the shards in it.
_SHARDS_PER_RESERVATION = 256
_SHARDS_TO_FINISH_TOGETHER = 8  # for each worker
_SMALL_SHARD = 0.25  # of a full one


@dataclass(frozen=True)
class Drafted:
    """A reservation's file, before it is given its shards' numbers."""

    key: str
    sizes: list[int]
    added: Versions


@dataclass(frozen=True)
class Plan:
    """How far a batch of memes is, and what it needs."""

    added: Versions
    tally: Tally
    failures: pa.Table
    """The `meme_id` and `reason` of each meme without a vector, unless work for it is planned."""
    pending: list[Shard] = field(default_factory=list)
    drafted: list[Drafted] = field(default_factory=list)
    templates: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    """Those that lack a row. Batches share templates, so one place reserves them."""


def unmet_needs(embedding: Embedding, memes: pa.Table) -> pa.ChunkedArray:
    """Returns, for each meme, why it cannot have a vector in this embedding, or null if it can."""
    needs = {column: reason for view in embedding.views for column, reason in VIEWS[view].needs.items()}
    nothing = pa.scalar(None, pa.string())
    reasons = [pc.if_else(pc.is_null(memes[column]), why, nothing) for column, why in needs.items()]
    if any(VIEWS[view].needs_blank for view in embedding.views):
        reasons.append(pc.if_else(is_finished(memes), LACKS[FINISHED], nothing))
    return pc.coalesce(*reasons)


class Survey:
    """What a ledger has for a batch of memes, which came into the corpus in the versions `added`."""

    def __init__(self, ledger: Ledger, memes: pa.Table, added: Versions) -> None:
        self._embedding = ledger.embedding
        self._added = added
        unmet = unmet_needs(ledger.embedding, memes)
        self._lacking = pa.table({"meme_id": memes["meme_id"], "reason": unmet}).drop_null()
        self._inputs = meme_inputs(ledger.embedding.rows.view, memes.filter(pc.is_null(unmet)))
        self._rows = ledger.outcomes(ledger.embedding.rows, self._inputs, added)
        self._pictures = pc.unique(self._inputs["picture"])
        self._templates: Outcomes | None = None
        if ledger.embedding.templates:
            self._templates = ledger.outcomes(ledger.embedding.templates, pa.table({"id": self._pictures}), added)

    def count(self) -> Plan:
        """Returns the outcomes so far. A template's failure is that of its memes."""
        is_done = self._rows.state == DONE
        reasons = self._rows.reason
        if self._templates:
            places = pc.index_in(self._inputs["picture"], self._pictures).to_numpy()
            has_template = self._templates.state[places] == DONE
            is_done = is_done & has_template
            reasons = np.where(has_template, reasons, self._templates.reason[places])
        unfinished = {
            "meme_id": self._inputs["id"].filter(~is_done),
            "reason": pa.array(reasons[~is_done], pa.string()),
        }
        failures = pa.concat_tables([self._lacking, pa.table(unfinished)])
        tally = Tally(
            done=int(is_done.sum()),
            truncated=int(self._rows.truncated[is_done].sum()),
            unfinished=int((~is_done).sum()),
            lacking=len(self._lacking),
            reasons=dict(Counter(failures["reason"].drop_null().to_pylist())),
        )
        return Plan(self._added, tally, failures)

    def plan(self, draft: Draft, workers: int) -> Plan:
        """Also writes reservations for the memes that have no row, or only one that failed."""
        plan = self.count()
        if not plan.tally.unfinished:
            return plan
        fresh = self._inputs.filter(self._rows.state < PENDING)
        # A template's memes lie together, and so are read together.
        fresh = fresh.take(pc.sort_indices(fresh, [("picture", "ascending"), ("id", "ascending")]))
        if not self._embedding.templates:
            fresh = fresh.set_column(fresh.column_names.index("picture"), "picture", pa.nulls(len(fresh), pa.string()))
        drafted = _draft(draft, self._embedding.rows, fresh, self._added, workers)
        plan = replace(plan, failures=plan.failures.schema.empty_table(), pending=self._rows.pending, drafted=drafted)
        if self._templates:
            missing = self._pictures.filter(self._templates.state < PENDING)
            plan = replace(plan, pending=self._templates.pending + plan.pending, templates=missing)
        return plan


def reserve(ledger: Ledger, draft: Draft, plans: Sequence[Plan], workers: int) -> list[Shard] | None:
    """Commits the plans, and returns the shards that they wait for. None means that another writer came first."""
    embedding = ledger.embedding
    book = ledger.book
    shards = [shard for plan in plans for shard in plan.pending]
    if embedding.templates:
        inputs = template_inputs(pc.unique(pa.chunked_array([plan.templates for plan in plans], pa.string())))
        drafted = _draft(draft, embedding.templates, inputs, spanning(plan.added for plan in plans), workers)
        book = _number(book, embedding.templates, drafted, shards)
    book = _number(book, embedding.rows, [each for plan in plans for each in plan.drafted], shards)
    if book is ledger.book:
        return shards
    if draft.commit(book):
        ledger.manifest.refresh()
        return shards
    ledger.manifest.sweep()
    return None


def shard_sizes(runs: Sequence[int], limit: int, workers: int) -> list[int]:
    """Returns near-equal sizes of shards, enough to keep every worker busy. A run that fits in one is not split."""
    total = sum(runs)
    shards_per_worker = math.ceil(total / (limit * workers))
    if workers > 1:
        # With a few large shards, one worker would finish long before another.
        small_shards_per_worker = int(total / (_SMALL_SHARD * limit * workers))
        shards_per_worker = max(shards_per_worker, min(small_shards_per_worker, _SHARDS_TO_FINISH_TOGETHER))
    target = math.ceil(total / (workers * shards_per_worker))
    sizes = [0]
    for run in runs:
        pieces = math.ceil(run / target)
        for piece in (run // pieces + (place < run % pieces) for place in range(pieces)):
            if sizes[-1] + piece > target:
                sizes.append(0)
            sizes[-1] += piece
    return sizes


def _draft(draft: Draft, axis: Axis, inputs: pa.Table, added: Versions, workers: int) -> list[Drafted]:
    """Cuts the inputs into shards, and writes their reservations' files."""
    if not len(inputs):
        return []
    sizes = shard_sizes(_runs(inputs), axis.shard_rows, workers if axis.view else 1)
    least = ledgers.RESERVATION_ROWS // _SHARDS_PER_RESERVATION
    drafted = []
    for own in runs_of(sizes, [max(size, least) for size in sizes], ledgers.RESERVATION_ROWS):
        rows = inputs.slice(0, sum(own))
        inputs = inputs.slice(sum(own))
        drafted.append(Drafted(draft.write(axis.reservations, parquet_bytes(rows, row_groups=own)), own, added))
    return drafted


def _number(book: Book, axis: Axis, drafted: Sequence[Drafted], shards: list[Shard]) -> Book:
    """Returns the listing with these reservations at the axis's end, and adds their shards to `shards`."""
    for each in drafted:
        first = book.next_shard(axis)
        span = (first, first + len(each.sizes))
        reservation = Reservation(each.key, axis.dimension, [span], sum(each.sizes), each.added)
        extents = book.extents | {axis.dimension: (span[1] - 1) * axis.shard_rows + each.sizes[-1]}
        book = replace(book, reservations=[*book.reservations, reservation], extents=extents)
        if axis.view:
            shards += [shard_in(reservation, axis, number, size) for number, size in enumerate(each.sizes, first)]
    return book


def _runs(inputs: pa.Table) -> list[int]:
    """Returns the lengths of the runs of inputs that share an image."""
    if inputs["image_id"].null_count:
        return [len(inputs)]
    return list(map(int, np.diff(pc.run_end_encode(inputs["image_id"].combine_chunks()).run_ends, prepend=0)))
