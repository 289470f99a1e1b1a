"""Some of a workspace's memes, and their features in whichever form an analyst works with."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.schema import captions
from ..storage.errors import InputError, some_of
from ..storage.workspace import Workspace
from .cache import Cache, Sample
from .publication import publish_dataset
from .recipes import Recipe
from .store.layout import Vectors

if TYPE_CHECKING:
    import xarray


class Selection:
    """Memes in the order of their ids. Get one from `Features.select`."""

    def __init__(self, cache: Cache, memes: pa.Table, labels: str | None, dropped: Sequence[str] = ()) -> None:
        self._cache = cache
        self._memes = memes
        self._labels = labels
        self.ids: list[str] = memes["meme_id"].to_pylist()
        self.dropped = list(dropped)
        """The ids that `drop_missing` took out."""

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        dropped = f"; {len(self.dropped):,} dropped for lack of vectors" if self.dropped else ""
        return f"Selection of {len(self):,} memes on {len(pc.unique(self._memes['group'])):,} templates{dropped}"

    def drop_missing(self, recipe: str) -> "Selection":
        """Without the memes that lack one of the recipe's vectors. It warns of how many those are."""
        complete = self._recipe(recipe).covers(self._cache, self._memes["meme_id"])
        if lost := self._memes["meme_id"].filter(~complete).to_pylist():
            warnings.warn(
                f"Dropped {len(lost):,} of {len(self):,} memes without a vector: {some_of(lost)}.", stacklevel=2
            )
        return Selection(self._cache, self._memes.filter(complete), self._labels, [*self.dropped, *lost])

    def memes(self) -> pd.DataFrame:
        """Each meme's template, caption, boxes and `group` for folds, and any label and score, by id."""
        frame: pd.DataFrame = self._memes.append_column("caption", captions(self._memes["boxes"])).to_pandas()
        return frame.set_index("meme_id")

    def to_numpy(self, recipe: str) -> Vectors:
        return self._recipe(recipe).matrix(Sample(self._cache, self._memes["meme_id"].combine_chunks()))

    def to_pandas(self, recipe: str) -> pd.DataFrame:
        return pd.DataFrame(self.to_numpy(recipe), pd.Index(self.ids, name="meme_id"), copy=False)

    def to_xarray(self, recipe: str) -> "xarray.DataArray":
        import xarray

        columns = {name: ("meme_id", values.to_numpy()) for name, values in self.memes().drop(columns="boxes").items()}
        coordinates = {"meme_id": self.ids, **columns}
        return xarray.DataArray(self.to_numpy(recipe), coordinates, ("meme_id", "feature"), name=recipe)

    def to_dask(self, recipe: str, chunk_rows: int = 50_000) -> Any:
        """A lazy Dask array. Each chunk is read where it is computed."""
        import dask.array as da
        from dask.delayed import delayed

        first = self._recipe(recipe).matrix(Sample(self._cache, pa.array(self.ids[:1], pa.string())))
        chunks = [self.ids[start : start + chunk_rows] for start in range(0, len(self), chunk_rows)]
        reads = [delayed(partial(_read_chunk, self._cache.workspace, recipe, ids))() for ids in chunks]
        arrays = [
            da.from_delayed(read, (len(ids), first.shape[1]), np.float32)
            for read, ids in zip(reads, chunks, strict=True)
        ]
        return da.concatenate(arrays) if arrays else da.from_array(first)

    def to_torch(self, recipe: str) -> Any:
        """A `TensorDataset` of the features, and of the classes if labels were selected."""
        import torch

        labels = [torch.tensor(self._memes["label"].to_pylist())] if self._labels else []
        return torch.utils.data.TensorDataset(torch.from_numpy(self.to_numpy(recipe)), *labels)

    def publish(self, folder: str | Path, folds: int = 10) -> None:
        """Writes `memes.parquet` and a data card, with the selected memes' captions, scores, anchors and folds."""
        if not self._labels:
            raise InputError("A data set needs labels. Select them: features.select(labels=NAME).publish(...).")
        publish_dataset(self._cache.workspace, self._labels, self._memes, folds, Workspace(folder))

    def _recipe(self, text: str) -> Recipe:
        return Recipe.parse(text, self._cache.groups)


def _read_chunk(workspace: Workspace, recipe: str, ids: list[str]) -> Vectors:
    cache = Cache(workspace)
    return Recipe.parse(recipe, cache.groups).matrix(Sample(cache, pa.array(ids, pa.string())))
