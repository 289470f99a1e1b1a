"""The memes to embed, in batches that workers read for themselves. The client holds none of them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.worker import timed
from ...corpus.memes import Corpus, MemeFile, spanning
from ...corpus.schema import as_shown
from ...corpus.sets import SETS, read_set
from ...features.planning import Plan, Survey, unmet_needs
from ...features.store.layout import Embedding
from ...features.store.ledger import Ledger
from ...features.views import VIEW_COLUMNS
from ...storage.errors import InputError
from ...storage.manifest import Draft
from ...storage.workspace import digest

Batch = list[MemeFile]


@dataclass(frozen=True)
class Wanted:
    """All the memes of a corpus, those of a set, or those with some ids."""

    corpus: Corpus
    set: str | None = None
    ids: pa.Array | None = None

    def context(self) -> str:
        """Returns a digest of all that decides which memes of a file count, beside the file itself."""
        workspace = self.corpus.workspace
        chosen = b""
        if self.set is not None:
            if not workspace.exists(SETS.key(self.set)):
                read_set(workspace, self.set)  # which raises, and names the sets that there are
            chosen = workspace.read(SETS.key(self.set))
        elif self.ids is not None:
            chosen = digest(self.ids.to_pylist()).encode()
        revising = [file.key for file in self.corpus.files if file.revises]
        return digest(hashlib.sha256(chosen).hexdigest(), revising, self.corpus.manifest.content.amendments)

    def read(self, batch: Batch, columns: Sequence[str] = VIEW_COLUMNS) -> pa.Table:
        memes = as_shown(self.corpus.read_batch(batch, columns))
        ids = self.ids if self.set is None else read_set(self.corpus.workspace, self.set)
        if ids is None:
            return memes
        # A set may be far larger than the batch, so it is the batch that goes into a hash table.
        return memes.filter(pc.is_in(memes["meme_id"], ids.filter(pc.is_in(ids, memes["meme_id"]))))


def count_unfinished(wanted: Wanted, embedding: Embedding | None, batches: Sequence[Batch]) -> int:
    """Counts the memes that are still to be embedded. Without a stored embedding, all are."""
    if embedding is None:
        return sum(len(wanted.read(batch)) for batch in batches)
    ledger = Ledger(wanted.corpus.workspace, embedding)
    return sum(_survey(wanted, ledger, batch).count().tally.unfinished for batch in batches)


def require_usable(wanted: Wanted, embedding: Embedding) -> None:
    """Raises if none of the memes has what the encoder needs."""
    count = 0
    reason = None
    for batch in wanted.corpus.batches():
        unmet = unmet_needs(embedding, wanted.read(batch))
        if unmet.null_count:
            return
        count = count + len(unmet)
        reason = reason or next(iter(unmet[:1].to_pylist()), None)
    if count:
        raise InputError(f"{embedding.name} cannot embed any of these {count:,} memes: {reason}.")


@timed("planning")
def plan_batch(wanted: Wanted, ledger: Ledger, draft: Draft, workers: int, batches: Sequence[Batch]) -> Plan:
    return _survey(wanted, ledger, *batches).plan(draft, workers)


@timed("planning")
def count_batch(wanted: Wanted, ledger: Ledger, batches: Sequence[Batch]) -> Plan:
    return _survey(wanted, ledger, *batches).count()


def _survey(wanted: Wanted, ledger: Ledger, batch: Batch) -> Survey:
    return Survey(ledger, wanted.read(batch), spanning(file.added for file in batch))
