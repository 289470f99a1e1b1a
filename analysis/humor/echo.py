"""How often a caption's words, and its runs of two and three, recur in its template's other captions."""

from bisect import bisect
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..learning.text import runs_in, words_in

_LENGTHS = (1, 2, 3)
_EDGES = [count / 5000 for count in (0.5, 1.5, 3.5, 8, 20, 50, 120, 300, 700)]
"""Between the bands: from a run that no other caption has, to one that a seventh of them have."""
_BANDS = len(_EDGES) + 1
WIDTH = 2 * _BANDS * len(_LENGTHS)


def echoes(captions: Sequence[str], pool: Sequence[str], is_in_pool: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Returns, for each length, how many of a caption's runs fall in each band, and then in which its last one does."""
    found = np.zeros((len(captions), len(_LENGTHS), 2, _BANDS), np.float32)
    ours, theirs = ([words_in(text) or [""] for text in texts] for texts in (captions, pool))
    for place, length in enumerate(_LENGTHS):
        counts = Counter(run for words in theirs for run in set(runs_in(words, length)))
        for row, (words, own) in enumerate(zip(ours, is_in_pool.tolist(), strict=True)):
            bands = [bisect(_EDGES, (counts[run] - own) / max(len(pool) - own, 1)) for run in runs_in(words, length)]
            found[row, place, 0] = np.bincount(bands, minlength=_BANDS) / len(bands) ** 0.5
            found[row, place, 1, bands[-1]] = 1
    return found.reshape(len(captions), WIDTH)
