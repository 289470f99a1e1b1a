"""Which memes a saved model learnt from or was tuned on. It keeps hashes of them, which hold in any workspace."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..corpus.copies import KEY_NAMES, NO_KEY, Keys, hashes_of, match_keys, number_copies, read_copy_keys
from ..corpus.labels import LABEL_TABLES, labelled_memes
from ..corpus.memes import Corpus
from ..corpus.splits import in_splits, with_role
from ..storage.parquet import read_parquet
from ..storage.workspace import Workspace, digest
from .models import ModelCard, model_folder, seen_key


@dataclass(frozen=True)
class Exposure:
    """Each array has an entry for each meme."""

    is_seen: NDArray[np.bool_]
    has_copy: NDArray[np.bool_]
    """Whether the model saw the meme or a copy of it."""


def record_of(corpus: Corpus, memes: pa.Table) -> pa.Table:
    """Returns the hashes of memes that have a `meme_id` and a `group`, in their order."""
    keys, _ = read_copy_keys(corpus, memes)
    copy_keys = dict(zip(KEY_NAMES, keys.T, strict=True))
    return pa.table({"mark": _marks(corpus, memes["meme_id"]), "id": hashes_of(memes["meme_id"]), **copy_keys})


def exposure_of(workspace: Workspace, model: str, card: ModelCard, memes: pa.Table) -> Exposure:
    """Tells what the model of this name or address has seen of memes that have a `meme_id` and a `group`."""
    seen = _read_record(workspace, model, card)
    own = record_of(Corpus(workspace), memes)
    is_seen = _is_in(own, seen, "mark")
    # In the model's own workspace an id is enough, as a caption may have been corrected. Another may reuse the ids.
    if "/" not in model:
        is_seen |= _is_in(own, seen, "id")

    keys = _keys_in(own)
    copy = number_copies(keys)
    copies_a_seen_one = match_keys(keys, _keys_in(seen))
    return Exposure(is_seen, has_copy=np.isin(copy, copy[is_seen | copies_a_seen_one]))


def _keys_in(record: pa.Table) -> Keys:
    return np.column_stack([record[name].fill_null(NO_KEY) for name in KEY_NAMES])


def _read_record(workspace: Workspace, model: str, card: ModelCard) -> pa.Table:
    """A model may have been stored with only its marks, or with no record. Its labels then tell the rest."""
    folder = model_folder(workspace, model)
    stored = read_parquet(folder, seen_key(card)) if folder.exists(seen_key(card)) else None
    if stored is not None and "id" in stored.column_names:
        return stored
    rebuilt = record_of(Corpus(workspace), _all_but_test(workspace, card.labels))
    if stored is None:
        return rebuilt
    return pa.concat_tables([stored, rebuilt.filter(_is_in(rebuilt, stored, "mark"))], promote_options="default")


def _all_but_test(workspace: Workspace, labels: str) -> pa.Table:
    if not workspace.exists(LABEL_TABLES.key(labels)):
        return pa.schema({"meme_id": pa.string(), "group": pa.string()}).empty_table()
    memes = labelled_memes(workspace, labels, unclassified=True)
    test = with_role(memes, "test")
    return memes.filter(~in_splits(memes, test)) if test else memes


def _is_in(own: pa.Table, seen: pa.Table, column: str) -> NDArray[np.bool_]:
    return np.array(pc.is_in(own[column], seen[column].combine_chunks()), bool)


def _marks(corpus: Corpus, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Returns a hash of each id with its caption."""
    found_ids = []
    marks = []
    for table in corpus.rows_of(ids, ["boxes"]):
        for batch in table.select(["meme_id", "boxes"]).to_batches(2**15):
            found_ids.append(batch["meme_id"])
            marks.append(pa.array([digest(*meme.values()) for meme in batch.to_pylist()], pa.string()))
    return pa.chunked_array(marks, pa.string()).take(pc.index_in(ids, pa.chunked_array(found_ids, pa.string())))
