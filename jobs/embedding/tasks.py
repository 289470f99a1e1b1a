"""The workers' side of embed. torch is imported inside the tasks that need it, so a client can do without."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from ...cluster.devices import worker_device
from ...cluster.worker import (
    all_cores,
    blaming_device,
    release_freed_memory,
    settle_memory,
    shared_pool,
    thread_pool,
    timed,
)
from ...corpus.images import load_image
from ...features.encoders.catalog import EncoderSpec
from ...features.encoders.weights import locate
from ...features.store.layout import Embedding
from ...features.store.shards import Shard, commit_shard, read_mark_of
from ...storage.errors import InputError
from ...storage.workspace import Workspace

if TYPE_CHECKING:
    from ...features.encoders.base import Encoder

# Each shard has a thread, so one is read, decoded or written while another is computed. Tasks overlap in the same way.
_SHARDS_AT_ONCE = {"cpu": 1, "cuda": 3}


@dataclass(frozen=True)
class EmbedRequest:
    workspace: Workspace
    spec: EncoderSpec
    run_id: str


@dataclass
class ShardReport:
    """What happened to some shards."""

    reasons: Counter[str] = field(default_factory=Counter)
    warnings: set[str] = field(default_factory=set)
    devices: set[str] = field(default_factory=set)
    precisions: set[str] = field(default_factory=set)

    def add(self, other: "ShardReport") -> None:
        self.reasons += other.reasons
        self.warnings |= other.warnings
        self.devices |= other.devices
        self.precisions |= other.precisions


def identify_weights(spec: EncoderSpec) -> tuple[str, str | None]:
    """Returns the weights' fingerprint, and their commit if they come from the hub."""
    checkpoint = locate(spec)
    return checkpoint.fingerprint, checkpoint.commit


def memory_needed(spec: EncoderSpec) -> int:
    return locate(spec).memory


def inspect_weights(specs: Sequence[EncoderSpec]) -> tuple[int, bool]:
    """Loads the one encoder given, and returns the length of its vectors and whether it is untrained."""
    from ...features.encoders.loading import load_encoder

    with all_cores(), blaming_device():
        encoder = load_encoder(locate(specs[0]), worker_device().kind)
        return encoder.width, encoder.is_untrained()


def embed_shards(request: EmbedRequest, shards: Sequence[Shard]) -> ShardReport:
    """Embeds the shards and commits each as soon as it is done, so a task that dies loses only those under way."""
    report = ShardReport()
    device = worker_device()
    axis = shards[0].axis
    team = f"{request.run_id} {axis.embedding.name} {axis.view}"
    with all_cores(team), blaming_device():
        with timed("loading"):
            encoder = _load(request.spec, axis.embedding, device.kind)
        decoders = shared_pool(device.cores)
        with thread_pool(_SHARDS_AT_ONCE[device.kind]) as threads:
            for each in threads.map(partial(_embed_shard, request.workspace, team, encoder, decoders), shards):
                report.add(each)
                if device.kind == "cpu":
                    release_freed_memory()
    return report


def _load(spec: EncoderSpec, embedding: Embedding, device: str) -> "Encoder":
    from ...features.encoders.loading import load_encoder

    checkpoint = locate(spec)
    if checkpoint.fingerprint != embedding.fingerprint:
        raise InputError(
            f"A worker's copy of {spec.source} differs from the one that made {embedding.name!r}. "
            "Give every worker the same files, for example in a shared folder."
        )
    encoder = load_encoder(checkpoint, device)
    if encoder.checked_for is None:  # it is new
        settle_memory()
    return encoder


def _embed_shard(workspace: Workspace, team: str, encoder: "Encoder", decoders: Executor, shard: Shard) -> ShardReport:
    from ...features.encoding import embed_inputs

    with timed("reading"):
        try:
            table, seal = shard.inputs(workspace)
        except FileNotFoundError:  # another run has finished and closed its reservation
            return ShardReport()
        if read_mark_of(workspace, seal):
            return ShardReport()
        inputs = list(zip(table["text"].to_pylist(), table["image_id"].to_pylist(), strict=True))
    with timed("computing"):
        done = embed_inputs(encoder, inputs, partial(load_image, workspace), team, decoders)
    with timed("writing"):
        commit_shard(workspace, seal, done.vectors, done.reasons, done.truncated, encoder.precision)
    report = ShardReport(Counter(done.reasons.values()), set(done.warnings))
    if len(done.reasons) < len(inputs):
        report.devices = {encoder.device.type}
        report.precisions = {encoder.precision}
    return report
