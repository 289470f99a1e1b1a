"""Labelled memes as a data set for others. It holds no image, and none of a study's annotators or answers."""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.learning.folds import grouped_folds
from ..corpus.schema import GENERATED, INFERRED, captions
from ..corpus.splits import split_names
from ..storage.errors import InputError, some_of, suggest
from ..storage.parquet import parquet_bytes, read_parquet
from ..storage.workspace import Workspace
from .cache import Cache
from .card import COLUMNS, card_text, prediction_meaning
from .columns import Columns, count_templates, stored_columns
from .inputs import Present
from .predictions import PREDICTIONS, read_model_predictions

log = logging.getLogger(__name__)

_DATA = "memes.parquet"
_CARD = "README.md"


def publish_dataset(
    workspace: Workspace, labels: str, memes: pa.Table, folds: int, without: Sequence[str], target: Workspace
) -> None:
    memes = memes.append_column("caption", captions(memes["boxes"]))
    if not split_names(memes) and "fold" not in without:
        has_class = np.asarray(pc.is_valid(memes["label"]))
        memes = memes.append_column("fold", [grouped_folds(memes["group"].to_numpy(), folds, has_class)])
    predicted, meanings = _predictions(workspace, memes["meme_id"])
    own, further = stored_columns(workspace, memes, [*predicted, "fold"])
    known = dict(zip(memes.column_names, memes.columns, strict=True)) | own
    empty = []
    if not count_templates(memes):
        empty += ["template", "template_id"]
    if not split_names(memes):
        empty.append("split")
    further = {name: values for name, values in further.items() if values.null_count < len(values)}
    columns = {name: known[name] for name in COLUMNS if name in known and name not in empty} | further | predicted
    table = pa.table(_leave_out(columns, without))

    theirs = [name for name in further if name not in (*without, INFERRED, GENERATED)]
    card = card_text(workspace, labels, pa.table(known | further), table.column_names, theirs, meanings)
    _require_no_other(table, target)
    target.write(_DATA, parquet_bytes(table))
    target.create(_CARD, card.encode())  # one that is there may have been filled in
    if theirs:
        log.warning("Published the sources' columns %s. If one names people, use without=[...].", some_of(theirs, 20))


def _predictions(workspace: Workspace, ids: pa.ChunkedArray) -> tuple[Columns, dict[str, str]]:
    """Returns the columns of each model that has predicted any of these memes, and what each holds."""
    present = Present(Cache(workspace))
    columns = {}
    meanings = {}
    for model in PREDICTIONS.names(workspace):
        if not pc.any(pc.is_in(ids, PREDICTIONS.members(workspace, model))).as_py():
            continue
        predictions = read_model_predictions(present, model)
        rows = pc.index_in(ids, predictions["meme_id"].combine_chunks())
        for field in predictions.drop_columns("meme_id").column_names:
            name = f"predicted_{model}_{field}"
            columns[name] = predictions[field].take(rows)
            meanings[name] = prediction_meaning(model, field)
    return columns, meanings


def _leave_out(columns: Columns, without: Sequence[str]) -> Columns:
    if "meme_id" in without:
        raise InputError("A data set needs its `meme_id`. Take it out of `without`.")
    for name in sorted({*without} - {*columns, "fold"}):  # a misspelt name would publish what was meant to stay
        raise InputError(f"There is no column {name!r} to leave out. {suggest(name, columns)}")
    return {name: values for name, values in columns.items() if name not in without}


def _require_no_other(table: pa.Table, target: Workspace) -> None:
    """Refuses a folder with another data set, since a card must never stand beside data that it does not describe."""
    is_taken = (
        read_parquet(target, _DATA).to_pydict() != table.to_pydict() if target.exists(_DATA) else target.exists(_CARD)
    )
    if is_taken:
        raise InputError(f"{target.url} holds another {_DATA} or {_CARD}. Publish to a new folder, or remove both.")
