"""A workspace's cache, which each worker opens once for all of a run's tasks."""

from dataclasses import dataclass, field
from functools import lru_cache

from ...features.cache import Cache
from ...storage.workspace import Workspace


@dataclass(frozen=True)
class WorkerCache:
    run_id: str
    workspace: Workspace = field(compare=False)

    def open(self) -> Cache:
        return _open_cache(self)


@lru_cache(maxsize=1)
def _open_cache(wanted: WorkerCache) -> Cache:
    return Cache(wanted.workspace)
