"""Embed: reserve shards for what the cache lacks, have workers fill them, and publish."""

import logging
import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.runner import in_batches
from ...corpus.sets import select_memes
from ...features import planning, views
from ...features.cache import Cache
from ...features.encoders.catalog import EncoderSpec
from ...features.encoders.commits import pin, pinned
from ...features.recipes import Recipe
from ...features.store.layout import Axis, Embedding, create_embedding, read_embeddings, require_same
from ...features.store.ledger import DONE, Ledger, Shard
from ...features.store.publish import publish
from ...storage.errors import IncompleteError, InputError, StorageError
from ...storage.lease import lease
from ...storage.parquet import parquet_bytes
from ..run import ClusterLike, Run, Summary, WorkspaceLike, nearly_all
from ..settings import EmbedSettings
from .tasks import EmbedJob, ShardReport, embed_shards, identify_weights, inspect_weights

log = logging.getLogger(__name__)

_PUBLISH_SECONDS = 60
_PUBLISHING_SHARE = 0.02  # of the time; workers run dry while the client publishes a very large cache
_TASKS_PER_WORKER = 100  # enough to finish together; more would only load the client and the scheduler
_SHARDS_PER_GPU_TASK = 24  # a GPU is done with one in milliseconds, about as long as a task takes to arrive
_ROWS_BEFORE_GIVING_UP = 100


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
    """That of the model's products, such as `bfloat16`, listed in the same way. Vectors are stored in float32."""


@dataclass(frozen=True)
class EmbedSummary(Summary):
    """The counts are of memes, summed over the encoders."""

    embedded: int
    cached: int
    failed: int
    encoders: dict[str, EncoderSummary]

    @classmethod
    def of(cls, done: dict[str, EncoderSummary]) -> "EmbedSummary":
        totals = (sum(getattr(each, name) for each in done.values()) for name in ("embedded", "cached", "failed"))
        embedded, cached, failed = totals
        return cls(embedded, cached, failed, done)

    @property
    def complete(self) -> bool:
        return not any(encoder.retryable for encoder in self.encoders.values())

    def __str__(self) -> str:
        lines = []
        for name, each in self.encoders.items():
            lines.append(
                f"{name}{' (UNTRAINED weights)' * each.untrained}: {each.embedded:,} embedded, {each.cached:,} "
                f"already cached, {each.failed:,} failed, {each.truncated:,} with a truncated caption."
                + (f" It ran on {each.device} in {each.precision}." if each.device else "")
            )
            lines += [f"  {count:,} failed: {reason}" for reason, count in each.reasons.items()]
        return "\n".join(lines)


def planned_embeddings(settings: EmbedSettings) -> list[Embedding]:
    specs = [EncoderSpec.parse(text) for text in dict.fromkeys(settings.encoders)]
    embeddings = [Embedding.plan(spec, settings.view, settings.name) for spec in specs]
    if len({embedding.name for embedding in embeddings}) < len(specs):
        raise InputError("These encoders would share one name. Embed them one at a time, each with its own --as NAME.")
    return embeddings


def embed(workspace: WorkspaceLike, settings: EmbedSettings, cluster: ClusterLike = None) -> EmbedSummary:
    """Gives every selected meme a vector from each encoder, unless the cache has one."""
    embeddings = planned_embeddings(settings)
    with Run("embed", workspace, settings, cluster) as run:
        memes = select_memes(run.workspace, settings.set, views.COLUMNS)
        return run.finish(EmbedSummary.of({embedding.name: _fill(run, embedding, memes) for embedding in embeddings}))


def embed_for(run: Run, recipe: Recipe, memes: pa.Table) -> EmbedSummary:
    """Embeds what a recipe lacks for these memes, which have a `meme_id` and a `group`."""
    cache, done = Cache(run.workspace), {}
    for name, embedding in recipe.embeddings.items():
        ids = memes["meme_id"].drop_null()
        if name in recipe.context_embeddings:
            ids = pa.chunked_array([*ids.chunks, cache.pools.needed_for(memes["group"].to_pylist())], pa.string())
        if len(ids) and not (name in cache.embeddings and cache.has_vectors(name, ids).all()):
            corpus = select_memes(run.workspace, None, views.COLUMNS)
            done[name] = _fill(run, embedding, corpus.filter(pc.is_in(corpus["meme_id"], ids)))
    return EmbedSummary.of(done)


def _fill(run: Run, embedding: Embedding, memes: pa.Table) -> EncoderSummary:
    with lease(run.workspace, f"embed-{embedding.name}"):
        return _Filler(run, embedding, memes).fill()


