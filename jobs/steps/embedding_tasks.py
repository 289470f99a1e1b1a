"""The workers' side of embed. torch is imported inside the tasks that need it, so a client can do without."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from ...cluster.worker import Stopwatch, all_cores, return_freed_memory
from ...corpus.images import load_image
from ...features.encoders.catalog import EncoderSpec
from ...features.encoders.weights import locate
from ...features.store.ledger import Shard
from ...features.store.shards import commit_shard
from ...storage.errors import InputError
from ...storage.workspace import Workspace


@dataclass(frozen=True)
class EmbedJob:
    workspace: Workspace
    spec: EncoderSpec
    run_id: str


@dataclass
class ShardReport:
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    reasons: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


def fingerprint_of(spec: EncoderSpec) -> str:
    return locate(spec).fingerprint


def inspect_weights(spec: EncoderSpec) -> tuple[int, bool]:
    """The length of the model's vectors, and whether it is untrained."""
    from ...features.encoders.loading import load_encoder

    with all_cores():
        encoder = load_encoder(locate(spec))
        return encoder.width, encoder.is_untrained()


def embed_shards(job: EmbedJob, shards: Sequence[Shard]) -> ShardReport:
    """Each shard is committed as soon as it is done, so a task that dies loses only one."""
    report = ShardReport()
    for shard in shards:
        _embed_shard(job, shard, report)
    return report


def _embed_shard(job: EmbedJob, shard: Shard, report: ShardReport) -> None:
    from ...features.embedding import embed_block
    from ...features.encoders.loading import load_encoder

    workspace, axis = job.workspace, shard.axis
    with report.stopwatch.time("reading"):
        if workspace.exists(axis.mark_key(shard.number)):
            return
        inputs = [(row["text"], row["image_id"]) for row in shard.inputs(workspace).to_pylist()]
    with all_cores():
        with report.stopwatch.time("loading"):
            checkpoint = locate(job.spec)
            if checkpoint.fingerprint != axis.group.fingerprint:
                raise InputError(
                    f"A worker's copy of {job.spec.source} differs from the one that made {axis.group.name!r}. "
                    "Give every worker the same files, for example in a shared folder."
                )
            encoder = load_encoder(checkpoint)
            return_freed_memory()
        with report.stopwatch.time("computing"):
            block = embed_block(encoder, inputs, partial(load_image, workspace), f"{job.run_id} {axis.view}")
        precision = encoder.precision
    with report.stopwatch.time("writing"):
        commit_shard(workspace, axis, shard.number, block.vectors, block.reasons, block.truncated, precision)
    report.reasons.update(block.reasons.values())
    report.warnings += block.warnings
