"""One snapshot of a workspace's vectors and memes, looked up by id."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..corpus.memes import Corpus
from ..corpus.schema import FINISHED, is_finished
from ..corpus.template_links import grouped_memes
from ..storage.errors import InputError, MissingVectorsError, some_of
from ..storage.workspace import Workspace
from .pools import Pools
from .store.index import Index
from .store.layout import Vectors, read_embeddings


class Cache:
    """A workspace's vectors and memes. With `copies`, each shard that is read is also kept in that folder."""

    def __init__(self, workspace: Workspace, copies: Workspace | None = None) -> None:
        workspace.check()
        self.workspace, self.corpus, self.embeddings = workspace, Corpus(workspace), read_embeddings(workspace)
        self.indexes = {name: Index(self.corpus, embedding, copies) for name, embedding in self.embeddings.items()}

    @cached_property
    def memes(self) -> pa.Table:
        return grouped_memes(self.corpus)

    @cached_property
    def finished(self) -> pa.Array:
        """The ids of the memes that are known only as finished images."""
        memes = self.corpus.read([FINISHED])
        return memes["meme_id"].filter(is_finished(memes)).combine_chunks()

    @cached_property
    def pools(self) -> Pools:
        return Pools(self.memes)

    def memes_of(self, ids: pa.Array) -> pa.Table:
        """Returns these memes' template, boxes and group, in the order asked. An unknown id raises."""
        rows = pc.index_in(ids, self.memes["meme_id"])
        if rows.null_count:
            raise unknown_ids(self.workspace, ids.filter(pc.is_null(rows)).to_pylist())
        return self.memes.take(rows)

    def has_vectors(self, embedding: str, ids: pa.Array) -> NDArray[np.bool_]:
        return self.indexes[embedding].places_of(ids) >= 0

    def vectors(self, embedding: str, view: str, ids: pa.Array) -> Vectors:
        """Returns a vector for each id. If one is missing it raises, naming the command that fills it."""
        index = self.indexes[embedding]
        command = f"{index.embedding.command} -w {self.workspace.url}"
        while True:
            places = index.places_of(ids)
            advice = f"If they are in this workspace, `{command}` fills them or says why not."
            _require(ids, places < 0, embedding, advice)
            is_lost = np.isnan((vectors := index.vectors(view, places))[:, 0])
            if not (is_lost.any() and index.catch_up()):  # compaction may have moved them
                break
        advice = f"A shard is lost or damaged: run `memetrics verify --repair`, then `{command}`."
        _require(ids, is_lost, embedding, advice)
        return vectors


class Sample:
    """The memes that a recipe is applied to."""

    def __init__(self, cache: Cache, ids: pa.Array) -> None:
        self.cache = cache
        self.ids = ids

    @cached_property
    def memes(self) -> pa.Table:
        return self.cache.memes_of(self.ids)

    def vectors(self, embedding: str, view: str) -> Vectors:
        return self.cache.vectors(embedding, view, self.ids)


def unknown_ids(workspace: Workspace, ids: list[str]) -> InputError:
    return InputError(f"No meme in {workspace.url} has the id {some_of(ids)}. `features.ids()` lists them.")


def _require(ids: pa.Array, missing: NDArray[np.bool_], embedding: str, advice: str) -> None:
    if missing.any():
        named = some_of(ids.filter(missing).to_pylist())
        raise MissingVectorsError(
            f"{missing.sum():,} of {len(ids):,} memes have no {embedding} vector: {named}. {advice}"
        )
