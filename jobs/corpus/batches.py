"""An import's entries, read back a batch at a time and made ready to commit."""

from collections.abc import Iterator
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.memes import Corpus
from ...corpus.sources.ids import with_distinct_ids, with_earlier_spare_ids
from ...corpus.sources.linking import Links
from ...storage.parquet import read_parquets
from ...storage.workspace import Workspace
from .correcting import as_corrections
from .reading import Staged
from .settings import ImportSettings


class Batches:
    """A source's entries without those of removed memes, whose images must not come back either."""

    def __init__(
        self, workspace: Workspace, settings: ImportSettings, staged: Staged, removed: pa.ChunkedArray
    ) -> None:
        self._workspace = workspace
        self._settings = settings
        self._staged = staged
        self._removed = removed
        self._passed_over: dict[int, int] = {}
        self._batch = lru_cache(maxsize=1)(self._read)  # most sources have one batch

    @property
    def passed_over(self) -> int:
        """How many entries were left out of the batches read so far."""
        return sum(self._passed_over.values())

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self._batch, range(len(self._staged.batches)))

    def linked(self, links: Links, notes: list[str]) -> Iterator[pa.Table]:
        """Yields the batches with their images' hashes and their final ids."""
        for entries in (with_distinct_ids(links.apply(batch)) for batch in self):
            if self._settings.replace:
                yield as_corrections(Corpus(self._workspace), entries, self._settings.id_prefix, notes)
            else:
                yield entries

    def _read(self, number: int) -> pa.Table:
        parts = read_parquets(self._workspace, self._staged.batches[number])
        entries = pa.concat_tables(parts, promote_options="default")
        entries = with_earlier_spare_ids(Corpus(self._workspace), entries, self._settings.id_prefix)
        is_removed = pc.is_in(entries["meme_id"], self._removed)
        self._passed_over[number] = pc.sum(is_removed).as_py()
        return entries.filter(pc.invert(is_removed)) if self._passed_over[number] else entries
