"""Words and pairs of words, too many to be columns. A caption lists its own, and a head keeps a table of their worth.

A phrase is worth the mean score of the captions that have it, shrunk towards 0. That needs only sums, so it streams,
and beside dense vectors it does nearly as well as ridge regression on the same phrases.
"""

import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .text import runs_in, straightened

Floats = NDArray[np.floating]

_SLOTS = 48
"""For a caption's words, and as many for its pairs. A longer one keeps its last, where the punchline is."""
WIDTH = 2 * _SLOTS
_WORDS = 2**18
_PAIRS = 2**20
BUCKETS = 1 + _WORDS + _PAIRS  # 0 is an empty slot; float32 holds them all exactly
_PRIOR_MEMES = 20
_TOKEN = re.compile(r"\w+(?:'\w+)?|[^\w\s]")


def phrase_buckets(memes: Sequence[Sequence[str]]) -> NDArray[np.float32]:
    """Returns the buckets that each meme's words and marks hash to, and then those of their pairs."""
    buckets = np.zeros((len(memes), 2, _SLOTS), np.float32)
    for row, boxes in zip(buckets, memes, strict=True):
        tokens = _TOKEN.findall(straightened(" ".join(boxes)))
        for slots, length, first, size in zip(row, (1, 2), (1, 1 + _WORDS), (_WORDS, _PAIRS), strict=True):
            hashes = (first + zlib.crc32(run.encode()) % size for run in reversed(runs_in(tokens, length)))
            own = list(dict.fromkeys(hashes))[:_SLOTS]
            slots[: len(own)] = own
    return buckets.reshape(len(memes), WIDTH)


def listed_in(x: Floats, start: int) -> Floats:
    """Returns the columns of some features that `phrase_buckets` filled."""
    return x[:, start : start + WIDTH]


def phrase_totals(buckets: Floats, weights: Floats, targets: Floats) -> Floats:
    """Returns a row of each bucket's total weight, and one for each column of `targets`, of its weighted sum."""
    rows, slots = np.nonzero(buckets)
    own = buckets[rows, slots].astype(np.intp)
    return np.array([np.bincount(own, each[rows], BUCKETS) for each in (weights, *(weights * targets.T))])


def worth_of(weights: Floats, scores: Floats, usual_weight: float) -> Floats:
    """Returns the table of each bucket's worth, from its totals of the weights and of the centred scores."""
    return scores / (weights + _PRIOR_MEMES * usual_weight)


def look_up(table: Floats, buckets: Floats) -> Floats:
    """Returns two columns: the worth of each meme's words, and of its pairs, over the root of how many it has."""
    own = buckets.reshape(len(buckets), 2, _SLOTS).astype(np.intp)
    return np.asarray(table[own].sum(axis=2) / np.sqrt(np.maximum(np.count_nonzero(own, axis=2), 1)))


def weighed(table: Floats, of_words: float, of_pairs: float) -> Floats:
    return np.asarray(table * np.repeat([of_words, of_pairs], [1 + _WORDS, _PAIRS]))
