"""A shard of vectors as bytes, and its commit.

It is encoded in memory and the workspace stores the result, so a shard appears whole and only once. Between its last
chunk and its index, where Zarr does not look, lies a seal: a hash of the weights and of each row's input.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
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
_SEAL_START, _SEAL_BYTES = b"memetrics seal: ", 16

Span = Callable[[int, int | None], bytes]
"""Gives a shard's bytes between two positions, as a slice would."""


@dataclass(frozen=True)
class ShardSeal:
    """What ties the shard of this number to the inputs that the ledger has for it."""

    axis: Axis
    number: int
    value: bytes
    is_required: bool

    @classmethod
    def of(cls, axis: Axis, number: int, input_hashes: NDArray[np.int64], is_required: bool = True) -> "ShardSeal":
        made_of = f"{axis.embedding.fingerprint} {axis.view} ".encode() + input_hashes.astype("<i8").tobytes()
        return cls(axis, number, hashlib.sha256(made_of).digest()[:_SEAL_BYTES], is_required)

    @property
    def key(self) -> str:
        return self.axis.shard_key(self.number)

    def accepts(self, found: bytes | None) -> bool:
        return found == self.value or (found is None and not self.is_required)


@dataclass(frozen=True)
class Shard:
    """One shard's worth of work. Its inputs are one row group of an open reservation."""

    axis: Axis
    number: int
    reservation: str
    row_group: int
    size: int
    is_sealed: bool

    def inputs(self, workspace: Workspace) -> tuple[pa.Table, ShardSeal]:
        table = read_parquet(workspace, self.reservation, ["text", "image_id", "input_hash"], self.row_group)
        return table, ShardSeal.of(self.axis, self.number, table["input_hash"].to_numpy(), self.is_sealed)


@dataclass(frozen=True)
class Mark:
    """The record that a shard is finished, and of what became of its rows, which are given by their offset in it."""

    failed: dict[int, str]
    truncated: list[int]
    precision: str
    seal: str | None = None
    sha256: str | None = None
    """Of the shard. Format 1 has it in place of the seal."""


def read_mark_of(workspace: Workspace, seal: ShardSeal) -> Mark | None:
    mark = read_mark(workspace, seal.axis.mark_key(seal.number), Mark)
    return mark if mark and mark.seal in (seal.value.hex(), *[None] * (not seal.is_required)) else None


def encode_shard(seal: ShardSeal, vectors: Vectors) -> bytes:
    """Returns a shard in Zarr's format, in a tenth of Zarr's time: each chunk and checksum, the seal, the index."""
    index = np.full((seal.axis.shard_rows // CHUNK_ROWS, 2), _ABSENT_CHUNK, "<u8")
    chunks, offset = [], 0
    for number, start in enumerate(range(0, len(vectors), CHUNK_ROWS)):
        chunk = vectors[start : start + CHUNK_ROWS]
        if len(chunk) < CHUNK_ROWS:
            chunk = np.pad(chunk, [(0, CHUNK_ROWS - len(chunk)), (0, 0)], constant_values=np.nan)
        if not np.isnan(chunk).all():
            chunks.append(_with_checksum(chunk.astype("<f4", copy=False).tobytes()))
            index[number] = offset, len(chunks[-1])
            offset += len(chunks[-1])
    return b"".join([*chunks, _SEAL_START, seal.value, _with_checksum(index.tobytes())])


def read_chunks(span: Span, seal: ShardSeal, numbers: Iterable[int]) -> dict[int, Vectors] | None:
    """Returns chunks by number, but none that is all NaN. None means that the shard is damaged, or is another's."""
    index_bytes = 16 * (seal.axis.shard_rows // CHUNK_ROWS) + _CHECKSUM_BYTES
    tail = span(-(len(_SEAL_START) + _SEAL_BYTES + index_bytes), None)
    found = tail[len(_SEAL_START) : -index_bytes] if tail.startswith(_SEAL_START) else None
    if (index := _checked(tail[-index_bytes:])) is None or not seal.accepts(found):
        return None
    entries = index.view("<u8").reshape(-1, 2).tolist()
    present = {number: entries[number] for number in numbers if entries[number][0] != _ABSENT_CHUNK}
    if not present:
        return {}
    first = min(offset for offset, _ in present.values())
    data, chunks = memoryview(span(first, max(map(sum, present.values())))), {}
    for number, (offset, length) in present.items():
        if (chunk := _checked(data[offset - first :][:length])) is None:
            return None
        chunks[number] = chunk.view("<f4").reshape(CHUNK_ROWS, -1)
    return chunks


def decode_shard(seal: ShardSeal, data: bytes) -> Vectors | None:
    """Returns all of a shard's rows, with NaN where one is unused. None means what it does for `read_chunks`."""
    vectors = np.full((seal.axis.shard_rows // CHUNK_ROWS, CHUNK_ROWS, seal.axis.embedding.width), np.nan, np.float32)
    if (chunks := read_chunks(lambda start, end: data[start:end], seal, range(len(vectors)))) is None:
        return None
    for number, chunk in chunks.items():
        vectors[number] = chunk
    return vectors.reshape(seal.axis.shard_rows, -1)


def commit_shard(
    workspace: Workspace,
    seal: ShardSeal,
    vectors: Vectors,
    reasons: Mapping[int, str],
    truncated: Sequence[int],
    precision: str,
) -> None:
    """Stores the vectors and then the mark. Failed rows are NaN, each with its reason in `reasons`."""
    if not np.isnan(vectors).all() and not workspace.create(seal.key, data := encode_shard(seal, vectors)):
        # An earlier attempt got this far. If its vectors are sound they stand, and the mark must describe them.
        if (earlier := decode_shard(seal, workspace.read(seal.key))) is None:
            workspace.write(seal.key, data)
        else:
            vectors = earlier[: len(vectors)]
    empty = np.flatnonzero(np.isnan(vectors).any(axis=1)).tolist()
    failed = {offset: reasons.get(offset, "it failed in an attempt that was cut short") for offset in empty}
    key, mark = seal.axis.mark_key(seal.number), Mark(failed, list(truncated), precision, seal.value.hex())
    if not workspace.create(key, json_bytes(asdict(mark))) and not read_mark_of(workspace, seal):
        workspace.write(key, json_bytes(asdict(mark)))


def _with_checksum(data: bytes) -> bytes:
    return data + int(google_crc32c.value(data)).to_bytes(_CHECKSUM_BYTES, "little")


def _checked(data: bytes | memoryview) -> NDArray[np.uint8] | None:
    content, checksum = np.frombuffer(data[:-_CHECKSUM_BYTES], np.uint8), data[-_CHECKSUM_BYTES:]
    return content if len(content) and google_crc32c.value(content) == int.from_bytes(checksum, "little") else None
