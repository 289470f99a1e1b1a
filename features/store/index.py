"""An embedding as readers see it: which memes have their vectors, and where."""

import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.memes import Corpus
from ...storage.workspace import Workspace
from .layout import Embedding, Vectors
from .ledger import Ledger
from .reading import Rows, read_rows, seals_of
from .shards import ShardSeal
from .usable_rows import readiness_of

_COLUMNS = ("id", "row", "input_hash", "state", "truncated")
_READING = threading.Lock()  # a worker's threads share an index


@dataclass(frozen=True)
class Ready:
    """The memes that have their vectors, newest first, as of one version of the corpus."""

    corpus_version: int
    ids: pa.ChunkedArray
    rows: Rows
    template_rows: Rows
    truncated: int
    seals: dict[str, dict[int, ShardSeal]]
    """By dimension and shard."""

    def places_of(self, ids: pa.Array) -> Rows:
        """Returns each meme's place among these, or -1 if it has no vectors."""
        if 4 * len(ids) > len(self.ids):
            return np.asarray(pc.index_in(ids, self.ids).fill_null(-1), np.intp)
        asked = np.flatnonzero(pc.is_in(self.ids, ids))  # so that only the few are put in a hash table
        return np.append(asked, -1)[np.asarray(pc.index_in(ids, self.ids.take(asked)).fill_null(-1), np.intp)]


class Index:
    """Reads an embedding's ledger when it is first needed. It moves the corpus on, so that the two agree."""

    def __init__(self, corpus: Corpus, embedding: Embedding, copies: Workspace | None = None) -> None:
        self._corpus = corpus
        self._copies = copies
        self._ready: Ready | None = None
        self.embedding = embedding

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self._corpus.workspace, self.embedding)

    def __len__(self) -> int:
        """Counts the memes that have their vectors."""
        return int(pc.count_distinct(self.ready().ids).as_py())

    def ready(self) -> Ready:
        with _READING:
            if self._ready and self._ready.corpus_version != self._corpus.version:
                self.ledger.manifest.refresh()
                self._ready = None
            self._ready = self._ready or self.ledger.manifest.following(self._read)
            return self._ready

    def vectors(self, ready: Ready, view: str, places: Rows) -> Vectors:
        """Returns one vector for each of these places. Where the store has lost one, it is NaN."""
        axis = next(axis for axis in self.embedding.axes if axis.view == view)
        rows = (ready.template_rows if view == "template" else ready.rows)[places]
        return read_rows(self._corpus.workspace, axis, ready.seals[axis.dimension], rows, self._copies)

    def catch_up(self, ready: Ready) -> bool:
        """Moves on to the newest ledger, and tells whether that may have other rows than `ready`."""
        with _READING:
            if self.ledger.manifest.refresh():
                self._ready = None
            return self._ready is not ready

    def _read(self) -> Ready:
        corpus = self._corpus
        columns = [*_COLUMNS, "picture"] if self.embedding.templates else _COLUMNS
        seals = {}
        for axis in reversed(self.embedding.axes):  # the memes' rows last
            rows = self.ledger.read(self.ledger.reservations(axis), columns)
            seals[axis.dimension] = seals_of(axis, rows)
        corpus.manifest.refresh()
        version = corpus.version
        readiness = readiness_of(self.ledger, corpus, rows, (0, version))
        chosen = np.flatnonzero(readiness.is_ready)[::-1].copy()
        truncated = int(rows["truncated"].to_numpy()[chosen].sum())
        ids = rows["id"].cast(pa.large_string()).take(chosen)  # a plain string array ends at 2 GiB
        return Ready(version, ids, rows["row"].to_numpy()[chosen], readiness.template_rows[chosen], truncated, seals)
