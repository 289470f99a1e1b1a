"""Which captions make up each template's context. They are drawn by a hash of their text, and by nothing else."""

import zlib
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.humor.context import FEW
from ..corpus.schema import captions

MOST = 5000


class Pools:
    def __init__(self, memes: pa.Table) -> None:
        memes = memes.filter(pc.is_valid(memes["boxes"]))
        frame = memes.select(["meme_id", "group"]).to_pandas()
        frame["draw"] = np.fromiter((zlib.crc32(text.encode()) for text in captions(memes["boxes"]).to_pylist()), int)
        self._drawn: pd.DataFrame = frame.sort_values(["group", "draw"]).groupby("group").head(MOST)
        self._rows = self._drawn.groupby("group").indices

    def of(self, group: str) -> list[str]:
        return list(self._drawn["meme_id"].iloc[self._rows.get(group, [])])

    def lenders(self) -> pd.DataFrame:
        """Returns the `meme_id` and `group` of the captions that a template with few may borrow."""
        return self._drawn.groupby("group").head(FEW)

    def has_few(self, group: str) -> bool:
        return len(self._rows.get(group, [])) <= FEW

    def needed_for(self, groups: Iterable[str]) -> list[str]:
        """Returns the id of every meme that the context of these groups draws on."""
        distinct = set(groups)
        own = self._drawn["meme_id"][self._drawn["group"].isin(distinct)]
        return sorted({*own, *(self.lenders()["meme_id"] if any(map(self.has_few, distinct)) else ())})
