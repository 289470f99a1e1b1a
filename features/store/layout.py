"""What an embedding of the store is, and where its objects lie."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...storage.errors import DamagedError, InputError, some_of
from ...storage.workspace import Workspace, json_bytes
from ..encoders.catalog import EncoderSpec

ROOT = "features.zarr"
ROW, TEMPLATE_ROW = "row", "template_row"
IMAGE_SHARD_ROWS = 256
CHUNK_ROWS = 64
CHECKSUM_BYTES = 4
ABSENT_CHUNK = 2**64 - 1  # in a shard's index, as both offset and length

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Embedding:
    """One encoder's vectors in the cache under one name: a Zarr group, and what made it."""

    name: str
    encoder: str
    source: str
    method: str
    views: tuple[str, ...]
    shard_rows: int
    shared_space: bool
    command: str
    """The command that adds to this embedding."""
    # The rest is known only once a worker has seen the weights.
    fingerprint: str = ""
    width: int = 0
    untrained: bool = False

    @classmethod
    def plan(cls, spec: EncoderSpec, view: str | None = None, name: str | None = None) -> "Embedding":
        """Describes the embedding that `embed` would make of this encoder, `--view` and `--as`."""
        kind = spec.kind
        if view is not None and view not in kind.other_views:
            others = f"Its other views are {some_of(kind.other_views)}." if kind.other_views else "It has no others."
            raise InputError(f"Leave --view out to apply {spec.encoder} to {' and '.join(kind.views)}. {others}")
        options = [*(["--view", view] if view else []), *(["--as", name] if name else [])]
        return cls(
            name=name or "-".join(filter(None, [spec.encoder, view])),
            encoder=spec.encoder,
            source=spec.source,
            method=kind.method,
            views=(view,) if view else kind.views,
            shard_rows=IMAGE_SHARD_ROWS if view == "rendered" else kind.shard_rows,
            shared_space=kind.shared_space,
            command=shlex.join(["memetrics", "embed", "--encoder", str(spec), *options]),
        )

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Embedding":
        return replace(cls(**fields), views=tuple(fields["views"]))

    @property
    def spec(self) -> EncoderSpec:
        return EncoderSpec(self.encoder, self.source)

    @property
    def rows(self) -> "Axis":
        view = next((view for view in self.views if view != "template"), None)
        return Axis(self, ROW, view, self.shard_rows)

    @property
    def templates(self) -> "Axis | None":
        return Axis(self, TEMPLATE_ROW, "template", IMAGE_SHARD_ROWS) if "template" in self.views else None

    @property
    def axes(self) -> "list[Axis]":
        return [self.rows, *filter(None, [self.templates])]


@dataclass(frozen=True)
class Axis:
    """A dimension of an embedding, with at most one array of vectors, which is named after its view."""

    embedding: Embedding
    dimension: str
    view: str | None
    shard_rows: int

    @property
    def ledger(self) -> str:
        return f"{ROOT}/{self.embedding.name}/_ledger/{self.dimension}"

    def shard_key(self, shard: int) -> str:
        return f"{ROOT}/{self.embedding.name}/{self.view}/c/{shard}/0"

    def mark_key(self, shard: int) -> str:
        return f"{self.ledger}/done/{shard:08d}.json"


@dataclass(frozen=True)
class Mark:
    """The record that a shard is finished, and of what became of its rows, which are given by their offset in it."""

    sha256: str | None
    """None if no row has a vector, as then there is no object."""
    failed: dict[str, str]
    truncated: list[int]
    precision: str


def read_marks(workspace: Workspace, axis: Axis, shards: Sequence[int]) -> list[Mark | None]:
    try:
        stored = workspace.read_many([axis.mark_key(shard) for shard in shards])
        return [None if data is None else Mark(**json.loads(data)) for data in stored]
    except (ValueError, TypeError):
        raise DamagedError.at(workspace.url_of(axis.ledger)) from None


def read_embeddings(workspace: Workspace) -> dict[str, Embedding]:
    names = [name for name in workspace.folders(ROOT) if workspace.exists(_record_key(name))]
    return {name: _read_embedding(workspace, name) for name in names}


def _read_embedding(workspace: Workspace, name: str) -> Embedding:
    try:
        return Embedding.from_json(json.loads(workspace.read(_record_key(name))))
    except (ValueError, TypeError, KeyError):
        raise DamagedError(
            f"{workspace.url_of(_record_key(name))} is damaged. Restore it, or delete {ROOT}/{name} and embed again."
        ) from None


def create_embedding(workspace: Workspace, embedding: Embedding) -> Embedding:
    """Records the embedding, unless another writer just has. Returns the one on record."""
    workspace.create(_record_key(embedding.name), json_bytes(asdict(embedding)))
    return _read_embedding(workspace, embedding.name)


def require_same(stored: Embedding, wanted: Embedding) -> None:
    def describe(embedding: Embedding) -> str:
        return f"{embedding.source} on {' and '.join(embedding.views)} (fingerprint {embedding.fingerprint})"

    if (stored.fingerprint, stored.views) != (wanted.fingerprint, wanted.views):
        raise InputError(
            f"The cache's {stored.name!r} holds {describe(stored)}, and {describe(wanted)} would give other "
            f"vectors. Keep them beside it with --as NAME, or add to it with `{stored.command}`. If its hub "
            "repository has changed since, give the earlier commit once: --checkpoint NAME@COMMIT."
        )


def _record_key(name: str) -> str:
    return f"{ROOT}/{name}/_ledger/group.json"
