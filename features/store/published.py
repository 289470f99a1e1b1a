"""The store as readers see it: one snapshot of its metadata, and the arrays that it describes."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import zarr
from numpy.typing import NDArray
from zarr.storage import FsspecStore, LocalStore

from ...storage.errors import DamagedError, MissingVectorsError
from ...storage.files import filesystem, is_local, plain_errors
from ...storage.workspace import Workspace
from .layout import ROOT, Embedding, Vectors
from .reading import Rows, read_rows


class PublishedEmbedding:
    def __init__(self, workspace: Workspace, arrays: zarr.Group, copies: Workspace | None) -> None:
        self._copies = copies
        self._workspace = workspace
        self._arrays = arrays
        self.embedding = Embedding.from_json(dict(arrays.attrs))

    def __len__(self) -> int:
        """Counts the memes that have their vectors."""
        return int(pc.count_distinct(self._ready[0]).as_py())

    def rows_of(self, ids: pa.Array) -> Rows:
        """Returns each meme's row, or -1 if it has no vectors."""
        known, rows = self._ready
        return np.append(rows, -1)[np.asarray(pc.index_in(ids, known).fill_null(-1), np.intp)]

    def vectors(self, view: str, rows: Rows) -> Vectors:
        """Returns one vector for each of these meme rows. Where the store has none, it is NaN."""
        axis = next(axis for axis in self.embedding.axes if axis.view == view)
        return read_rows(
            self._workspace, axis, self._template_index[rows] if view == "template" else rows, self._copies
        )

    @cached_property
    def _ready(self) -> tuple[pa.Array, Rows]:
        """The ids and the numbers of the finished rows, newest first."""
        rows = np.flatnonzero(self._index("ready"))[::-1].copy()
        return pa.array(self._index("meme_id").tolist(), pa.string()).take(rows), rows

    @cached_property
    def _template_index(self) -> Rows:
        index = self._index("template_index")
        if (index[self._ready[1]] < 0).any():  # a lost chunk reads as -1, which would mean the last template
            raise self._damaged("template_index")
        return index

    def _index(self, name: str) -> NDArray[Any]:
        try:
            with plain_errors(self._workspace.url):
                array: Any = self._arrays[name]
                return np.asarray(array[:])
        except (ValueError, RuntimeError) as error:
            raise self._damaged(name) from error

    def _damaged(self, name: str) -> MissingVectorsError:
        return MissingVectorsError(
            f"{ROOT}/{self.embedding.name}/{name} is damaged. "
            f"Run `memetrics verify --repair`, then `{self.embedding.command}`."
        )


def open_published(workspace: Workspace, copies: Workspace | None = None) -> dict[str, PublishedEmbedding]:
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
        return {name: PublishedEmbedding(workspace, arrays, copies) for name, arrays in sorted(root.groups())}
