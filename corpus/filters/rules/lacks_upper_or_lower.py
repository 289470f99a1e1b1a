"""Drops memes without both an upper and a lower caption."""

import pyarrow as pa
import pyarrow.compute as pc

from ...schema import lowers, uppers
from . import Captions

SURVIVORS = "with both captions"


def drops(captions: Captions) -> pa.ChunkedArray:
    return pc.or_(pc.equal(uppers(captions.boxes), ""), pc.equal(lowers(captions.boxes), "")).fill_null(True)
