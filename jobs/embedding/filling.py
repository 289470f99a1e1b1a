"""Fills one embedding: reserves shards for what it lacks, has workers write them, and publishes."""

import logging
import math
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.stage import Patience
from ...features import planning
from ...features.encoders.commits import pin, pinned
from ...features.store.layout import Axis, Embedding, create_embedding, read_embeddings, require_same
from ...features.store.ledger import DONE, Ledger
from ...features.store.publish import publish
from ...storage.errors import InputError, StorageError
from ...storage.lease import lease
from ...storage.parquet import parquet_bytes
from ..run import Run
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
    """That of the encoder's products, such as `bfloat16`, listed in the same way. Vectors are stored in float32."""


def fill(run: Run, embedding: Embedding, memes: pa.Table) -> EncoderSummary:
    """Gives these memes their vectors in one embedding, and counts the outcomes."""
    with lease(run.workspace, f"embed-{embedding.name}"):
        return _Filler(run, embedding, memes).fill()


class _Filler:
    """Embeds templates first, so that a meme's row can point at its template's."""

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
            # One answer would do, but this way the workers load the encoder side by side, and not after the first.
            asked = [self._spec] * len(self._runner.workers())
            width, untrained = self._run.stage(f"loading {planned.name}", inspect_weights, asked, runner=self._runner)[
                0
            ]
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
        self._next_publication = time.monotonic() + _PUBLISH_SECONDS
        self._run.stage(
            f"{axis.embedding.name} {axis.view}s",
            partial(embed_shards, EmbedJob(self._workspace, self._spec, self._run.id)),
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
        if (now := time.monotonic()) > self._next_publication:
            with suppress(StorageError):  # readers can wait for the next one
                publish(self._workspace, self._embedding)
            self._next_publication = now + max(_PUBLISH_SECONDS, (time.monotonic() - now) / _PUBLISHING_SHARE)

    def _template_outcomes(self, templates: Axis) -> pd.DataFrame:
        return Ledger(self._workspace, templates).outcomes(self._memes["template_id"])

    def _outcomes(self) -> pd.DataFrame:
        """Returns each meme's state in the ledger. A template's failure is that of its memes."""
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


def _where(memes: pa.Table, chosen: np.ndarray) -> pa.Table:
    return memes if chosen.all() else memes.filter(chosen)  # which would copy them all
