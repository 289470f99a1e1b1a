"""Fills one embedding: workers plan what it lacks and write the shards, and the client commits."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.devices import visible_gpus
from ...cluster.stage import Patience, in_batches
from ...corpus.memes import without
from ...features import planning
from ...features.encoders.commits import pin, pinned
from ...features.planning import Plan
from ...features.store import merging
from ...features.store.layout import Axis, Embedding, create_embedding, read_embeddings, require_same
from ...features.store.ledger import Ledger, Settled, Tally
from ...features.store.publish import publish
from ...features.store.shards import Shard
from ...features.views import LACKS
from ...results.removal import Named
from ...storage.errors import DamagedError, StorageError
from ...storage.lease import lease
from ...storage.parquet import parquet_bytes, read_parquet
from ..run import Run
from .batches import Batch, Wanted, count_batch, count_unfinished, plan_batch, require_usable
from .tasks import EmbedRequest, ShardReport, embed_shards, identify_weights, inspect_weights, memory_needed

log = logging.getLogger(__name__)

_PUBLISH_SECONDS = 60
_PUBLISHING_SHARE = 0.02  # of the time; workers run dry while the client publishes a very large cache
_TASKS_PER_WORKER = 100  # enough to finish together; more would only load the client and the scheduler
_SHARDS_PER_GPU_TASK = 24  # a GPU is done with one in milliseconds, about as long as a task takes to arrive
_ROWS_BEFORE_GIVING_UP = 100
_ROWS_SEARCHED_HERE = 50_000  # a fraction of a second
_BATCHES_PER_COMMIT = 8  # at least; the client holds the ids of their new templates

Unit = TypeVar("Unit")
Result = TypeVar("Result")


@dataclass(frozen=True)
class EncoderSummary:
    embedded: int
    cached: int
    failed: int
    retryable: int
    """Of the failed, those that the next run tries again. The others lack an image or a caption."""
    truncated: int
    untrained: bool
    reasons: dict[str, int]
    device: str | None = None
    """What this run computed on: `cpu`, `cuda`, or both with a comma between. None if it computed nothing."""
    precision: str | None = None
    """That of the encoder's products, such as `bfloat16`, listed in the same way. Vectors are stored in float32."""


def fill(run: Run, embedding: Embedding, wanted: Wanted) -> EncoderSummary:
    """Gives these memes their vectors in one embedding, and counts the outcomes."""
    with lease(run.workspace, f"embed-{embedding.name}"):
        wanted.corpus.manifest.refresh()  # the wait may have been long
        return _Filler(run, embedding, wanted).fill()


