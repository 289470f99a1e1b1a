"""Works out which memes a search has."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ...features.store.layout import Vectors
from ...storage.errors import InputError, quoted, suggest
from ..expressions.evaluation import truths
from ..expressions.parsing import Expression
from .catalog import Catalog, Mask, Rows
from .likeness import Likeness, Space, spaces_of
from .searches import WORDS, Search
from .words import Words

_SEARCHES_KEPT = 16


@dataclass(frozen=True)
class Found:
    rows: Rows
    space: Space | None = None
    cosines: NDArray[np.float32] | None = None
    """In a search by likeness, one for each row."""
    unsearched: int = 0
    """The memes that such a search passed over, for lack of a vector."""


class Finder:
    """`picture` gives the image file that has a hash."""

    def __init__(self, catalog: Catalog, picture: Callable[[str], bytes]) -> None:
        self.catalog = catalog
        self._picture = picture
        self._likeness = Likeness(catalog)
        self._found = lru_cache(_SEARCHES_KEPT)(self._find)
        self.confusion = lru_cache(_SEARCHES_KEPT)(self._confusion)

    @cached_property
    def words(self) -> Words:
        return Words(self.catalog.field("caption").values)

    def find(self, search: Search) -> Found:
        space = self._space(search) if search.is_by_likeness else None
        return self._found(search, space, self._likeness.version(space) if space else 0)

    def flags(self, search: Search) -> Mask:
        """Flags the memes that pass the search's filters and have its words."""
        catalog = self.catalog
        chosen = np.ones(len(self.catalog), bool)
        if search.set:
            if search.set not in catalog.sets:
                raise InputError(f"There is no set {quoted(search.set)}. {suggest(search.set, catalog.sets)}")
            chosen &= np.asarray(catalog.field(catalog.sets[search.set]).values)
        for name, value in search.filters:
            chosen &= catalog.having(name, value)
        if search.where:
            chosen &= np.asarray(truths(Expression(search.where), catalog.names).fill_null(False))
        if search.words:
            found = self.words.having(search.q)
            with suppress(InputError):
                found[catalog.row_of(search.q.strip())] = True
            chosen &= found
        return chosen

    def _confusion(self, answers: str, search: Search, *, only_unseen: bool = False) -> NDArray[np.intp]:
        found = self.catalog.answers[answers]
        among = self.flags(search)
        return found.confusion(among & ~found.is_seen if only_unseen else among)

    def _find(self, search: Search, space: Space | None, version: int) -> Found:
        chosen = self.flags(search)
        if space is None and search.sort:
            order = self.catalog.order(search.sort, search.order == "ascending")
            return Found(order.compress(chosen.take(order)))
        if space is None:
            return Found(np.flatnonzero(chosen))
        if search.like:
            chosen[self.catalog.row_of(search.like)] = False
        vector = self._vector(search, space, version)
        rows, cosines, unsearched = self._likeness.nearest(space, version, vector, np.flatnonzero(chosen))
        return Found(rows, space, cosines, unsearched)

    def _vector(self, search: Search, space: Space, version: int) -> Vectors:
        if search.like:
            return self._likeness.of_meme(space, version, self.catalog.row_of(search.like))
        return self._likeness.of_query(space, self._picture(search.picture) if search.picture else search.q)

    def _space(self, search: Search) -> Space:
        fitting = {
            name: space
            for name, space in spaces_of(self.catalog.workspace).items()
            if search.like or (space.takes_pictures if search.picture else space.takes_text)
        }
        if not fitting:
            encoder = "clip" if search.picture else "minilm"
            raise InputError(f"This search needs vectors. Run `memetrics embed --encoder {encoder}`.")
        if search.by in ("", WORDS):
            return next(iter(fitting.values()))
        if search.by not in fitting:
            raise InputError(f"This search cannot go by {quoted(search.by)}. {suggest(search.by, fitting)}")
        return fitting[search.by]
