"""Which experiments and models would come out differently today, and why."""

from contextlib import suppress
from functools import cache

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.labels import labels_digest
from ..corpus.memes import Corpus
from ..corpus.sets import names_in, set_digest
from ..corpus.splits import Division, in_splits, split_names
from ..corpus.template_links import grouped_memes
from ..storage.errors import InputError
from ..storage.parquet import read_parquet
from ..storage.workspace import Workspace
from .experiments import Experiment, predictions_key
from .models import ModelCard, model_folder, model_names, read_card

NEW_LABELS, NEW_SET, REGROUPED = "on labels since REPLACED", "on a set since REPLACED", "on memes since REGROUPED"
NO_LABELS, REMOVED, CORRECTED = "on labels since REMOVED", "on memes since REMOVED", "on memes since CORRECTED"
CAUSES = {
    NEW_LABELS: "These labels have been replaced",
    NEW_SET: "The set that it learnt from has been replaced",
    REGROUPED: "These memes have been regrouped",
    NO_LABELS: "These labels have been removed",
    REMOVED: "Some of these memes have been removed",
    CORRECTED: "Some of these memes have been corrected",
}
"""Each mark as a sentence's start."""


def outdated(workspace: Workspace, experiments: list[Experiment]) -> dict[str, str]:
    """Returns the mark of each stale experiment, by its name."""
    if not experiments:
        return {}
    names = {each.labels for each in experiments}.intersection(names_in(workspace, "labels"))
    labels = {name: labels_digest(workspace, name) for name in names}
    corpus, sets, marks = Corpus(workspace), names_in(workspace, "sets"), {}
    memes = cache(lambda: grouped_memes(corpus))
    for each in experiments:
        if len(corpus.amendments.ids) and (mark := _amended(corpus, memes_of(workspace, each), each.corpus_version)):
            marks[each.name] = mark
        elif each.labels_digest != labels.get(each.labels):
            marks[each.name] = NEW_LABELS if each.labels in labels else NO_LABELS
        elif each.train_set in sets and each.train_set_digest != set_digest(workspace, str(each.train_set)):
            marks[each.name] = NEW_SET
        elif _is_regrouped(workspace, each, memes()):
            marks[each.name] = REGROUPED
    return marks


def outdated_models(workspace: Workspace) -> dict[str, str]:
    """Returns the mark of each model that learnt from memes which have changed, by its name."""
    if not len((corpus := Corpus(workspace)).amendments.ids):
        return {}
    marks = {
        name: _amended(corpus, memes_of(workspace, card), card.corpus_version)
        for name, card in model_cards(workspace).items()
    }
    return {name: mark for name, mark in marks.items() if mark}


def model_cards(workspace: Workspace) -> dict[str, ModelCard]:
    cards = {}
    for name in model_names(workspace):
        with suppress(InputError):  # a damaged one says so when it is used
            cards[name] = read_card(model_folder(workspace, name))
    return cards


def memes_of(workspace: Workspace, result: Experiment | ModelCard) -> pa.ChunkedArray:
    """Returns the ids of the memes that a result rests on. Where it does not list them, its labels stand in."""
    if isinstance(result, ModelCard):
        return _labelled(workspace, result.labels, result.splits)
    tested = read_parquet(workspace, predictions_key(result), ["meme_id"])["meme_id"].cast(pa.string())
    has_others = result.splits or result.unclassified or (result.learnt_from or 0) > result.memes
    others = _labelled(workspace, result.labels, result.splits).chunks if has_others else []
    return pa.chunked_array([*tested.chunks, *others], pa.string())


def _labelled(workspace: Workspace, labels: str, splits: Division | None) -> pa.ChunkedArray:
    """Returns the ids in these splits of the labels as they are stored, so with those of removed memes."""
    if not workspace.exists(key := f"labels/{labels}.parquet"):
        return pa.chunked_array([], pa.string())
    rows = read_parquet(workspace, key)
    if splits and split_names(rows):
        rows = rows.filter(in_splits(rows, [*splits.learnt, *splits.tuned]))
    return rows["meme_id"]


def _amended(corpus: Corpus, ids: pa.ChunkedArray, version: int) -> str | None:
    for change, mark in (("removed", REMOVED), ("corrected", CORRECTED)):
        if pc.any(pc.is_in(ids, corpus.amendments.since(change, version))).as_py():
            return mark
    return None


def _is_regrouped(workspace: Workspace, experiment: Experiment, memes: pa.Table) -> bool:
    """Tells whether its memes now fall into other groups. Groups that only have other names are the same."""
    then = read_parquet(workspace, predictions_key(experiment), ["meme_id", "group"])
    now = memes["group"].take(pc.index_in(then["meme_id"].cast(pa.string()), memes["meme_id"]))
    pairs = pd.DataFrame({"then": then["group"].to_pandas(), "now": now.to_pandas()}).drop_duplicates()
    return not (pairs["then"].is_unique and pairs["now"].is_unique)