class _Filler:
    def __init__(self, run: Run, planned: Embedding, wanted: Wanted) -> None:
        self._run = run
        self._workspace = run.workspace
        self._wanted = wanted
        self._spec = pinned(run.workspace, planned.spec)
        self._report = ShardReport()
        self._context = wanted.context()
        stored = read_embeddings(run.workspace).get(planned.name)
        self._settled = self._still_settled(stored)
        settled_files = set(self._settled.meme_files)
        self._batches = wanted.corpus.batches(lambda file: file.key not in settled_files)
        seconds = self._estimate_seconds(stored)
        self._runner = run.runner(seconds=seconds, memory=self._spec.kind.memory, gpu_worth=math.inf)
        if not self._settled.tally.done:
            self._runner.call(partial(require_usable, wanted), planned)
        if stored and seconds == 0 and self._is_pinned_to(stored):
            self._embedding = stored
            require_same(stored, replace(planned, fingerprint=stored.fingerprint))
        else:
            self._embedding = self._open_embedding(planned, stored, has_work=seconds > 0)
        if self._embedding.untrained:
            log.warning("%s has untrained weights. Its vectors exercise the pipeline and mean nothing.", planned.name)
        self._ledger = Ledger(run.workspace, self._embedding)

    def fill(self) -> EncoderSummary:
        batches = self._batches
        try:
            before, shards = self._plan(batches)
            for axis in reversed(self._embedding.axes):  # a meme's row is of no use before its template's
                self._fill_axis(axis, [shard for shard in shards if shard.axis.dimension == axis.dimension])
            after = self._conclude(batches, before) if batches else []
        except BaseException:
            with suppress(StorageError, DamagedError):  # the first error says more
                publish(self._workspace, self._embedding)
            raise
        self._publish()
        return self._summarize(*(sum((plan.tally for plan in plans), self._settled.tally) for plans in (before, after)))

    def _still_settled(self, stored: Embedding | None) -> Settled:
        settled = Ledger(self._workspace, stored).book.settled if stored else Settled()
        holds = settled.context == self._context and {*settled.meme_files} <= {*self._wanted.corpus.stamp}
        return settled if holds else Settled(self._context)

    def _estimate_seconds(self, stored: Embedding | None) -> float:
        """Returns roughly how long one core would take to embed what is left. It does not search many memes for it."""
        if self._wanted.corpus.count_rows(chain(*self._batches)) > _ROWS_SEARCHED_HERE:
            return math.inf
        rows = count_unfinished(self._wanted, stored, self._batches)
        if rows and self._spec.kind.copies:
            return math.inf  # only a worker has a memory limit to hold so large a model against
        if rows and self._spec.source != self._spec.kind.default_source and visible_gpus():
            return math.inf  # other weights may be of any size
        return rows * self._spec.kind.seconds_per_row

    def _is_pinned_to(self, stored: Embedding) -> bool:
        """Tells whether the weights are the stored embedding's without fetching them. A hub commit never changes."""
        return self._spec.commit is not None and replace(self._spec, commit=None) == stored.spec

    def _open_embedding(self, planned: Embedding, embedding: Embedding | None, *, has_work: bool) -> Embedding:
        fingerprint, commit = self._runner.call(identify_weights, self._spec)
        planned = replace(planned, fingerprint=fingerprint)
        self._spec = replace(self._spec, commit=commit)
        if self._spec.kind.copies and has_work:
            self._runner = self._run.runner(memory=self._runner.call(memory_needed, self._spec), gpu_worth=math.inf)
        if embedding is None:
            # One answer would do, but this way the workers load the encoder side by side, and not after the first.
            asked = [self._spec] * self._runner.count_workers()
            answers = self._run.stage(f"loading {planned.name}", inspect_weights, asked, runner=self._runner)
            width, untrained = answers[0]
            removed = Named(self._workspace, "encoder", planned.name)
            if removed.is_removed:
                log.warning("The removed vectors of %s make way for the new ones, and cannot return.", planned.name)
                removed.forget()
            embedding = create_embedding(self._workspace, replace(planned, width=width, untrained=untrained))
        require_same(embedding, planned)
        pin(self._workspace, self._spec)
        if embedding.spec.repository == self._spec.repository:  # NAME@COMMIT mends a cache that has no commit on record
            pin(self._workspace, replace(embedding.spec, commit=commit))
        return embedding

    def _plan(self, batches: list[Batch]) -> tuple[list[Plan], list[Shard]]:
        """Makes sure that every meme has a row. Returns how far each batch was, and the shards that are left."""
        plans: list[Plan] = []
        shards: dict[str, Shard] = {}
        workers = self._runner.count_workers()
        for some in in_batches(batches, max(workers, _BATCHES_PER_COMMIT)):
            reserved = None
            while reserved is None:
                draft = self._ledger.manifest.draft()
                task = partial(plan_batch, self._wanted, self._ledger, draft, math.ceil(workers / len(batches)))
                made = self._spread("planning", task, some)
                reserved = planning.reserve(self._ledger, draft, made, workers)
            plans += [Plan(plan.added, plan.tally, plan.failures) for plan in made]
            shards |= {shard.axis.shard_key(shard.number): shard for shard in reserved}
        return plans, list(shards.values())

    def _fill_axis(self, axis: Axis, shards: list[Shard]) -> None:
        workers = self._runner.count_workers()
        least = min(_SHARDS_PER_GPU_TASK, math.ceil(len(shards) / workers)) if self._runner.on_gpus else 1
        self._next_publication = time.monotonic() + _PUBLISH_SECONDS
        self._run.stage(
            f"{axis.embedding.name} {axis.view}s",
            partial(embed_shards, EmbedRequest(self._workspace, self._spec, self._run.id)),
            shards,
            per_task=max(1, least, len(shards) // (workers * _TASKS_PER_WORKER)),
            size=lambda shard: shard.size,
            patience=Patience(lambda report: report.reasons.elements(), rows=_ROWS_BEFORE_GIVING_UP),
            watch=self._take_in,
            runner=self._runner,
        )

    def _take_in(self, report: ShardReport) -> None:
        """Passes on a task's new warnings, and now and then publishes what is finished."""
        for warning in sorted(report.warnings - self._report.warnings):
            log.warning("%s: %s.", self._embedding.name, warning)
        self._report.add(report)
        now = time.monotonic()
        if now > self._next_publication:
            with suppress(StorageError):  # readers can wait for the next one
                self._publish()
            self._next_publication = now + max(_PUBLISH_SECONDS, (time.monotonic() - now) / _PUBLISHING_SHARE)

    def _conclude(self, batches: list[Batch], before: list[Plan]) -> list[Plan]:
        """Closes the finished reservations, counts the outcomes, and notes which files of memes need no more work."""
        ledger = self._ledger
        draft = ledger.manifest.draft()
        still_open = [each for each in ledger.book.reservations if each.is_open]
        closed = self._spread("closing", partial(merging.close, ledger, draft), still_open)
        if closed:
            draft.commit(merging.with_replaced(ledger.book, closed, loses_rows=False))
            ledger.manifest.sweep()

        draft = ledger.manifest.draft()
        worked_on = [batch for batch, plan in zip(batches, before, strict=True) if plan.tally.unfinished]
        counted = iter(self._spread("counting", partial(count_batch, self._wanted, ledger), worked_on))
        after = [next(counted) if plan.tally.unfinished else plan for plan in before]
        self._keep_failures(pa.concat_tables(plan.failures for plan in after))
        files = list(self._settled.meme_files)
        tally = self._settled.tally
        for batch, plan in zip(batches, after, strict=True):
            if not plan.tally.unfinished:
                files += [file.key for file in batch]
                tally += plan.tally
        settled = Settled(self._context, files, tally)
        if settled != ledger.book.settled:
            draft.commit(replace(ledger.book, settled=settled))  # if another writer comes first, the next run counts
        return after

    def _keep_failures(self, failures: pa.Table) -> None:
        if self._settled.tally.lacking:  # these were not looked at again
            with suppress(DamagedError):
                earlier = read_parquet(self._workspace, self._failures_key)
                lacking = earlier.filter(pc.field("reason").isin(list(LACKS.values())))
                failures = pa.concat_tables([without(lacking, failures["meme_id"]), failures])
        if len(failures):
            self._workspace.write(self._failures_key, parquet_bytes(failures))
        else:
            self._workspace.delete(self._failures_key)

    @property
    def _failures_key(self) -> str:
        return f"rejected/embed-{self._embedding.name}.parquet"

    def _publish(self) -> None:
        publish(self._workspace, self._embedding, partial(self._spread, "publishing"))

    def _spread(self, doing: str, task: Callable[[Sequence[Unit]], Result], units: Sequence[Unit]) -> list[Result]:
        """Runs some bookkeeping on the workers. One unit of it needs no progress bar."""
        if len(units) == 1:
            return [self._runner.call(task, units)]
        return self._run.stage(f"{doing} {self._embedding.name}", task, units, runner=self._runner)

    def _summarize(self, before: Tally, after: Tally) -> EncoderSummary:
        failed = after.lacking + after.unfinished
        if failed:
            where = self._workspace.url_of(self._failures_key)
            log.warning("%s: the failed memes and their reasons are in %s", self._embedding.name, where)
        return EncoderSummary(
            embedded=after.done - before.done,
            cached=before.done,
            failed=failed,
            retryable=after.unfinished,
            truncated=after.truncated,
            untrained=self._embedding.untrained,
            reasons=dict(Counter(after.reasons).most_common(5)),
            device=", ".join(sorted(self._report.devices)) or None,
            precision=", ".join(sorted(self._report.precisions)) or None,
        )
