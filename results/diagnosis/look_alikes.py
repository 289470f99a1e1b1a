"""Pairs of memes that are nearly the same, and the families that they and shared pictures make."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from ...analysis.humor.context import unit
from ...analysis.neighbours import Rows, Vectors, near_pairs
from ...corpus.filters.near_copies import letter_runs
from ...corpus.schema import captions
from ...corpus.template_links import group_numbers
from ...features.cache import Cache
from ...features.likeness import read_directions
from ...features.recipes import Recipe

COPY = "copy"
NEAR_COPY = "near-copy"
SAME_CAPTION = "same caption"
"""The kinds of pair. In the last, the pictures differ or were not compared."""

_SAME_WORDS = 0.85
"""The cosine of two captions' sets of three-letter runs. Below it, a template's own words make false pairs."""
_SAME_PICTURE = 0.8
"""The cosine of two pictures' vectors once the mean is taken off, which makes it mean the same for any encoder."""
_FOLDED_WIDTH = 512
_FOLDING_ERROR = 0.1


@dataclass(frozen=True)
class LookAlikes:
    pairs: pd.DataFrame
    """The rows `first` and `second`, and their `kind`."""
    family: NDArray[np.int32]
    """A number for each meme. It is shared by pairs, by memes on one template, and by those with the same picture."""


def find_look_alikes(cache: Cache, memes: pa.Table, pictures: Recipe | None) -> LookAlikes:
    """The memes come from `with_copies`. `pictures` gives the vectors by which finished images are compared."""
    ids = memes["meme_id"].combine_chunks()
    shown = cache.memes_of(ids)
    texts = captions(shown["boxes"]).fill_null("").to_numpy()
    has_blank = np.asarray(shown["template_id"].is_valid())
    group = group_numbers(memes)
    copy = memes["copy"].to_numpy()
    image = memes["finished_image"].to_numpy()

    first, second = _with_same_words(texts)
    # A stock caption on two blanks makes two different jokes.
    is_on_two_blanks = has_blank[first] & has_blank[second] & (group[first] != group[second])
    by_words = pd.DataFrame({"first": first, "second": second})[~is_on_two_blanks]
    by_picture = _with_same_picture(cache, pictures, ids, np.flatnonzero(~has_blank & (image != 0)))
    wordless = by_picture[(texts[by_picture["first"]] == "") & (texts[by_picture["second"]] == "")]
    pairs = pd.concat([by_words, wordless, _with_the_first_of(copy)]).drop_duplicates(ignore_index=True)

    first, second = pairs["first"].to_numpy(), pairs["second"].to_numpy()
    has_same_picture = pd.MultiIndex.from_frame(pairs).isin(pd.MultiIndex.from_frame(by_picture))
    has_same_picture |= has_blank[first] & (group[first] == group[second])
    kind = np.select([copy[first] == copy[second], has_same_picture], [COPY, NEAR_COPY], SAME_CAPTION)
    same_file = _with_the_first_of(np.where(image == 0, np.arange(len(image), dtype=image.dtype), image))
    links = pd.concat([pairs, by_picture, same_file, _with_the_first_of(group)])
    graph = coo_array((np.ones(len(links)), (links["first"], links["second"])), shape=(len(memes), len(memes)))
    return LookAlikes(pairs.assign(kind=kind), np.asarray(connected_components(graph, directed=False)[1], np.int32))


def _with_same_words(texts: NDArray[np.object_]) -> tuple[Rows, Rows]:
    """Searches short stand-ins for the captions' sparse vectors, and then checks each pair on the true ones."""
    runs = csr_array(letter_runs(texts.tolist()))
    first, second, _ = near_pairs(_folded(runs), _SAME_WORDS - _FOLDING_ERROR)
    is_alike = (runs[first] * runs[second]).sum(axis=1) >= _SAME_WORDS
    return first[is_alike], second[is_alike]


def _folded(runs: csr_array) -> Vectors:
    """Adds the columns up into a few, with signs, which keeps cosines nearly as they are."""
    turn, column = np.divmod(runs.indices, _FOLDED_WIDTH)
    signed = np.where(turn % 2, runs.data, -runs.data).astype(np.float32)
    folded = csr_array((signed, column, runs.indptr), shape=(runs.shape[0], _FOLDED_WIDTH))
    return unit(np.asarray(folded.toarray(), np.float32))


def _with_same_picture(cache: Cache, pictures: Recipe | None, ids: pa.Array, rows: Rows) -> pd.DataFrame:
    if pictures is None or not len(rows):
        return pd.DataFrame({"first": rows[:0], "second": rows[:0]})
    vectors = read_directions(cache, pictures, ids.take(rows))
    first, second, _ = near_pairs(unit(vectors - vectors.mean(axis=0)), _SAME_PICTURE)
    return pd.DataFrame({"first": rows[first], "second": rows[second]})


def _with_the_first_of(values: NDArray[np.integer]) -> pd.DataFrame:
    """Pairs each row with the first that has its value."""
    rows = np.arange(len(values))
    pairs = pd.DataFrame({"first": pd.Series(rows).groupby(values).transform("first"), "second": rows})
    return pairs[pairs["first"] != pairs["second"]]
