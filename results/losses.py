"""Finds memes that other things have and the corpus lacks. In format 1, that alone tells of a lost newest file."""

from contextlib import suppress

import pyarrow as pa

from ..corpus.memes import Corpus, without
from ..features.store.layout import read_embeddings
from ..features.store.ledger import Ledger
from ..storage.errors import DamagedError
from ..storage.parquet import read_parquet
from ..storage.workspace import Workspace


def require_whole_corpus(workspace: Workspace) -> None:
    """Raises if a file of memes is lost. Call it before any change, since a first manifest would hide the loss."""
    (corpus := Corpus(workspace)).require_files()
    if not corpus.manifest.is_stored and has_lost_memes(corpus):
        raise DamagedError(f"{workspace.url} lacks memes that its sets or vectors have. Run `memetrics verify`.")


def has_lost_memes(corpus: Corpus) -> bool:
    used = without(memes_in_use(corpus.workspace, with_sealed=False), corpus.amendments.ids)
    return len(corpus.look_up(used["meme_id"], [])) < len(used)


def memes_in_use(workspace: Workspace, *, with_sealed: bool = True) -> pa.Table:
    """Returns each `meme_id` that a set, labels or an embedding has. Sealed rows came after the corpus's manifest."""
    columns = dict.fromkeys([*workspace.keys("sets"), *workspace.keys("labels")], "meme_id")
    for embedding in read_embeddings(workspace).values():
        reservations = Ledger(workspace, embedding).reservations(embedding.rows)
        columns |= {each.key: "id" for each in reservations if with_sealed or not each.is_sealed}
    ids = []
    for key, column in columns.items():
        with suppress(DamagedError):
            ids += read_parquet(workspace, key, [column])[column].cast(pa.string()).chunks
    return pa.table({"meme_id": pa.chunked_array(ids, pa.string()).unique()})
