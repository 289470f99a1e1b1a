"""A workspace's vectors and memes, looked up by id.

Both are of one version of the corpus. That moves on when an embedding is first read, or compaction has moved it.
"""

import shlex
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..corpus.memes import Corpus
from ..corpus.schema import FINISHED, GENERATED, is_finished
from ..corpus.template_links import grouped_memes, spelt_out
from ..storage.errors import InputError, MissingVectorsError, some_of
from ..storage.migration import for_reading
from ..storage.workspace import Workspace
from .pools import Pools, draws_of
from .store.index import Index, Ready
from .store.layout import Vectors, read_embeddings
from .store.reading import Rows


class _Tables:
    """What is read of one version of the corpus."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self.version = corpus.version

    @cached_property
    def encoded(self) -> pa.Table:
        return grouped_memes(self._corpus, ["template", "template_id", "boxes", GENERATED])

    @cached_property
    def memes(self) -> pa.Table:
        return spelt_out(self.encoded.drop_columns(GENERATED))

    @cached_property
    def finished(self) -> pa.Array:
        memes = self._corpus.read([FINISHED])
        return memes["meme_id"].filter(is_finished(memes)).combine_chunks()

    @cached_property
    def pools(self) -> Pools:
        return Pools(self.encoded, draws_of(self.encoded))


class Cache:
    """A workspace's vectors and memes. With `copies`, each shard that is read is also kept in that folder."""

    def __init__(self, workspace: Workspace, copies: Workspace | None = None) -> None:
        self.workspace = for_reading(workspace)
        self.corpus = Corpus(self.workspace)
        self.embeddings = read_embeddings(self.workspace)
        self.indexes = {name: Index(self.corpus, embedding, copies) for name, embedding in self.embeddings.items()}
        self._tables = _Tables(self.corpus)

    @property
    def memes(self) -> pa.Table:
        return self._of_corpus().memes

    @property
    def finished(self) -> pa.Array:
        """The ids of the memes that are known only as finished images."""
        return self._of_corpus().finished

    @property
    def authors(self) -> "pd.Series[str]":
        """The model that wrote each generated meme, by its id."""
        memes = spelt_out(
            self._of_corpus().encoded.select(["meme_id", GENERATED]).filter(pc.field(GENERATED).is_valid())
        )
        return pd.Series(memes[GENERATED].to_pylist(), memes["meme_id"].to_pylist(), str, GENERATED)

    @property
    def pools(self) -> Pools:
        return self._of_corpus().pools

    def _of_corpus(self) -> "_Tables":
        if self._tables.version != self.corpus.version:
            self._tables = _Tables(self.corpus)
        return self._tables

    def memes_of(self, ids: pa.Array) -> pa.Table:
        """Returns these memes' template, boxes and group, in the order asked. An unknown id raises."""
        memes = self._of_corpus().encoded.drop_columns(GENERATED)
        memes = memes.filter(pc.is_in(memes["meme_id"], ids))  # so that only these are hashed and copied
        rows = pc.index_in(ids, memes["meme_id"])
        if rows.null_count:
            raise unknown_ids(self.workspace, ids.filter(pc.is_null(rows)).to_pylist())
        return spelt_out(memes).take(rows)

    def has_vectors(self, embedding: str, ids: pa.Array) -> NDArray[np.bool_]:
        return self.indexes[embedding].ready().places_of(ids) >= 0

    def require_vectors(self, embedding: str, ids: pa.Array) -> None:
        """Raises if a vector is missing, naming the command that fills it. It reads none."""
        self._places(embedding, self.indexes[embedding].ready(), ids)

    def vectors(self, embedding: str, view: str, ids: pa.Array) -> Vectors:
        """Returns a vector for each id. If one is missing it raises, naming the command that fills it."""
        index = self.indexes[embedding]
        while True:
            ready = index.ready()
            vectors = index.vectors(ready, view, self._places(embedding, ready, ids))
            is_lost = np.isnan(vectors[:, 0])
            if not (is_lost.any() and index.catch_up(ready)):  # compaction may have moved them
                break
        advice = f"A shard is lost or damaged: run `memetrics verify --repair`, then `{self._command(embedding)}`."
        _require(ids, is_lost, embedding, advice)
        return vectors

    def _places(self, embedding: str, ready: Ready, ids: pa.Array) -> Rows:
        advice = f"If they are in this workspace, `{self._command(embedding)}` fills them or says why not."
        places = ready.places_of(ids)
        _require(ids, places < 0, embedding, advice)
        return places

    def _command(self, embedding: str) -> str:
        return f"{self.embeddings[embedding].command} -w {shlex.quote(self.workspace.url)}"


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
