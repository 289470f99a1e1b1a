"""Reads rows straight from the shards' bytes. Zarr's own indexing is several times slower on so many small chunks."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from ...storage.workspace import Workspace
from .layout import ABSENT_CHUNK, CHECKSUM_BYTES, CHUNK_ROWS, Axis, Vectors, read_marks

Rows = NDArray[np.integer[Any]]
Span = Callable[[int, int | None], bytes]
"""Gives a shard's bytes between two positions, as a slice would."""


def read_rows(workspace: Workspace, axis: Axis, rows: Rows, copies: Workspace | None = None) -> Vectors:
    """Returns the vectors of these rows, with NaN where a shard is lost or fails its checksum."""
    vectors = np.empty((len(rows), axis.embedding.width), np.float32)

    def fill(places: Rows) -> None:
        shard = int(rows[places[0]]) // axis.shard_rows
        by_chunk = _runs(places, rows[places] // CHUNK_ROWS)
        numbers = [int(rows[run[0]]) % axis.shard_rows // CHUNK_ROWS for run in by_chunk]
        chunks: dict[int, Vectors] = {}
        with suppress(FileNotFoundError):
            chunks = _read_chunks(_span_of(workspace, axis, shard, copies), axis, numbers)
        for number, run in zip(numbers, by_chunk, strict=True):
            vectors[run] = chunks[number][rows[run] % CHUNK_ROWS] if number in chunks else np.nan

    order = np.argsort(rows, kind="stable")
    workspace.concurrently(fill, _runs(order, rows[order] // axis.shard_rows))
    return vectors


def _runs(places: Rows, keys: Rows) -> list[Rows]:
    return np.split(places, np.flatnonzero(np.diff(keys)) + 1) if len(places) else []


def _span_of(workspace: Workspace, axis: Axis, shard: int, copies: Workspace | None) -> Span:
    if copies is None:
        return partial(workspace.read, axis.shard_key(shard))
    data = _copied_shard(workspace, copies, axis, shard)
    return lambda start, end: data[start:end]


def _copied_shard(workspace: Workspace, copies: Workspace, axis: Axis, shard: int) -> bytes:
    """Returns a shard's bytes by way of a local copy, or no bytes if it is lost or damaged."""
    [mark] = read_marks(workspace, axis, [shard])
    if mark and mark.sha256:  # copies are named by content, so none can be stale
        for place, key in ((copies, mark.sha256), (workspace, axis.shard_key(shard))):
            data = place.read_if_present(key)
            if data and hashlib.sha256(data).hexdigest() == mark.sha256:
                if place is workspace:
                    copies.write(mark.sha256, data)
                return data
    return b""


def _read_chunks(span: Span, axis: Axis, numbers: list[int]) -> dict[int, Vectors]:
    """Returns the sound chunks by number. A shard ends with each one's offset and length; one of only NaN is absent."""
    index = _checked(span(-(16 * (axis.shard_rows // CHUNK_ROWS) + CHECKSUM_BYTES), None))
    if index is None:
        return {}
    entries = index.view("<u8").reshape(-1, 2).tolist()
    present = {number: entries[number] for number in numbers if entries[number][0] != ABSENT_CHUNK}
    if not present:
        return {}
    first = min(offset for offset, _ in present.values())
    data = memoryview(span(first, max(map(sum, present.values()))))
    chunks = {number: _checked(data[offset - first :][:length]) for number, (offset, length) in present.items()}
    return {number: each.view("<f4").reshape(CHUNK_ROWS, -1) for number, each in chunks.items() if each is not None}


def _checked(data: bytes | memoryview) -> NDArray[np.uint8] | None:
    content, checksum = np.frombuffer(data[:-CHECKSUM_BYTES], np.uint8), data[-CHECKSUM_BYTES:]
    return content if len(content) and google_crc32c.value(content) == int.from_bytes(checksum, "little") else None
