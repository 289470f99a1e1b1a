"""Finds the memes nearest to a meme, a text or a picture, among the cached vectors."""

import threading
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...analysis.humor.context import unit
from ...corpus.image_bytes import image_id_of
from ...corpus.schema import as_shown
from ...features.cache import Cache
from ...features.store.layout import Embedding, Vectors, read_embeddings
from ...features.store.ledger import Ledger
from ...storage.errors import InputError, naming_extras, quoted
from ...storage.workspace import Workspace
from .catalog import Catalog, Rows

NEAREST = 1000
_SUBJECTS = {
    "caption": "captions",
    "rendered": "finished images",
    "template": "pictures",
    "meme": "whole memes",
    "whole": "whole memes",
}
_MADE_FOR_SEARCH = ("minilm", "mpnet", "text", "siglip", "clip")
_READ_AT_ONCE = 100_000


@dataclass(frozen=True)
class Space:
    """One view of one embedding."""

    embedding: Embedding
    view: str

    @property
    def name(self) -> str:
        return f"{self.embedding.name}-{self.view}" if len(self.embedding.views) > 1 else self.embedding.name

    @property
    def title(self) -> str:
        untrained = ", untrained" if self.embedding.untrained else ""
        return f"{_SUBJECTS[self.view]} ({self.embedding.name}{untrained})"

    @property
    def takes_pictures(self) -> bool:
        return self.view in ("template", "rendered")

    @property
    def takes_text(self) -> bool:
        return self.view == "caption" or (self.takes_pictures and self.embedding.shared_space)


def spaces_of(workspace: Workspace) -> dict[str, Space]:
    """Returns the spaces that can be searched, by name, the most useful first."""

    def rank(space: Space) -> tuple[int, int]:
        encoder = space.embedding.encoder
        return list(_SUBJECTS).index(space.view), (*_MADE_FOR_SEARCH, encoder).index(encoder)

    embeddings = [each for each in read_embeddings(workspace).values() if not each.question]
    spaces = [Space(each, view) for each in embeddings for view in each.views]
    return {space.name: space for space in sorted((each for each in spaces if each.view in _SUBJECTS), key=rank)}


@dataclass(frozen=True)
class _Held:
    vectors: Vectors
    """Of unit length. Memes on one template share its picture's."""
    places: Rows
    """Where each row of the catalog has its vector, or -1."""


class Likeness:
    """Holds the vectors of the last two spaces that were searched."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._lock = threading.Lock()
        self._read_once = lru_cache(2)(self._read)

    def version(self, space: Space) -> int:
        """Returns a number that changes when `embed` adds to the space."""
        return Ledger(self._catalog.workspace, space.embedding).manifest.version

    def of_meme(self, space: Space, version: int, row: int) -> Vectors:
        held = self._held(space, version)
        place = held.places[row]
        if place < 0:
            meme = quoted(self._catalog.ids[row].as_py())
            embedding = space.embedding
            raise InputError(f"The meme {meme} has no {embedding.name} vector. Run `{embedding.command}`.")
        return np.array(held.vectors[place])

    def of_query(self, space: Space, query: str | bytes) -> Vectors:
        """Embeds a text or an image file, in this process."""
        with naming_extras(), self._lock:
            from ...features.typed import embed_typed

            inputs = [(query, None) if isinstance(query, str) else (None, image_id_of(query))]
            image = None if isinstance(query, str) else query
            return np.array(unit(embed_typed(self._catalog.workspace, space.embedding, inputs, image))[0])

    def nearest(
        self, space: Space, version: int, vector: Vectors, among: Rows
    ) -> tuple[Rows, NDArray[np.float32], int]:
        """Returns the nearest of these rows, one for each vector, with their cosines, and how many have no vector."""
        held = self._held(space, version)
        searched = among[held.places[among] >= 0][::-1]
        first_rows = np.full(len(held.vectors), -1)
        first_rows[held.places[searched]] = searched
        places = np.flatnonzero(first_rows >= 0)
        cosines = (held.vectors @ vector)[places]
        best = np.argpartition(-cosines, NEAREST)[:NEAREST] if len(places) > NEAREST else np.arange(len(places))
        best = best[np.lexsort((best, -cosines[best]))]
        return first_rows[places[best]], cosines[best], len(among) - len(searched)

    def _held(self, space: Space, version: int) -> _Held:
        with self._lock:
            return self._read_once(space, version)

    def _read(self, space: Space, _: int) -> _Held:
        cache = Cache(self._catalog.workspace)
        ids = self._catalog.ids.combine_chunks()
        name = space.embedding.name
        ready = np.flatnonzero(cache.has_vectors(name, ids))
        places = np.full(len(ids), -1)
        read = ready
        places[ready] = np.arange(len(ready))
        if space.view == "template":
            pictures = as_shown(self._catalog.memes)["template_id"].take(pa.array(ready))
            codes = np.asarray(pc.dictionary_encode(pictures.combine_chunks(), "encode").indices)
            places[ready] = codes
            read = ready[np.unique(codes, return_index=True)[1]]
        vectors = np.empty((len(read), space.embedding.width), np.float32)
        for start in range(0, len(read), _READ_AT_ONCE):
            some = slice(start, start + _READ_AT_ONCE)
            vectors[some] = unit(cache.vectors(name, space.view, ids.take(read[some])))
        return _Held(vectors, places)
