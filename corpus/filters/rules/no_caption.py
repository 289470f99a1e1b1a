"""Drops memes without any caption."""

import pyarrow as pa
import pyarrow.compute as pc

from . import Captions

SURVIVORS = "with a caption"


def drops(captions: Captions) -> pa.ChunkedArray:
    return pc.is_null(captions.boxes)
