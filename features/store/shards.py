"""A shard of vectors as bytes, and its commit.

Zarr encodes into memory and the workspace stores the result, so a shard appears whole and only once.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec
from zarr.core.buffer import cpu
from zarr.storage import MemoryStore

from ...storage.workspace import Workspace, json_bytes
from .layout import CHUNK_ROWS, Axis, Vectors
from .marks import Mark

_FIRST_SHARD = "c/0/0"


def vector_array(store: MemoryStore, axis: Axis, rows: int, path: str | None = None) -> "zarr.Array[Any]":
    width = axis.group.width
    return zarr.create_array(
        store,
        name=path,
        shape=(rows, width),
        dtype="float32",
        shards=(axis.shard_rows, width),
        chunks=(CHUNK_ROWS, width),
        compressors=Crc32cCodec(),  # floats hardly compress, and a flipped bit must not pass
        fill_value=np.nan,
        dimension_names=(axis.dimension, "dimension"),
    )


def encode_shard(axis: Axis, vectors: Vectors) -> bytes:
    objects: dict[str, Any] = {}
    vector_array(MemoryStore(objects), axis, axis.shard_rows)[: len(vectors)] = vectors
    return bytes(objects[_FIRST_SHARD].to_bytes())


def decode_shard(axis: Axis, data: bytes) -> Vectors:
    objects: dict[str, Any] = {}
    array = vector_array(MemoryStore(objects), axis, axis.shard_rows)
    objects[_FIRST_SHARD] = cpu.Buffer.from_bytes(data)
    return np.asarray(array[:])


def commit_shard(
    workspace: Workspace,
    axis: Axis,
    shard: int,
    vectors: Vectors,
    reasons: Mapping[int, str],
    truncated: Sequence[int],
    precision: str,
) -> None:
    """Stores the vectors and then the mark. Failed rows are NaN, each with its reason in `reasons`."""
    sha256 = None
    if not np.isnan(vectors).all():
        data = encode_shard(axis, vectors)
        if not workspace.create(axis.shard_key(shard), data):
            # An earlier attempt got this far. Its vectors stand, and the mark must describe them.
            data = workspace.read(axis.shard_key(shard))
            vectors = decode_shard(axis, data)[: len(vectors)]
        sha256 = hashlib.sha256(data).hexdigest()
    empty = np.flatnonzero(np.isnan(vectors).any(axis=1)).tolist()
    failed = {str(offset): reasons.get(offset, "it failed in an attempt that was cut short") for offset in empty}
    workspace.create(axis.mark_key(shard), json_bytes(asdict(Mark(sha256, failed, list(truncated), precision))))
