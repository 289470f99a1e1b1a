"""Drops captions with a listed word that is masked, stretched, spaced or respelt."""

import pyarrow as pa

from ..word_lists import disguise_pattern
from . import Captions

SURVIVORS = "without disguised profanity"


def drops(captions: Captions) -> pa.ChunkedArray:
    return captions.match(disguise_pattern(captions.listed_words))
