"""Finds captions that are near-copies: nearly the same words, in whatever case and punctuation."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import HashingVectorizer

LIKENESS = 0.75
"""The cosine of two captions' sets of three-letter runs from which one is a copy of the other."""
_AT_ONCE = 4096


def copies_of(known: Sequence[str], captions: Sequence[str]) -> NDArray[np.bool_]:
    """Flags the captions that copy a known one."""
    is_copy = np.zeros(len(captions), bool)
    for start in range(0, len(known), _AT_ONCE):
        is_copy |= _are_alike(captions, known[start : start + _AT_ONCE]).any(axis=1)
    return is_copy


def repeats_in(captions: Sequence[str]) -> NDArray[np.bool_]:
    """Flags the captions that copy an earlier one which is not flagged itself."""
    is_repeat = np.zeros(len(captions), bool)
    for place, is_alike in enumerate(_are_alike(captions, captions)):
        is_repeat[place] = (is_alike & ~is_repeat)[:place].any()
    return is_repeat


def _are_alike(ours: Sequence[str], theirs: Sequence[str]) -> NDArray[np.bool_]:
    if not ours:
        return np.zeros((0, len(theirs)), bool)
    return np.asarray((letter_runs(ours) @ letter_runs(theirs).T >= LIKENESS).toarray())


def letter_runs(captions: Sequence[str]) -> Any:
    """Returns a sparse row of unit length for each caption, which marks its runs of three letters."""
    words = (" ".join(re.findall(r"[^\W_]+", re.sub(r"['\u2019]", "", each.casefold()))) for each in captions)
    return HashingVectorizer(analyzer="char_wb", ngram_range=(3, 3), binary=True, alternate_sign=False).transform(words)
