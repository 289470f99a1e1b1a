"""Copies of shards on an analyst's own disk. They are named by content, so none can be stale."""

import hashlib

from ...storage.workspace import Workspace
from .layout import Axis
from .marks import read_marks


def cached_shard(workspace: Workspace, cache: Workspace, axis: Axis, shard: int) -> bytes:
    """Empty if the shard is lost or damaged."""
    [mark] = read_marks(workspace, axis, [shard])
    if mark and mark.sha256:
        for place, key in ((cache, mark.sha256), (workspace, axis.shard_key(shard))):
            data = place.read_if_present(key)
            if data and hashlib.sha256(data).hexdigest() == mark.sha256:
                if place is workspace:
                    cache.write(mark.sha256, data)
                return data
    return b""
