"""Which captions make up each template's context: those that people wrote, drawn by a hash of their text alone."""

import hashlib
import zlib
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from ..analysis.humor.context import FEW
from ..corpus.memes import Corpus
from ..corpus.schema import GENERATED, captions
from ..corpus.template_links import group_numbers, grouped_memes

MOST = 5000


def draws_of(memes: pa.Table) -> pa.Array:
    """Returns a hash of each meme's caption, or null unless a person wrote one. It needs `boxes` and `GENERATED`."""
    texts = (text or "" for chunk in memes["boxes"].chunks for text in captions(chunk).to_pylist())
    draws = np.fromiter((zlib.crc32(text.encode()) for text in texts), np.uint32, len(memes))
    is_peoples_caption = np.asarray(memes["boxes"].is_valid()) & np.asarray(memes[GENERATED].is_null())
    return pa.array(draws, mask=~is_peoples_caption)


class Pools:
    def __init__(self, memes: pa.Table, draws: pa.Array) -> None:
        """Takes all `grouped_memes`, and their `draws_of`."""
        numbers = draws.fill_null(0).to_numpy()
        groups = group_numbers(memes)
        order = np.lexsort([numbers, groups])
        order = order[np.asarray(draws.is_valid())[order]]
        self._ids = memes["meme_id"].take(order).combine_chunks()
        self._draws = numbers[order]
        self._names = pd.Index(memes["group"].combine_chunks().dictionary.to_pandas())
        self._edges = np.searchsorted(groups[order], np.arange(len(self._names) + 1))

    @classmethod
    def read(cls, corpus: Corpus) -> "Pools":
        """Reads the captions a batch at a time, for a process that has no other need of them."""

        def read() -> Pools:
            draws = [draws_of(corpus.read_batch(batch, ["boxes", GENERATED])) for batch in corpus.batches()]
            return cls(grouped_memes(corpus), pa.concat_arrays(draws))

        return corpus.require_memes().manifest.following(read)

    def of(self, group: str, most: int = MOST) -> pa.Array:
        """Returns the ids of a group's pool."""
        return self._ids[self._places(group, most)]

    def digest(self, groups: Iterable[str], most: int = MOST) -> str:
        """Returns a text that changes when the captions in these groups' pools do."""
        hashed = hashlib.sha256()
        for group in sorted(groups):
            draws = self._draws[self._places(group, most)]
            hashed.update(f"{group} {len(draws)} ".encode() + draws.astype("<u4").tobytes())
        return hashed.hexdigest()[:16]

    def digest_of_lenders(self) -> str:
        return self.digest(self.lenders(), FEW)

    def _places(self, group: str, most: int) -> slice:
        if group not in self._names:
            return slice(0, 0)
        start, stop = self._edges[self._names.get_loc(group) :][:2]
        return slice(start, min(stop, start + most))

    def lenders(self) -> dict[str, pa.Array]:
        """Returns, by group, the ids of the captions that a template with few may borrow."""
        pools = {group: self.of(group, FEW) for group in self._names}
        return {group: ids for group, ids in pools.items() if len(ids)}

    def has_few(self, group: str) -> bool:
        return len(self.of(group)) <= FEW

    def needed_for(self, groups: Iterable[str]) -> pa.ChunkedArray:
        """Returns the id of every meme that the context of these groups draws on. Some may come twice."""
        distinct = sorted(set(groups))
        lent = self.lenders().values() if any(map(self.has_few, distinct)) else ()
        return pa.chunked_array([*map(self.of, distinct), *lent], pa.string())
