"""Drops captions with a character outside ASCII."""

import pyarrow as pa
import pyarrow.compute as pc

from . import Captions

SURVIVORS = "in ASCII"


def drops(captions: Captions) -> pa.ChunkedArray:
    return pc.invert(pc.string_is_ascii(captions.text))
