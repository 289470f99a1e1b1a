"""Finds memes that other things have and the corpus lacks. If its manifest is lost, only that shows a lost file."""

from contextlib import suppress

import pyarrow as pa

from ..corpus.labels import LABEL_TABLES
from ..corpus.memes import Corpus, without
from ..corpus.sets import SETS
from ..features.store.layout import read_embeddings
from ..features.store.ledger import Ledger
from ..storage.errors import DamagedError
from ..storage.parquet import read_parquet
from ..storage.workspace import Workspace


def require_whole_corpus(workspace: Workspace) -> None:
    """Raises if a file of memes is lost. Call it before any change, since a first manifest would hide the loss."""
    corpus = Corpus(workspace)
    corpus.require_files()
    if not corpus.manifest.is_stored and has_lost_memes(corpus):
        raise DamagedError(f"{workspace.url} lacks memes that its sets or labels have. Run `memetrics verify`.")


def has_lost_memes(corpus: Corpus) -> bool:
    used = without(_ids_in(corpus.workspace, _sets_and_labels(corpus.workspace)), corpus.amendments.ids)
    return len(corpus.look_up(used["meme_id"], [])) < len(used)


def memes_in_use(workspace: Workspace) -> pa.Table:
    """Returns each `meme_id` that a set, labels or an embedding has."""
    columns = _sets_and_labels(workspace)
    for embedding in read_embeddings(workspace).values():
        columns |= {each.key: "id" for each in Ledger(workspace, embedding).reservations(embedding.rows)}
    return _ids_in(workspace, columns)


def _sets_and_labels(workspace: Workspace) -> dict[str, str]:
    return dict.fromkeys([*SETS.keys(workspace), *LABEL_TABLES.keys(workspace)], "meme_id")


def _ids_in(workspace: Workspace, columns: dict[str, str]) -> pa.Table:
    """Takes the name of the column with the ids, by key."""
    ids = []
    for key, column in columns.items():
        with suppress(DamagedError, KeyError):
            ids += read_parquet(workspace, key, [column])[column].cast(pa.string()).chunks
    return pa.table({"meme_id": pa.chunked_array(ids, pa.string()).unique()})
