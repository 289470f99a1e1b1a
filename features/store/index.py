"""An embedding as readers see it: which memes have their vectors, and where."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.memes import Corpus
from ...storage.workspace import Workspace
from .currency import readiness_of
from .layout import Embedding, Vectors
from .ledger import Ledger
from .reading import Rows, read_rows, seals_of
from .shards import ShardSeal

_COLUMNS = ("id", "row", "input_hash", "state", "truncated")


@dataclass(frozen=True)
class _Ready:
    """The memes that have their vectors, newest first."""

    ids: pa.ChunkedArray
    rows: Rows
    template_rows: Rows
    truncated: int
    seals: dict[str, dict[int, ShardSeal]]
    """By dimension and shard."""


class Index:
    def __init__(self, corpus: Corpus, embedding: Embedding, copies: Workspace | None = None) -> None:
        self._corpus, self._copies = corpus, copies
        self.embedding = embedding

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self._corpus.workspace, self.embedding)

    def __len__(self) -> int:
        """Counts the memes that have their vectors."""
        return int(pc.count_distinct(self._ready.ids).as_py())

    @property
    def truncated(self) -> int:
        return self._ready.truncated

    def places_of(self, ids: pa.Array) -> Rows:
        """Returns each meme's place in this index, or -1 if it has no vectors."""
        known = self._ready.ids
        if 4 * len(ids) > len(known):
            return np.asarray(pc.index_in(ids, known).fill_null(-1), np.intp)
        asked = np.flatnonzero(pc.is_in(known, ids))  # so that only the few are put in a hash table
        return np.append(asked, -1)[np.asarray(pc.index_in(ids, known.take(asked)).fill_null(-1), np.intp)]

    def vectors(self, view: str, places: Rows) -> Vectors:
        """Returns one vector for each of these places. Where the store has lost one, it is NaN."""
        axis, ready = next(axis for axis in self.embedding.axes if axis.view == view), self._ready
        rows = (ready.template_rows if view == "template" else ready.rows)[places]
        return read_rows(self._corpus.workspace, axis, ready.seals[axis.dimension], rows, self._copies)

    def catch_up(self) -> bool:
        """Moves on to the newest ledger, and tells whether that is another. Places from before no longer hold."""
        if has_moved := self.ledger.manifest.refresh():
            self._corpus.manifest.refresh()
            vars(self).pop("_ready", None)
        return has_moved

    @cached_property
    def _ready(self) -> _Ready:
        return self.ledger.manifest.following(self._read)

    def _read(self) -> _Ready:
        ledger, seals = self.ledger, {}
        for axis in reversed(self.embedding.axes):  # the memes' rows last
            own = ledger.reservations(axis)
            rows = ledger.read(own, [*_COLUMNS, *["picture"] * bool(self.embedding.templates)])
            seals[axis.dimension] = seals_of(axis, own, rows)
        readiness = readiness_of(ledger, self._corpus, rows, (0, self._corpus.version))
        chosen = np.flatnonzero(readiness.is_ready)[::-1].copy()
        truncated = int(rows["truncated"].to_numpy()[chosen].sum())
        ids = rows["id"].cast(pa.large_string()).take(chosen)  # a plain string array ends at 2 GiB
        return _Ready(ids, rows["row"].to_numpy()[chosen], readiness.template_rows[chosen], truncated, seals)
