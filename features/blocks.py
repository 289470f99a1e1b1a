"""The blocks that recipes are made of. Each gives one or more parts, which a head may weigh apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.humor.context import MEASURES, Lenders, against_pool
from ..storage.errors import InputError, MissingVectorsError, some_of
from .cache import Cache, Sample
from .store.layout import Vectors
from .views import VIEWS


@dataclass(frozen=True)
class Stored:
    """A block of one embedding's views: each is a part, or the one part is the first minus the second."""

    embedding: str
    views: tuple[str, ...]
    subtract: bool = False
    needs_blank: bool = False
    """Whether it would not mean what its name says, were the picture a finished meme with its caption on it."""

    @property
    def pictures(self) -> list[bool]:
        return [False] if self.subtract else [VIEWS[view].text is None for view in self.views]

    def parts(self, sample: Sample) -> list[Vectors]:
        if self.needs_blank and len(finished := sample.ids.filter(pc.is_in(sample.ids, sample.cache.finished))):
            raise InputError(
                f"{self.embedding}-{'incongruity' if self.subtract else 'template'} needs each meme's blank template, "
                f"and {len(finished):,} are finished images, such as {some_of(finished.to_pylist(), 2)}. Use "
                f"{self.embedding}-picture for the image, or {self.embedding} for the image and the caption."
            )
        parts = [sample.vectors(self.embedding, view) for view in self.views]
        return [parts[0] - parts[1]] if self.subtract else parts


@dataclass(frozen=True)
class Written:
    """A block that is counted from the caption itself, and needs no embedding."""

    count: Callable[[Sequence[Sequence[str]]], Vectors]
    embedding: None = None
    pictures = (False,)

    def parts(self, sample: Sample) -> list[Vectors]:
        return [self.count([boxes or [] for boxes in sample.memes["boxes"].to_pylist()])]


@dataclass(frozen=True)
class Context:
    """A block that compares each caption with the others that the workspace has on its template."""

    embedding: str
    pictures = (False, False)

    def parts(self, sample: Sample) -> list[Vectors]:
        captions, pools = sample.vectors(self.embedding, "caption"), sample.cache.pools
        offsets, measures = np.empty_like(captions), np.empty((len(captions), len(MEASURES)), np.float32)
        memes = sample.memes.select(["meme_id", "group"]).to_pandas()
        needed = pools.needed_for(memes["group"])
        row_of = dict(zip(needed, range(len(needed)), strict=True))
        vectors = self._unlabelled(sample.cache, needed)

        def vectors_of(ids: Sequence[str]) -> Vectors:
            return vectors[[row_of[each] for each in ids]]

        @cache
        def lenders() -> Lenders:
            return Lenders(
                {str(name): vectors_of(list(ids)) for name, ids in pools.lenders().groupby("group")["meme_id"]}
            )

        for template, rows in memes.groupby("group").indices.items():
            ids = pools.of(template)
            pool, place_of = vectors_of(ids), dict(zip(ids, range(len(ids)), strict=True))
            own = np.array([place_of.get(each, -1) for each in memes["meme_id"].iloc[rows]])
            if not pools.has_few(template):
                for some in np.array_split(np.arange(len(rows)), -(-len(rows) // 1024)):
                    offsets[rows[some]], measures[rows[some]] = against_pool(captions[rows[some]], pool, own[some])
                continue
            for row, place in zip(rows, own, strict=True):
                if not needed or not len(others := lenders().top_up(template, pool[np.arange(len(pool)) != place])):
                    raise InputError("context compares a caption with others, and the workspace has none. Import more.")
                offsets[[row]], measures[[row]] = against_pool(captions[[row]], others, np.array([-1]))
        return [offsets, measures]

    def _unlabelled(self, source: Cache, ids: list[str]) -> Vectors:
        try:
            return source.vectors(self.embedding, "caption", pa.array(ids, pa.string()))
        except MissingVectorsError as error:
            # Making do with those that are embedded would mean the labelled ones, which were chosen by their score.
            raise MissingVectorsError(
                f"context compares each caption with the others on its template, labelled or not, so they need "
                f"vectors too: embed without --set. {error}"
            ) from None


Block = Stored | Written | Context
"""Each names the `embedding` in which a meme needs a vector, if any, gives its `parts` for a sample, and tells which
of those are `pictures`."""
