"""A shard of vectors as bytes, and its commit.

It is encoded in memory and the workspace stores the result, so a shard appears whole and only once.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import google_crc32c
import numpy as np
import zarr
from zarr.codecs import Crc32cCodec
from zarr.core.buffer import cpu
from zarr.storage import MemoryStore

from ...storage.workspace import Workspace, json_bytes
from .layout import ABSENT_CHUNK, CHECKSUM_BYTES, CHUNK_ROWS, Axis, Mark, Vectors


def vector_array(store: MemoryStore, axis: Axis, rows: int, path: str | None = None) -> "zarr.Array[Any]":
    width = axis.embedding.width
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
    """Returns the bytes that Zarr would write, in a tenth of its time: each chunk and checksum, then their index."""
    index = np.full((axis.shard_rows // CHUNK_ROWS, 2), ABSENT_CHUNK, "<u8")
    chunks, offset = [], 0
    for number, start in enumerate(range(0, len(vectors), CHUNK_ROWS)):
        chunk = vectors[start : start + CHUNK_ROWS]
        if len(chunk) < CHUNK_ROWS:
            chunk = np.pad(chunk, [(0, CHUNK_ROWS - len(chunk)), (0, 0)], constant_values=np.nan)
        if not np.isnan(chunk).all():
            chunks.append(_with_checksum(chunk.astype("<f4", copy=False).tobytes()))
            index[number] = offset, len(chunks[-1])
            offset += len(chunks[-1])
    return b"".join([*chunks, _with_checksum(index.tobytes())])


def _with_checksum(data: bytes) -> bytes:
    return data + int(google_crc32c.value(data)).to_bytes(CHECKSUM_BYTES, "little")


def decode_shard(axis: Axis, data: bytes) -> Vectors:
    objects: dict[str, Any] = {}
    array = vector_array(MemoryStore(objects), axis, axis.shard_rows)
    objects["c/0/0"] = cpu.Buffer.from_bytes(data)  # the array's one shard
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
