"""Reads rows straight from the shards' bytes. Zarr's own indexing is several times slower on so many small chunks."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...storage.files import is_local
from ...storage.workspace import Workspace
from .layout import CHUNK_ROWS, Axis, Vectors
from .shards import ShardSeal, Span, decode_shard, read_chunks

_THREADS_ON_DISK = min(4, os.cpu_count() or 1)
_THREADS_ON_A_SERVER = 16

Rows = NDArray[np.integer[Any]]


def seals_of(axis: Axis, rows: pa.Table) -> dict[int, ShardSeal]:
    """Returns the seal of each shard by its number, from all the rows of some reservations."""
    shards = rows["row"].to_numpy() // axis.shard_rows
    hashes = rows["input_hash"].to_numpy()
    return {number: ShardSeal.of(axis, number, hashes[start:stop]) for number, start, stop in _runs(shards)}


def read_rows(
    workspace: Workspace, axis: Axis, seals: Mapping[int, ShardSeal], rows: Rows, copies: Workspace | None = None
) -> Vectors:
    """Returns the vectors of these rows, with NaN where a shard is lost, damaged or made of other inputs."""
    vectors = np.empty((len(rows), axis.embedding.width), np.float32)
    order = np.argsort(rows)
    ordered = rows[order]

    def fill(run: tuple[int, int, int]) -> None:
        shard, start, stop = run
        places = order[start:stop]
        offsets = ordered[start:stop] % axis.shard_rows
        first = offsets[0] // CHUNK_ROWS
        last = offsets[-1] // CHUNK_ROWS
        chunks = None
        with suppress(FileNotFoundError):
            chunks = read_chunks(_span_of(workspace, seals[shard], copies), seals[shard], first, last + 1)
        if chunks is None:
            vectors[places] = np.nan
            return
        offsets -= first * CHUNK_ROWS
        # Chunks that are wanted whole are copied once, and not twice.
        whole = len(offsets) // CHUNK_ROWS if np.array_equal(offsets, np.arange(len(offsets))) else 0
        vectors[places[: whole * CHUNK_ROWS].reshape(whole, CHUNK_ROWS)] = chunks[:whole]
        vectors[places[whole * CHUNK_ROWS :]] = chunks[np.divmod(offsets[whole * CHUNK_ROWS :], CHUNK_ROWS)]

    # On a disk too, since reading and copying leave Python's lock free.
    with ThreadPoolExecutor(_THREADS_ON_DISK if is_local(workspace.url) else _THREADS_ON_A_SERVER) as threads:
        list(threads.map(fill, _runs(ordered // axis.shard_rows)))
    return vectors


def _runs(values: Rows) -> list[tuple[int, int, int]]:
    """Returns each run of equal values as the value, its start and its end."""
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return [(int(values[start]), start, stop) for start, stop in pairwise(edges) if stop > start]


def _span_of(workspace: Workspace, seal: ShardSeal, copies: Workspace | None) -> Span:
    if copies is None:
        return partial(workspace.read, seal.key)
    name = seal.value.hex()  # of what it was made of, so no copy can be stale
    data = copies.read_if_present(name) or b""
    if decode_shard(seal, data) is None:
        data = workspace.read(seal.key)
        copies.write(name, data)
    return lambda start, end: data[start:end]
