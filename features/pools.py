"""Which captions make up each template's context: those that people wrote, drawn by a hash of their text alone."""

import zlib
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from ..analysis.humor.context import FEW
from ..corpus.schema import GENERATED, captions
from ..corpus.template_links import group_numbers

MOST = 5000


class Pools:
    def __init__(self, memes: pa.Table) -> None:
        """Takes all `grouped_memes`, with their `boxes` and `GENERATED`."""
        texts = (text or "" for chunk in memes["boxes"].chunks for text in captions(chunk).to_pylist())
        draws = np.fromiter((zlib.crc32(text.encode()) for text in texts), np.uint32, len(memes))
        groups, order = group_numbers(memes), np.lexsort([draws, group_numbers(memes)])
        order = order[(np.asarray(memes["boxes"].is_valid()) & np.asarray(memes[GENERATED].is_null()))[order]]
        self._ids = memes["meme_id"].take(order).combine_chunks()
        self._names = pd.Index(memes["group"].combine_chunks().dictionary.to_pandas())
        self._edges = np.searchsorted(groups[order], np.arange(len(self._names) + 1))

    def of(self, group: str, most: int = MOST) -> pa.Array:
        """Returns the ids of a group's pool."""
        if group not in self._names:
            return self._ids[:0]
        start, stop = self._edges[self._names.get_loc(group) :][:2]
        return self._ids[start : min(stop, start + most)]

    def lenders(self) -> dict[str, pa.Array]:
        """Returns, by group, the ids of the captions that a template with few may borrow."""
        return {group: ids for group in self._names if len(ids := self.of(group, FEW))}

    def has_few(self, group: str) -> bool:
        return len(self.of(group)) <= FEW

    def needed_for(self, groups: Iterable[str]) -> pa.ChunkedArray:
        """Returns the id of every meme that the context of these groups draws on. Some may come twice."""
        distinct = sorted(set(groups))
        lent = self.lenders().values() if any(map(self.has_few, distinct)) else ()
        return pa.chunked_array([*map(self.of, distinct), *lent], pa.string())
