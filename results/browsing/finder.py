"""Works out which memes a view has."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ...features.store.layout import Vectors
from ...storage.errors import InputError, quoted, suggest
from ..expressions.evaluation import truths
from .catalog import Catalog, Mask, Rows
from .likeness import Likeness, Space, spaces_of
from .views import WORDS, View
from .words import Words

_VIEWS_KEPT = 16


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
        self.catalog, self._picture, self._likeness = catalog, picture, Likeness(catalog)
        self._found = lru_cache(_VIEWS_KEPT)(self._find)
        self.confusion = lru_cache(_VIEWS_KEPT)(self._confusion)

    @cached_property
    def words(self) -> Words:
        return Words(self.catalog.field("caption").values)

    def find(self, view: View) -> Found:
        space = self._space(view) if view.is_by_likeness else None
        return self._found(view, space, space and self._likeness.version(space))

    def flags(self, view: View) -> Mask:
        """Flags the memes that pass the view's filters and have its words."""
        catalog, chosen = self.catalog, np.ones(len(self.catalog), bool)
        if view.set:
            if view.set not in catalog.sets:
                raise InputError(f"There is no set {quoted(view.set)}. {suggest(view.set, catalog.sets)}")
            chosen &= np.asarray(catalog.field(catalog.sets[view.set]).values)
        for name, value in view.filters:
            chosen &= catalog.having(name, value)
        if view.where:
            chosen &= np.asarray(truths(view.where, catalog.names).fill_null(False))
        if view.q and (view.by in ("", WORDS) or view.like or view.picture):
            found = self.words.having(view.q)
            with suppress(InputError):
                found[catalog.row_of(view.q.strip())] = True
            chosen &= found
        return chosen

    def _confusion(self, answers: str, view: View) -> NDArray[np.intp]:
        return self.catalog.answers[answers].confusion(self.flags(view))

    def _find(self, view: View, space: Space | None, _: int | None) -> Found:
        chosen = self.flags(view)
        order = self.catalog.order(view.sort, view.order == "ascending") if view.sort else None
        if space is None:
            return Found(np.flatnonzero(chosen) if order is None else order.compress(chosen.take(order)))
        if view.like:
            chosen[self.catalog.row_of(view.like)] = False
        rows, cosines, unsearched = self._likeness.nearest(space, self._vector(view, space), np.flatnonzero(chosen))
        if order is not None:
            places = np.full(len(chosen), -1)
            places[rows] = np.arange(len(rows))
            resorted = places[order][places[order] >= 0]
            rows, cosines = rows[resorted], cosines[resorted]
        return Found(rows, space, cosines, unsearched)

    def _vector(self, view: View, space: Space) -> Vectors:
        if view.like:
            return self._likeness.of_meme(space, self.catalog.row_of(view.like))
        return self._likeness.of_query(space, self._picture(view.picture) if view.picture else view.q)

    def _space(self, view: View) -> Space:
        fitting = {
            name: space
            for name, space in spaces_of(self.catalog.workspace).items()
            if view.like or (space.takes_pictures if view.picture else space.takes_text)
        }
        if not fitting:
            encoder = "clip" if view.picture else "minilm"
            raise InputError(f"This search needs vectors. Run `memetrics embed --encoder {encoder}`.")
        if view.by in ("", WORDS):
            return next(iter(fitting.values()))
        if view.by not in fitting:
            raise InputError(f"This search cannot go by {quoted(view.by)}. {suggest(view.by, fitting)}")
        return fitting[view.by]
