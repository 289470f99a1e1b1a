"""A shard of vectors as bytes, and its commit.

It is encoded in memory and the workspace stores the result, so a shard appears whole and only once. Between its last
chunk and its index, where Zarr does not look, lies a seal: a hash of the weights and of each row's input.
"""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass

import google_crc32c
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...storage.parquet import read_parquet
from ...storage.workspace import Workspace, json_bytes, read_mark
from .layout import CHUNK_ROWS, Axis, Vectors

_CHECKSUM_BYTES = 4
_ABSENT_CHUNK = 2**64 - 1  # in a shard's index, as both offset and length
_SEAL_START = b"memetrics seal: "
_SEAL_BYTES = 16

Span = Callable[[int, int | None], bytes]
"""Gives a shard's bytes between two positions, as a slice would."""


@dataclass(frozen=True)
class ShardSeal:
    """What ties the shard of this number to the inputs that the ledger has for it."""

    axis: Axis
    number: int
    value: bytes

    @classmethod
    def of(cls, axis: Axis, number: int, input_hashes: NDArray[np.int64]) -> "ShardSeal":
        made_of = f"{axis.embedding.fingerprint} {axis.view} ".encode() + input_hashes.astype("<i8").tobytes()
        return cls(axis, number, hashlib.sha256(made_of).digest()[:_SEAL_BYTES])

    @property
    def key(self) -> str:
        return self.axis.shard_key(self.number)


@dataclass(frozen=True)
class Shard:
    """One shard's worth of work. Its inputs are one row group of an open reservation."""

    axis: Axis
    number: int
    reservation: str
    row_group: int
    size: int

    def inputs(self, workspace: Workspace) -> tuple[pa.Table, ShardSeal]:
        table = read_parquet(workspace, self.reservation, ["text", "image_id", "input_hash"], [self.row_group])
        return table, ShardSeal.of(self.axis, self.number, table["input_hash"].to_numpy())


@dataclass(frozen=True)
class Mark:
    """The record that a shard is finished, and of what became of its rows, which are given by their offset in it."""

    failed: dict[int, str]
    truncated: list[int]
    precision: str
    seal: str


def read_mark_of(workspace: Workspace, seal: ShardSeal) -> Mark | None:
    mark = read_mark(workspace, seal.axis.mark_key(seal.number), Mark)
    return mark if mark and mark.seal == seal.value.hex() else None


def encode_shard(seal: ShardSeal, vectors: Vectors) -> bytes:
    """Returns a shard in Zarr's format, in a tenth of Zarr's time: each chunk and checksum, the seal, the index."""
    index = np.full((seal.axis.shard_rows // CHUNK_ROWS, 2), _ABSENT_CHUNK, "<u8")
    chunks = []
    offset = 0
    for number, start in enumerate(range(0, len(vectors), CHUNK_ROWS)):
        chunk = vectors[start : start + CHUNK_ROWS]
        if len(chunk) < CHUNK_ROWS:
            chunk = np.pad(chunk, [(0, CHUNK_ROWS - len(chunk)), (0, 0)], constant_values=np.nan)
        if not np.isnan(chunk).all():
            chunks.append(_with_checksum(chunk.astype("<f4", copy=False).tobytes()))
            index[number] = offset, len(chunks[-1])
            offset += len(chunks[-1])
    return b"".join([*chunks, _SEAL_START, seal.value, _with_checksum(index.tobytes())])


def read_chunks(span: Span, seal: ShardSeal, first: int, stop: int) -> Vectors | None:
    """Returns a range of chunks, each `CHUNK_ROWS` by width. None means that the shard is damaged, or is another's."""
    index_bytes = 16 * (seal.axis.shard_rows // CHUNK_ROWS) + _CHECKSUM_BYTES
    tail = span(-(len(_SEAL_START) + _SEAL_BYTES + index_bytes), None)
    if tail[:-index_bytes] != _SEAL_START + seal.value or not _is_sound(np.frombuffer(tail[-index_bytes:], np.uint8)):
        return None
    offsets = np.frombuffer(tail[-index_bytes:-_CHECKSUM_BYTES], "<u8")[::2][first:stop]
    present = offsets != _ABSENT_CHUNK
    shape = (CHUNK_ROWS, seal.axis.embedding.width)
    # Those that are present have one length, and follow one another.
    start = int(offsets.min())
    length = 4 * math.prod(shape) + _CHECKSUM_BYTES
    data = span(start, start + int(present.sum()) * length) if present.any() else b""
    if len(data) != present.sum() * length or (np.diff(offsets[present]) != length).any():
        return None
    stored = np.frombuffer(data, np.uint8).reshape(-1, length)
    if not all(map(_is_sound, stored)):
        return None
    chunks = stored[:, :-_CHECKSUM_BYTES].view("<f4").reshape(-1, *shape)
    if present.all():
        return chunks
    padded = np.full((len(offsets), *shape), np.nan, np.float32)
    padded[present] = chunks
    return padded


def decode_shard(seal: ShardSeal, data: bytes) -> Vectors | None:
    """Returns all of a shard's rows, with NaN where one is unused. None means what it does for `read_chunks`."""
    chunks = read_chunks(lambda start, end: data[start:end], seal, 0, seal.axis.shard_rows // CHUNK_ROWS)
    return None if chunks is None else chunks.reshape(seal.axis.shard_rows, -1)


def commit_shard(
    workspace: Workspace,
    seal: ShardSeal,
    vectors: Vectors,
    reasons: Mapping[int, str],
    truncated: Sequence[int],
    precision: str,
) -> None:
    """Stores the vectors and then the mark. Failed rows are NaN, each with its reason in `reasons`."""
    if not np.isnan(vectors).all():
        vectors = _store_shard(workspace, seal, vectors)
    empty = np.flatnonzero(np.isnan(vectors).any(axis=1)).tolist()
    failed = {offset: reasons.get(offset, "it failed in an attempt that was cut short") for offset in empty}
    key = seal.axis.mark_key(seal.number)
    mark = Mark(failed, list(truncated), precision, seal.value.hex())
    if not workspace.create(key, json_bytes(asdict(mark))) and not read_mark_of(workspace, seal):
        workspace.write(key, json_bytes(asdict(mark)))


def _store_shard(workspace: Workspace, seal: ShardSeal, vectors: Vectors) -> Vectors:
    """Returns the vectors that are stored. Sound ones from an earlier attempt stand, and the mark is of them."""
    data = encode_shard(seal, vectors)
    if workspace.create(seal.key, data):
        return vectors
    earlier = decode_shard(seal, workspace.read(seal.key))
    if earlier is not None:
        return earlier[: len(vectors)]
    workspace.write(seal.key, data)
    return vectors


def _with_checksum(data: bytes) -> bytes:
    return data + int(google_crc32c.value(data)).to_bytes(_CHECKSUM_BYTES, "little")


def _is_sound(data: NDArray[np.uint8]) -> bool:
    content = data[:-_CHECKSUM_BYTES]
    checksum = data[-_CHECKSUM_BYTES:].tobytes()
    return len(content) > 0 and google_crc32c.value(content) == int.from_bytes(checksum, "little")
