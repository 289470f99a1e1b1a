"""Drops captions with a listed word."""

import pyarrow as pa

from ..word_lists import word_pattern
from . import Captions

SURVIVORS = "without profanity"


def drops(captions: Captions) -> pa.ChunkedArray:
    return captions.match(word_pattern(captions.listed_words))