class _Filler:
    """Fills one embedding. Templates come first, so that a meme's row can point at its template's."""

    def __init__(self, run: Run, planned: Embedding, memes: pa.Table) -> None:
        self._run = run
        self._workspace = run.workspace
        self._spec = pinned(run.workspace, planned.spec)
        self._runner = run.runner(memory=self._spec.kind.memory, gpu_worth=math.inf)
        self._report = ShardReport()
        unmet = planning.unmet_needs(planned, memes)
        if len(memes) == len(unmet.drop_null()) > 0:
            raise InputError(f"{planned.name} cannot embed any of these {len(memes):,} memes: {unmet[0].as_py()}.")
        self._memes = _where(memes, np.asarray(pc.is_null(unmet)))
        self._lacking = pa.table({"meme_id": memes["meme_id"], "reason": unmet}).drop_null().to_pandas()
        self._embedding = self._open_embedding(planned)

    def fill(self) -> EncoderSummary:
        before = self._outcomes()[["state", "row"]]
        try:
            self._fill_axes()
        except BaseException:
            with suppress(StorageError):  # the first error says more
                publish(self._workspace, self._embedding)
            raise
        publish(self._workspace, self._embedding)
        return self._summarize(before)

    def _open_embedding(self, planned: Embedding) -> Embedding:
        fingerprint, commit = self._runner.call(identify_weights, self._spec)
        planned, self._spec = replace(planned, fingerprint=fingerprint), replace(self._spec, commit=commit)
        embedding = read_embeddings(self._workspace).get(planned.name)
        if embedding is None:
            # One answer would do, but this way the workers load the model side by side, and not after the first.
            asked = [self._spec] * len(self._runner.workers())
            [(_, (width, untrained)), *_] = self._runner.map(inspect_weights, asked, f"loading {planned.name}")
            embedding = create_embedding(self._workspace, replace(planned, width=width, untrained=untrained))
        require_same(embedding, planned)
        pin(self._workspace, self._spec)
        if embedding.spec.repository == self._spec.repository:  # NAME@COMMIT mends a cache that has no commit on record
            pin(self._workspace, replace(embedding.spec, commit=commit))
        if embedding.untrained:
            log.warning("%s has untrained weights. Its vectors exercise the pipeline and mean nothing.", embedding.name)
        return embedding

    def _fill_axes(self) -> None:
        memes, template_index = self._memes, np.full(len(self._memes), -1)
        if templates := self._embedding.templates:
            self._fill_axis(templates, planning.template_inputs(memes))
            own = self._template_outcomes(templates)
            usable = (own["state"] == DONE).to_numpy()
            memes, template_index = _where(memes, usable), own["row"].to_numpy()[usable]
        self._fill_axis(self._embedding.rows, planning.meme_inputs(self._embedding.rows, memes, template_index))

    def _fill_axis(self, axis: Axis, inputs: pa.Table) -> None:
        workers = len(self._runner.workers())
        shards = planning.reserve_missing(self._workspace, axis, inputs, workers)
        least = min(_SHARDS_PER_GPU_TASK, math.ceil(len(shards) / workers)) if self._runner.on_gpus else 1
        blocks = in_batches(shards, max(1, least, len(shards) // (workers * _TASKS_PER_WORKER)))
        task = partial(embed_shards, EmbedJob(self._workspace, self._spec, self._run.id))
        reasons: Counter[str] = Counter()
        rows, next_publication = 0, time.monotonic() + _PUBLISH_SECONDS
        for block, report in self._runner.map(task, blocks, f"{axis.embedding.name} {axis.view}s", _rows_in):
            self._run.stopwatch.add(report.stopwatch)
            for warning in sorted(report.warnings - self._report.warnings):
                log.warning("%s: %s.", axis.embedding.name, warning)
            self._report.add(report)
            reasons += report.reasons
            rows += _rows_in(block)
            if rows >= _ROWS_BEFORE_GIVING_UP and nearly_all(reasons.total(), rows):
                raise IncompleteError(
                    f"{axis.embedding.name}: stopped, as {reasons.total():,} of the first {rows:,} rows failed. "
                    f"The commonest cause: {reasons.most_common(1)[0][0]}."
                )
            if (now := time.monotonic()) > next_publication:
                with suppress(StorageError):  # readers can wait for the next one
                    publish(self._workspace, self._embedding)
                next_publication = now + max(_PUBLISH_SECONDS, (time.monotonic() - now) / _PUBLISHING_SHARE)

    def _template_outcomes(self, templates: Axis) -> pd.DataFrame:
        return Ledger(self._workspace, templates).outcomes(self._memes["template_id"])

    def _outcomes(self) -> pd.DataFrame:
        """The ledger's word on each meme. A template's failure is that of its memes."""
        outcomes = Ledger(self._workspace, self._embedding.rows).outcomes(self._memes["meme_id"])
        if templates := self._embedding.templates:
            own = self._template_outcomes(templates)
            for column in ("state", "reason"):
                outcomes[column] = outcomes[column].where(own["state"] == DONE, own[column])
        return outcomes

    def _summarize(self, before: pd.DataFrame) -> EncoderSummary:
        outcomes = self._outcomes()
        is_done = outcomes["state"] == DONE
        was_done = (before["state"] == DONE) & (before["row"] == outcomes["row"])
        ids = self._memes["meme_id"].filter(~is_done.to_numpy()).to_pandas()
        failed = pd.concat(
            [self._lacking, pd.DataFrame({"meme_id": ids, "reason": outcomes["reason"][~is_done].array})]
        )
        key = f"rejected/embed-{self._embedding.name}.parquet"
        if len(failed):
            self._workspace.write(key, parquet_bytes(pa.Table.from_pandas(failed, preserve_index=False)))
            log.warning(
                "%s: the failed memes and their reasons are in %s", self._embedding.name, self._workspace.url_of(key)
            )
        else:
            self._workspace.delete(key)
        return EncoderSummary(
            embedded=int((is_done & ~was_done).sum()),
            cached=int((is_done & was_done).sum()),
            failed=len(failed),
            retryable=int((~is_done).sum()),
            truncated=int(outcomes["truncated"][is_done].sum()),
            untrained=self._embedding.untrained,
            reasons=dict(Counter(failed["reason"]).most_common(5)),
            device=", ".join(sorted(self._report.devices)) or None,
            precision=", ".join(sorted(self._report.precisions)) or None,
        )


def _rows_in(shards: Sequence[Shard]) -> int:
    return sum(shard.size for shard in shards)


def _where(memes: pa.Table, chosen: np.ndarray) -> pa.Table:
    return memes if chosen.all() else memes.filter(chosen)  # which would copy them all
