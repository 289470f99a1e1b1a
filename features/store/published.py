"""The store as readers see it: one snapshot of its metadata, and the arrays that it describes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray
from zarr.storage import FsspecStore, LocalStore

from ...storage.errors import DamagedError, MissingVectorsError
from ...storage.files import filesystem, is_local, plain_errors
from ...storage.workspace import Workspace
from . import local_cache
from .layout import ROOT, Axis, Group
from .shards import Vectors


class PublishedGroup:
    def __init__(self, workspace: Workspace, arrays: zarr.Group, cache: Workspace | None) -> None:
        self._cache = cache
        self._workspace = workspace
        self._arrays = arrays
        self.group = Group.from_json(dict(arrays.attrs))

    @cached_property
    def rows(self) -> "pd.Series[int]":
        """The row of each meme that has its vectors, by id."""
        ready = np.flatnonzero(self._index("ready"))
        rows = pd.Series(ready, index=pd.Index(self._index("meme_id")[ready].tolist(), dtype="str"))
        return rows[~rows.index.duplicated(keep="last")]

    def vectors(self, view: str, rows: NDArray[np.integer[Any]]) -> Vectors:
        """One vector for each of these meme rows. Where the store has none, it is NaN."""
        axis = next(axis for axis in self.group.axes if axis.view == view)
        if view == "template":
            rows = self._template_index[rows]
        distinct, places = np.unique(rows, return_inverse=True)
        return self._read_rows(axis, distinct)[places]

    @cached_property
    def _template_index(self) -> NDArray[np.integer[Any]]:
        index = self._index("template_index")
        if (index[self.rows.to_numpy()] < 0).any():  # a lost chunk reads as -1, which would mean the last template
            raise self._damaged("template_index")
        return index

    def _index(self, name: str) -> NDArray[Any]:
        with self._reading(name) as array:
            return np.asarray(array[:])

    def _read_rows(self, axis: Axis, rows: NDArray[np.integer[Any]]) -> Vectors:
        if self._cache:
            return local_cache.read_rows(self._workspace, self._cache, axis, rows)
        with self._reading(str(axis.view)) as array:
            return np.asarray(array.oindex[rows])

    @contextmanager
    def _reading(self, name: str) -> Iterator[Any]:
        try:
            with plain_errors(self._workspace.url):
                yield self._arrays[name]
        except (ValueError, RuntimeError) as error:
            raise self._damaged(name) from error

    def _damaged(self, name: str) -> MissingVectorsError:
        return MissingVectorsError(
            f"{ROOT}/{self.group.name}/{name} is damaged. Run `memetrics verify --repair`, then `{self.group.command}`."
        )


def open_published(workspace: Workspace, cache: Workspace | None = None) -> dict[str, PublishedGroup]:
    if not workspace.exists(f"{ROOT}/zarr.json"):
        return {}
    url = workspace.url_of(ROOT)
    with plain_errors(workspace.url):
        if is_local(url):
            store: Any = LocalStore(url, read_only=True)
        else:
            fs, path = filesystem(url, workspace.storage_options)
            store = FsspecStore.from_mapper(fs.get_mapper(path), read_only=True)
        try:
            root = zarr.open_group(store, mode="r", zarr_format=3, use_consolidated=True)
        except ValueError as error:
            raise DamagedError.at(f"{url}/zarr.json") from error
        return {name: PublishedGroup(workspace, arrays, cache) for name, arrays in sorted(root.groups())}
