"""What each saved model has predicted for the workspace's memes, and each question's answers, in `predictions/`."""

import logging
import shlex
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.erasure import Eraser
from ..corpus.kind import Input, Kind, Scope
from ..corpus.memes import without
from ..storage.errors import InputError
from ..storage.parquet import parquet_bytes, read_note, read_parquet
from ..storage.workspace import Workspace, digest
from .inputs import (
    CONTENT,
    NOT_RECORDED,
    Present,
    as_note,
    changed_since_predicted,
    content_hashes,
    inputs_in,
    inputs_of_context,
)
from .recipes import Recipe
from .store.layout import Embedding

log = logging.getLogger(__name__)

_OWN_CONTENT = "predicted content"


class Predictions(Kind):
    name = "predictions"
    patterns = ("predictions/{name}.parquet",)
    remedy = "run memetrics predict again"
    is_dispensable = True
    renewed_by = "predict"
    removed_with = ("model",)

    def erase(self, eraser: Eraser) -> None:
        """They hold ids, hashes and probabilities, and no content."""

    def inputs(self, workspace: Workspace, name: str) -> list[Input]:
        return inputs_in(read_note(workspace, self.key(name)))

    def members(self, workspace: Workspace, name: str) -> pa.ChunkedArray:
        return read_parquet(workspace, self.key(name), ["meme_id"])["meme_id"]

    def describe(self, name: str) -> str:
        return f"the predictions of {name!r}"


PREDICTIONS = Predictions()


def keep_predictions(
    present: Present, model: str, weights: str, recipe: Recipe, model_inputs: Sequence[Input], predictions: pa.Table
) -> None:
    """Stores the predictions, beside any current ones that the same weights made for other memes.

    They have a `meme_id`, the likeliest `class` by name, and either `probability`, of the second of two classes, or
    a `probability_CLASS` for each of more.
    """
    inputs = inputs_of_context(Scope(PREDICTIONS.key(model)), [recipe])
    about = {"model_made_from": as_note(model_inputs)} if model_inputs else {}
    _keep(present, model, weights, predictions, inputs, about)


def keep_answers(present: Present, asked: Embedding, predictions: pa.Table) -> None:
    """Stores a model's answers to a question as the predictions of its name, with a note of whose they are."""
    about = {"asked": asked.whose_answers, "command": asked.command}
    _keep(present, asked.name, asked.fingerprint, predictions, [Input("encoder", asked.name)], about)


def what_was_asked(workspace: Workspace, name: str) -> str | None:
    """Returns words such as "the MODEL x to 'Is it a cat?'", if these predictions are answers to a question."""
    return (read_note(workspace, PREDICTIONS.key(name)) or {}).get("asked")


def _keep(
    present: Present, model: str, weights: str, predictions: pa.Table, needed: list[Input], about: dict[str, Any]
) -> None:
    workspace = present.workspace
    corpus = present.cache.corpus
    key = PREDICTIONS.key(model)
    note = read_note(workspace, key) or {}
    if note.get("weights") == weights and "made_from" in note and not why_refused(present, model):
        others = without(_current_rows(present, model), predictions["meme_id"])
        predictions = pa.concat_tables([others, predictions])

    hashes = content_hashes(corpus, predictions["meme_id"])
    places = pc.index_in(predictions["meme_id"], hashes["meme_id"])
    predictions = predictions.append_column(CONTENT, hashes[CONTENT].take(places))
    scope = Scope(key)
    present.will_list(scope, predictions)
    inputs = present.record(needed)
    inputs.append(Input(_OWN_CONTENT, scope=scope, digest=digest(0)))
    note = {"weights": weights, "corpus_version": corpus.version, "made_from": as_note(inputs)}
    workspace.write(key, parquet_bytes(predictions, note | about))


def drop_other_predictions(workspace: Workspace, model: str, weights: str, model_inputs: Sequence[Input]) -> None:
    """Deletes what a model of this name predicted, unless it had these weights. Then they are the new model's too."""
    key = PREDICTIONS.key(model)
    note = read_note(workspace, key)
    if note is None:
        return
    if note.get("weights") == weights:
        note["model_made_from"] = as_note(model_inputs)
        workspace.write(key, parquet_bytes(read_parquet(workspace, key), note))
    else:
        workspace.delete(key)


def why_refused(present: Present, model: str) -> str | None:
    """Returns why none of a model's predictions can be used, with the command that renews them, or else None."""
    # A change to a meme itself withdraws only that meme's prediction.
    inputs = [each for each in PREDICTIONS.inputs(present.workspace, model) if each.kind != _OWN_CONTENT]
    why = present.why_stale(inputs)
    if why in (None, NOT_RECORDED):
        return None
    return f"The predictions of {model!r} are stale: they were made {why}. {_renewal(present, model)}"


def read_model_predictions(present: Present, model: str) -> pa.Table:
    """Returns a model's predictions for the memes that are as they were. It refuses stale ones, and logs any doubt."""
    refusal = why_refused(present, model)
    if refusal:
        raise InputError(refusal)
    for doubt in doubts_about(present, model):
        log.warning("%s", doubt)
    return _current_rows(present, model)


def doubts_about(present: Present, model: str) -> list[str]:
    """Returns what a user of these predictions must be told."""
    note = read_note(present.workspace, PREDICTIONS.key(model)) or {}
    why = present.why_stale(inputs_in(note))
    if why == NOT_RECORDED:
        return [f"The predictions of {model!r} have no record of their inputs, and cannot be vouched for."]
    doubts = []
    if why:
        doubts.append(f"Some memes have changed, and {model!r} has no prediction for them. {_renewal(present, model)}")
    asked = note.get("asked")
    if asked:
        return [*doubts, f"The predictions of {model!r} are the answers of {asked}. No person gave them."]
    why = present.why_stale(inputs_in(note, "model_made_from"))
    if why:
        doubts.append(f"The model {model!r} was trained {why}. Train it again.")
    return doubts


def _current_rows(present: Present, model: str) -> pa.Table:
    corpus = present.cache.corpus
    key = PREDICTIONS.key(model)
    rows = read_parquet(present.workspace, key)
    rows = rows.select([name for name in rows.column_names if name != CONTENT])
    return without(without(rows, corpus.gone()), changed_since_predicted(corpus, key))


def _renewal(present: Present, model: str) -> str:
    note = read_note(present.workspace, PREDICTIONS.key(model)) or {}
    command = note.get("command") or f"memetrics predict {model} --out scores.csv"
    return f"Run `{command} -w {shlex.quote(present.workspace.url)}`."
