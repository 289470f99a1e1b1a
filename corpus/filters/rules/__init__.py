"""Rules that judge one caption at a time.

Each is a file here, named as the reason that it gives. Its `drops` takes `Captions` and says which to drop, and its
`SURVIVORS` describes the rest for the report.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...schema import captions

KEPT = -1


@dataclass(frozen=True)
class Captions:
    boxes: pa.ChunkedArray
    listed_words: Sequence[str] = ()

    @property
    def text(self) -> pa.ChunkedArray:
        return captions(self.boxes)

    def match(self, pattern: str) -> pa.ChunkedArray:
        """Tells which captions, in lower case, hold a match of an RE2 pattern."""
        return pc.match_substring_regex(pc.utf8_lower(self.text), pattern)


def rule_for(reason: str) -> ModuleType:
    return import_module(f".{reason}", __name__)


def survivors_of(reason: str) -> str:
    """Describes what passes a rule. A workspace may have been filtered by one that this memetrics lacks."""
    return str(rule_for(reason).SURVIVORS) if find_spec(f".{reason}", __name__) else f"after {reason}"


def first_broken(reasons: Sequence[str], memes: Captions) -> NDArray[np.int8]:
    """Returns, for each meme, the place among `reasons` of the first rule that drops it, or `KEPT`."""
    broken = np.full(len(memes.boxes), KEPT, np.int8)
    for place, reason in enumerate(reasons):
        left = np.flatnonzero(broken == KEPT)
        if len(left):
            dropped = rule_for(reason).drops(replace(memes, boxes=memes.boxes.take(left)))
            broken[left[np.asarray(dropped, bool)]] = place
    return broken
