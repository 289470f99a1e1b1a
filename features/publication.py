"""Labelled memes as a data set for others. It holds none of a study's annotators or answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.learning.folds import grouped_folds
from ..corpus.copies import fold_groups, with_copies
from ..corpus.memes import Corpus
from ..corpus.schema import GENERATED, INFERRED, captions
from ..corpus.splits import split_names
from ..corpus.stored_images import image_key
from ..storage.errors import InputError, LostError, naming_extras, suggest
from ..storage.parquet import parquet_bytes, read_parquet
from ..storage.workspace import Workspace
from .cache import Cache
from .card import COLUMNS, card_text, prediction_meaning
from .columns import Columns, count_templates, stored_columns
from .inputs import Present
from .predictions import PREDICTIONS, read_model_predictions, what_was_asked

_DATA = "memes.parquet"
_CARD = "README.md"
_IMAGES = {"template_image": "template_id", "rendered_image": "rendered_id"}


@dataclass(frozen=True)
class ColumnChoice:
    added: Sequence[str]
    """Of the sources' further columns."""
    left_out: Sequence[str]
    images: bool = False


def publish_dataset(
    workspace: Workspace, labels: str, memes: pa.Table, folds: int, choice: ColumnChoice, target: Workspace
) -> None:
    memes = memes.append_column("caption", captions(memes["boxes"]))
    if not split_names(memes) and "fold" not in choice.left_out:
        memes = memes.append_column("fold", _folds_of(Corpus(workspace), memes, folds))
    predicted, meanings = _predictions(workspace, memes["meme_id"])
    own, further = stored_columns(workspace, memes, [*predicted, "fold", *_IMAGES])
    known = dict(zip(memes.column_names, memes.columns, strict=True)) | own
    files = _image_files(workspace, known) if choice.images else {}
    known |= _image_columns(known, files)
    empty = []
    if not count_templates(memes):
        empty += ["template", "template_id"]
    if not split_names(memes):
        empty.append("split")
    marks = {name: further[name] for name in (INFERRED, GENERATED) if name in further}
    marks = {name: values for name, values in marks.items() if values.null_count < len(values)}
    added = _sources_columns(further, choice.added)
    columns = {name: known[name] for name in COLUMNS if name in known and name not in empty}
    table = pa.table(_leave_out(columns | added | marks | predicted, choice.left_out, unpublished=list(further)))

    theirs = [name for name in added if name not in (*choice.left_out, INFERRED, GENERATED)]
    card = card_text(workspace, labels, pa.table(known | added | marks), table.column_names, theirs, meanings)
    _require_no_other(table, target)
    _copy_images(workspace, files, table, target)
    target.write(_DATA, parquet_bytes(table))
    target.create(_CARD, card.encode())  # one that is there may have been filled in


def _image_files(workspace: Workspace, memes: Columns) -> dict[str, str]:
    """Returns the path that each of the memes' images gets, by its id."""
    ids = sorted({each for name in _IMAGES.values() if name in memes for each in memes[name].drop_null().to_pylist()})
    if not ids:
        raise InputError("These memes have no images. Publish them without `images`.")
    paths = workspace.concurrently(partial(_path_of, workspace), ids)
    return dict(zip(ids, paths, strict=True))


@naming_extras()
def _path_of(workspace: Workspace, image_id: str) -> str:
    from ..corpus.images import file_ending  # which needs Pillow

    return f"images/{image_id}.{file_ending(_read_image(workspace, image_id))}"


def _read_image(workspace: Workspace, image_id: str) -> bytes:
    try:
        return workspace.read(image_key(image_id))
    except FileNotFoundError:
        raise LostError.at(workspace.url_of(image_key(image_id))) from None


def _image_columns(memes: Columns, files: Mapping[str, str]) -> Columns:
    paths = {name: list(map(files.get, memes[ids].to_pylist())) for name, ids in _IMAGES.items() if ids in memes}
    return {name: pa.chunked_array([own], pa.string()) for name, own in paths.items() if any(own)}


def _copy_images(workspace: Workspace, files: Mapping[str, str], published: pa.Table, target: Workspace) -> None:
    """Copies only those that a published column names."""
    named = {path for name in _IMAGES if name in published.column_names for path in published[name].to_pylist()}
    ids = [image_id for image_id, path in files.items() if path in named]
    workspace.concurrently(lambda image_id: target.write(files[image_id], _read_image(workspace, image_id)), ids)


def _folds_of(corpus: Corpus, memes: pa.Table, folds: int) -> pa.Array:
    """Returns each meme's fold. A copy that lies on another template than the first gets none."""
    groups = fold_groups(with_copies(corpus, memes)).indices
    has_group = np.asarray(groups.is_valid())
    has_class = np.asarray(pc.is_valid(memes["label"]))
    fold = np.zeros(len(memes), np.int64)
    fold[has_group] = grouped_folds(np.asarray(groups.drop_null()), folds, has_class[has_group])
    return pa.array(fold, mask=~has_group)


def _sources_columns(further: Columns, asked: Sequence[str]) -> Columns:
    for name in asked:
        if name not in further:
            raise InputError(f"No source has the further column {name!r}. {suggest(name, further)}")
    return {name: further[name] for name in asked}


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
            meanings[name] = prediction_meaning(model, field, what_was_asked(workspace, model))
    return columns, meanings


def _leave_out(columns: Columns, without: Sequence[str], unpublished: Sequence[str]) -> Columns:
    if "meme_id" in without:
        raise InputError("A data set needs its `meme_id`. Take it out of `without`.")
    # A misspelt name would publish what was meant to stay.
    for name in sorted({*without} - {*columns, *unpublished, "fold"}):
        raise InputError(f"There is no column {name!r} to leave out. {suggest(name, [*columns, *unpublished])}")
    return {name: values for name, values in columns.items() if name not in without}


def _require_no_other(table: pa.Table, target: Workspace) -> None:
    """Refuses a folder with another data set, since a card must never stand beside data that it does not describe."""
    is_taken = (
        read_parquet(target, _DATA).to_pydict() != table.to_pydict() if target.exists(_DATA) else target.exists(_CARD)
    )
    if is_taken:
        raise InputError(f"{target.url} holds another {_DATA} or {_CARD}. Publish to a new folder, or remove both.")
