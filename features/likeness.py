"""Which memes are alike, by a recipe. Over several parts the cosine is the mean, so each has the same say."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.humor.context import unit
from ..analysis.neighbours import near_pairs, nearest_rows
from ..corpus.sets import within
from ..storage.errors import InputError
from .cache import Cache, Sample
from .recipes import Recipe
from .store.layout import Vectors

_READ_AT_ONCE = 50_000


def with_distances(text: str, cache: Cache) -> Recipe:
    recipe = Recipe.parse(text, cache.embeddings)
    if recipe.phrases_part is not None:
        raise InputError("`phrases` lists a caption's phrases, and has no distances. Search by `words` instead.")
    return recipe


def as_directions(parts: Sequence[Vectors]) -> Vectors:
    """Joins the parts so that the product of two rows is the mean of their parts' cosines."""
    if len(parts) == 1:
        return unit(parts[0])
    return np.hstack([unit(part) for part in parts]) / np.float32(np.sqrt(len(parts)))


def read_directions(cache: Cache, recipe: Recipe, ids: pa.Array) -> Vectors:
    """Fills one array a chunk at a time, since a second copy of a large corpus's vectors would not fit."""
    directions = np.empty((0, 0), np.float32)
    for number, chunk in enumerate(_chunks(cache, recipe, ids)):
        if number == 0:
            directions = np.empty((len(ids), chunk.shape[1]), np.float32)
        directions[number * _READ_AT_ONCE :][: len(chunk)] = chunk
    return directions


def _chunks(cache: Cache, recipe: Recipe, ids: pa.Array) -> Iterator[Vectors]:
    for start in range(0, len(ids), _READ_AT_ONCE):
        yield as_directions(recipe.parts(Sample(cache, ids[start : start + _READ_AT_ONCE])))


def nearest_memes(
    cache: Cache, recipe: Recipe, queries: Vectors, own_ids: Sequence[str], count: int, set_name: str | None
) -> pd.DataFrame:
    """Returns a `meme_id`, a `neighbour` and a `cosine` for each query's nearest memes, but for the query's own."""
    if count < 1:
        raise InputError(f"`count` is 1 or more, not {count}.")
    ids = within(cache.workspace, set_name, cache.memes).sort_by("group")["meme_id"].combine_chunks()
    ids = ids.filter(recipe.covers(cache, ids))
    rows, cosines = nearest_rows(queries, _chunks(cache, recipe, ids if len(queries) else ids[:0]), count + 1)
    ours = pa.array(own_ids, pa.string()).take(np.repeat(np.arange(len(rows)), rows.shape[1]))
    found = pa.table({"meme_id": ours, "neighbour": ids.take(rows.ravel()), "cosine": cosines.ravel()})
    others: pd.DataFrame = found.filter(pc.field("meme_id") != pc.field("neighbour")).to_pandas()
    return others.groupby("meme_id", sort=False).head(count).reset_index(drop=True)


def near_duplicates(cache: Cache, recipe: Recipe, memes: pa.Table, min_cosine: float) -> pd.DataFrame:
    """Returns the `first` and `second` id and the `cosine` of each pair that is so alike, the likest first."""
    if not 0 < min_cosine <= 1:
        raise InputError(f"`min_cosine` lies above 0 and up to 1, as 0.95 does, and not at {min_cosine}.")
    ids = memes.select(["meme_id", "group"]).sort_by("group")["meme_id"].combine_chunks()  # as the cache has them
    earlier, later, cosines = near_pairs(read_directions(cache, recipe, ids), min_cosine)
    order = np.argsort(-cosines, kind="stable")
    one = ids.take(earlier[order])
    other = ids.take(later[order])
    pairs = {"first": pc.min_element_wise(one, other), "second": pc.max_element_wise(one, other)}
    found: pd.DataFrame = pa.table({**pairs, "cosine": cosines[order]}).to_pandas()
    return found
