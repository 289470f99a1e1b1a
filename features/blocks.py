"""The blocks that recipes are made of. Each gives one or more parts, which a head may weigh apart."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..analysis.humor import crowd, echo
from ..analysis.humor.context import MEASURES, Lenders, against_pool, in_runs
from ..analysis.learning.phrases import phrase_buckets
from ..corpus.memes import runs_of
from ..corpus.schema import captions
from ..storage.errors import InputError, MissingVectorsError, some_of
from .cache import Cache, Sample
from .store.layout import Vectors
from .views import VIEWS

_POOLED_AT_ONCE = 50_000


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
        finished = (
            sample.ids.filter(pc.is_in(sample.ids, sample.cache.finished)) if self.needs_blank else sample.ids[:0]
        )
        if len(finished):
            raise InputError(
                f"{self.embedding}-{'incongruity' if self.subtract else 'template'} needs each meme's blank template, "
                f"and {len(finished):,} are finished images, such as {some_of(finished.to_pylist(), 2)}. Use "
                f"{self.embedding}-picture for the image, or {self.embedding} for the image and the caption. "
                "`memetrics templates` recovers the blanks of those that share one."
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


PHRASES = Written(phrase_buckets)
"""Its numbers name phrases and measure nothing, so only the heads on scores can use it."""


@dataclass(frozen=True)
class Echo:
    """A block that counts how often a caption's wording recurs in the others on its template."""

    embedding: None = None
    pictures = (False,)

    def parts(self, sample: Sample) -> list[Vectors]:
        found = np.empty((len(sample.ids), echo.WIDTH), np.float32)
        texts = _texts(sample.memes)
        rows_of = _rows_by_group(sample)
        for group, pool in _read_pools(
            {group: sample.cache.pools.of(group) for group in rows_of}, lambda ids: _texts(sample.cache.memes_of(ids))
        ):
            rows = rows_of[group]
            is_in_pool = _places_in_pool(sample, group, rows) >= 0
            found[rows] = echo.echoes(texts[rows].tolist(), pool.tolist(), is_in_pool)
        return [found]


@dataclass(frozen=True)
class Context:
    """A block that compares each caption with the others that the workspace has on its template."""

    embedding: str
    pictures = (False, False)

    def parts(self, sample: Sample) -> list[Vectors]:
        ours = sample.vectors(self.embedding, "caption")
        pools = sample.cache.pools
        offsets = np.empty_like(ours)
        measures = np.empty((len(ours), len(MEASURES)), np.float32)
        rows_of = _rows_by_group(sample)
        read = partial(_unlabelled, self.embedding, sample.cache)
        lenders = cache(lambda: Lenders(dict(_read_pools(pools.lenders(), read))))
        for template, pool in _read_pools({group: pools.of(group) for group in rows_of}, read):
            rows = rows_of[template]
            own = _places_in_pool(sample, template, rows)
            if not pools.has_few(template):
                for some in in_runs(len(rows)):
                    offsets[rows[some]], measures[rows[some]] = against_pool(ours[rows[some]], pool, own[some])
                continue
            for row, place in zip(rows, own, strict=True):
                others = pool[np.arange(len(pool)) != place]
                if lenders().captions:
                    others = lenders().top_up(template, others)
                if not lenders().captions or not len(others):
                    raise InputError("context compares a caption with others, and the workspace has none. Import more.")
                offsets[[row]], measures[[row]] = against_pool(ours[[row]], others, np.array([-1]))
        return [offsets, measures]


@dataclass(frozen=True)
class Crowd:
    """A block that measures how many of its template's other captions have the same idea."""

    embedding: str
    pictures = (False,)

    def parts(self, sample: Sample) -> list[Vectors]:
        ours = sample.vectors(self.embedding, "caption")
        pools = sample.cache.pools
        rows_of = _rows_by_group(sample)
        found = np.empty((len(ours), crowd.WIDTH), np.float32)
        read = partial(_unlabelled, self.embedding, sample.cache)
        for group, pool in _read_pools({group: pools.of(group) for group in rows_of}, read):
            found[rows_of[group]] = crowd.crowding(
                ours[rows_of[group]], pool, _places_in_pool(sample, group, rows_of[group])
            )
        return [found]


def _places_in_pool(sample: Sample, group: str, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Returns where these of the sample's memes stand in their group's pool, or -1."""
    return np.asarray(pc.index_in(sample.ids.take(rows), sample.cache.pools.of(group)).fill_null(-1), np.intp)


def _unlabelled(embedding: str, source: Cache, ids: pa.Array) -> Vectors:
    try:
        return source.vectors(embedding, "caption", ids)
    except MissingVectorsError as error:
        # Making do with those that are embedded would mean the labelled ones, which were chosen by their score.
        raise MissingVectorsError(
            f"context compares each caption with the others on its template, labelled or not, so they need "
            f"vectors too: embed without --set. {error}"
        ) from None


def _rows_by_group(sample: Sample) -> dict[str, NDArray[np.intp]]:
    groups = sample.memes.select(["group"]).to_pandas().groupby("group")
    return {str(group): np.asarray(rows) for group, rows in groups.indices.items()}


def _texts(memes: pa.Table) -> NDArray[np.object_]:
    return np.asarray(captions(memes["boxes"]).fill_null(""), object)


def _read_pools(
    pools: Mapping[str, pa.Array], read: Callable[[pa.Array], NDArray[Any]]
) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yields what `read` gives for each group's ids. Small pools are read together, and large ones not all at once."""
    for groups in runs_of(list(pools), list(map(len, pools.values())), _POOLED_AT_ONCE):
        values = read(pa.concat_arrays([pools[group] for group in groups]))
        yield from zip(groups, np.split(values, np.cumsum([len(pools[group]) for group in groups])[:-1]), strict=True)


Block = Stored | Written | Echo | Context | Crowd
"""Each names the `embedding` in which a meme needs a vector, if any, gives its `parts` for a sample, and tells which
of those are `pictures`."""
