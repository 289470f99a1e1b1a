"""Copies of shards on an analyst's own disk. They are named by content, so none can be stale."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...storage.workspace import Workspace
from .layout import Axis
from .shards import Vectors, decode_shard, read_marks


def read_rows(workspace: Workspace, cache: Workspace, axis: Axis, rows: NDArray[np.integer[Any]]) -> Vectors:
    """The vectors of these rows, with NaN where the store has none."""
    vectors = np.full((len(rows), axis.group.width), np.nan, np.float32)
    shard_of_row, offsets = np.divmod(rows, axis.shard_rows)
    shards = np.unique(shard_of_row).tolist()
    for shard, mark in zip(shards, read_marks(workspace, axis, shards), strict=True):
        if mark and mark.sha256 and (data := _shard_bytes(workspace, cache, axis.shard_key(shard), mark.sha256)):
            inside = shard_of_row == shard
            vectors[inside] = decode_shard(axis, data)[offsets[inside]]
    return vectors


def _shard_bytes(workspace: Workspace, cache: Workspace, key: str, sha256: str) -> bytes | None:
    for place, name in ((cache, sha256), (workspace, key)):
        data = place.read_if_present(name)
        if data and hashlib.sha256(data).hexdigest() == sha256:
            if place is workspace:
                cache.write(sha256, data)
            return data
    return None
