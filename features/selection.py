"""Some of a workspace's memes, and their features in whichever form an analyst works with."""

import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ..analysis.learning.folds import NO_CLASS
from ..corpus.copies import fold_groups, with_copies
from ..corpus.schema import captions, with_columns
from ..storage.errors import InputError, naming_extras, some_of
from ..storage.workspace import Workspace
from .cache import Cache, Sample
from .columns import count_templates, stored_columns
from .likeness import near_duplicates, nearest_memes, read_directions, with_distances
from .publication import ColumnChoice, publish_dataset
from .recipes import Recipe
from .store.layout import Vectors

if TYPE_CHECKING:
    import xarray


class Selection:
    """Memes in the order of their ids. Get one from `Features.select`.

    >>> features.select(template="t0").ids
    ['m0-0', 'm0-1', 'm0-2', 'm0-3']
    """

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
        count = count_templates(self._memes)
        templates = f" on {count:,} templates" if count else ""
        return f"Selection of {len(self):,} memes{templates}{dropped}"

    def drop_missing(self, recipe: str) -> "Selection":
        """Returns the selection without the memes that lack one of the recipe's vectors, and warns of any.

        Args:
            recipe: Blocks joined by `+`.

        >>> features.select().drop_missing("plain").dropped
        []
        """
        complete = self._recipe(recipe).covers(self._cache, self._memes["meme_id"])
        lost = self._memes["meme_id"].filter(~complete).to_pylist()
        if lost:
            warnings.warn(
                f"Dropped {len(lost):,} of {len(self):,} memes without a vector: {some_of(lost)}.", stacklevel=2
            )
        return Selection(self._cache, self._memes.filter(complete), self._labels, [*self.dropped, *lost])

    def memes(self) -> pd.DataFrame:
        """Returns each meme's template, caption, `group` for folds, any class, score and split, and other columns.

        >>> features.select().memes().loc["m2-0", "template"]
        't2'
        """
        own, further = stored_columns(self._cache.workspace, self._memes)
        rest = pa.table({"meme_id": self._memes["meme_id"], **own, **further}).to_pandas()
        return describe(self._in_fold_groups).join(rest.set_index("meme_id"))

    def to_numpy(self, recipe: str) -> Vectors:
        """Returns one float32 row of features for each meme.

        Args:
            recipe: Blocks joined by `+`.

        >>> features.select(template="t0").to_numpy("minilm").shape
        (4, ...)
        """
        return self._recipe(recipe).matrix(Sample(self._cache, self._memes["meme_id"].combine_chunks()))

    def to_pandas(self, recipe: str) -> pd.DataFrame:
        """Returns the features as a data frame, indexed by id.

        Args:
            recipe: Blocks joined by `+`.

        >>> list(features.select().to_pandas("minilm").columns[:2])
        ['minilm_0', 'minilm_1']
        """
        frame = pd.DataFrame(self.to_numpy(recipe), pd.Index(self.ids, name="meme_id"), copy=False)
        return frame.add_prefix(f"{recipe}_")

    def to_xarray(self, recipe: str) -> "xarray.DataArray":
        """Returns the features with each meme's template, caption and any label as coordinates.

        Args:
            recipe: Blocks joined by `+`.

        >>> features.select().to_xarray("minilm").dims
        ('meme_id', 'feature')
        """
        import xarray

        memes = describe(self._in_fold_groups).drop(columns="boxes")
        columns = {name: ("meme_id", values.to_numpy()) for name, values in memes.items()}
        coordinates = {"meme_id": self.ids, **columns}
        return xarray.DataArray(self.to_numpy(recipe), coordinates, ("meme_id", "feature"), name=recipe)

    @naming_extras()
    def to_dask(self, recipe: str, chunk_rows: int = 50_000) -> Any:
        """Returns the features as a lazy Dask array. Each chunk is read where it is computed.

        Args:
            recipe: Blocks joined by `+`.
            chunk_rows: The memes in each chunk.

        >>> features.select().to_dask("minilm", chunk_rows=10).chunks[0]
        (10, 10, 4)
        """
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

    @naming_extras()
    def to_torch(self, recipe: str) -> Any:
        """Returns a `TensorDataset` of the features, and of the classes if labels were selected. No class is -1.

        Args:
            recipe: Blocks joined by `+`.

        >>> x, y = features.select(labels="humor").to_torch("minilm").tensors
        """
        import torch

        labels = [torch.tensor(self._memes["label"].fill_null(NO_CLASS).to_pylist())] if self._labels else []
        return torch.utils.data.TensorDataset(torch.from_numpy(self.to_numpy(recipe)), *labels)

    def neighbours(self, recipe: str, count: int = 10, *, set: str | None = None) -> pd.DataFrame:
        """Returns each meme's nearest in the workspace, the nearest first: a `meme_id`, `neighbour` and `cosine`.

        Args:
            recipe: Blocks joined by `+`. Over several parts, `cosine` is the mean, so each has the same say.
            count: How many to give each meme. It is never its own neighbour.
            set: The name of a set to search. Only memes that have the recipe's vectors are searched.

        >>> features.select(template="t0").neighbours("minilm", count=3).shape
        (12, 3)
        """
        parsed = with_distances(recipe, self._cache)
        queries = read_directions(self._cache, parsed, self._memes["meme_id"].combine_chunks())
        return nearest_memes(self._cache, parsed, queries, self.ids, count, set)

    def near_duplicates(self, recipe: str, min_cosine: float = 0.95) -> pd.DataFrame:
        """Returns the pairs among these memes that are alike, the likest first: a `first`, `second` and `cosine`.

        Up to 20,000 memes it finds every pair. Beyond that it misses a few, and more as `min_cosine` falls.

        Args:
            recipe: Blocks joined by `+`. Over several parts, `cosine` is the mean.
            min_cosine: How alike two memes must be.

        >>> list(features.select().near_duplicates("minilm").columns)
        ['first', 'second', 'cosine']
        """
        return near_duplicates(self._cache, with_distances(recipe, self._cache), self._memes, min_cosine)

    def publish(
        self,
        folder: str | Path,
        folds: int = 10,
        *,
        columns: str | Iterable[str] = (),
        without: str | Iterable[str] = (),
        images: bool = False,
    ) -> None:
        """Writes `memes.parquet` and a data card, with the memes' captions, labels and predictions.

        Args:
            folder: Where to write them. It must hold no other data set.
            folds: How many folds to make. No template or copy is in two. Memes that have splits get no folds.
            columns: The sources' further columns to add. None goes out unasked, since they may name people.
            without: Columns to leave out, by their published names.
            images: Also copy the memes' images into `images/`, byte for byte. Check that you may share them.

        >>> features.select(labels="humor").publish("published", folds=3)
        """
        if not self._labels:
            raise InputError("A data set needs labels. Select them: features.select(labels=NAME).publish(...).")
        choice = ColumnChoice(added=_listed(columns), left_out=_listed(without), images=images)
        publish_dataset(self._cache.workspace, self._labels, self._memes, folds, choice, Workspace(folder))

    @cached_property
    def _in_fold_groups(self) -> pa.Table:
        """The memes with their groups for folds. That is null for a copy on another template than the first."""
        groups = fold_groups(with_copies(self._cache.corpus, self._memes))
        return with_columns(self._memes, {"group": groups.dictionary_decode()})

    def _recipe(self, text: str) -> Recipe:
        return Recipe.parse(text, self._cache.embeddings)


def arrays_of(chosen: Selection, recipe: str) -> tuple[Vectors, NDArray[np.int64], NDArray[np.str_]]:
    """Returns features, classes and groups, without the cost of reading the memes' other columns."""
    memes = chosen._in_fold_groups
    ungrouped = memes["group"].null_count
    if ungrouped:
        warnings.warn(f"Left out {ungrouped:,} memes that copy a meme on another template.", stacklevel=3)
        memes = memes.filter(memes["group"].is_valid())
    x = chosen._recipe(recipe).matrix(Sample(chosen._cache, memes["meme_id"].combine_chunks()))
    return x, np.array(memes["label"], np.int64), np.array(memes["group"], str)


def describe(memes: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = memes.append_column("caption", captions(memes["boxes"])).to_pandas()
    return frame.set_index("meme_id")


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _read_chunk(workspace: Workspace, recipe: str, ids: list[str]) -> Vectors:
    cache = Cache(workspace)
    return Recipe.parse(recipe, cache.embeddings).matrix(Sample(cache, pa.array(ids, pa.string())))
