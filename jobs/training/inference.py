"""What predict and evaluate share: a saved model, applied to a workspace's memes on the workers."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ...analysis.learning.predictions import answers_in, as_columns, probabilities_in
from ...cluster.worker import timed
from ...corpus.template_links import spelt_out
from ...features.cache import Cache, Sample
from ...features.encoders.commits import pin, pinned
from ...features.inputs import Present
from ...features.predictions import keep_predictions
from ...features.recipes import Recipe
from ...features.store.layout import Embedding, read_embeddings
from ...results.models import MODELS, Model, model_folder, read_model
from ...storage.errors import InputError, StorageError
from ...storage.tables import csv_text
from ...storage.workspace import Workspace, digest, write_file
from ..embedding.embed import EmbedSummary, embed_for
from ..embedding.tasks import identify_weights
from ..run import Run
from .fitting.costs import SECONDS_PER_MEME
from .head_settings import importable
from .worker_cache import WorkerCache

log = logging.getLogger(__name__)

_MEMES_PER_UNIT = 20_000


def open_model(workspace: Workspace, name: str, trust: Sequence[str]) -> Model:
    """Returns the model of this name or address. `trust` is the setting, whose names may start with a folder."""
    return read_model(model_folder(workspace, name), [importable(each).replace(":", ".") for each in trust])


def recipe_of(run: Run, model: Model, *, will_embed: bool = False) -> Recipe:
    """Returns the model's recipe. With `will_embed`, cached vectors do not excuse weights that cannot be had."""
    return Recipe.parse(model.card.recipe, _same_encoders(run, model, will_embed))


def _same_encoders(run: Run, model: Model, will_embed: bool) -> dict[str, Embedding]:
    """Returns the model's embeddings. This workspace's record of one comes first, as its weights may have moved."""
    stored = read_embeddings(run.workspace)
    embeddings = {}
    for name, trained in model.card.encoders.items():
        embedding = stored.get(name, trained)
        commit = model.card.commits.get(name) if embedding.source == trained.source else None
        spec = pinned(run.workspace, replace(embedding.spec, commit=commit))
        found = embedding.fingerprint
        if will_embed or name not in stored:
            found, commit = run.runner(seconds=0, gpu_worth=math.inf).call(identify_weights, spec)
            spec = replace(spec, commit=commit)
        if (found, embedding.views) != (trained.fingerprint, trained.views):
            raise InputError(
                f"The model learnt from {name!r} with the fingerprint {trained.fingerprint}, and here "
                f"{embedding.source} gives {found}. Train it again on these vectors, or predict in a workspace with "
                "the same weights."
            )
        with suppress(StorageError):  # where nothing can be written, nothing can be embedded either
            pin(run.workspace, spec)
        embeddings[name] = embedding
    return embeddings


def apply_model(run: Run, name: str | None, model: Model, memes: pa.Table) -> tuple[pd.DataFrame, EmbedSummary]:
    """Returns a `meme_id` and probabilities, sorted by id, for those of the memes that can be embedded.

    The predictions of a model that has a `name` in this workspace are also kept, for `set` and `publish`.
    """
    recipe = recipe_of(run, model)
    embedded = embed_for(run, recipe, memes)
    cache = Cache(run.workspace)
    ids = spelt_out(memes).filter(recipe.covers(cache, memes["meme_id"])).sort_by("group")["meme_id"]
    # Nothing is staged, so that it needs no write access. Only embedding takes long enough to be worth resuming.
    units = [
        pa.array(ids[start : start + _MEMES_PER_UNIT].to_pylist()) for start in range(0, len(ids), _MEMES_PER_UNIT)
    ]
    task = partial(_score, WorkerCache(run.id, run.workspace), model)
    scored = run.stage("predict", task, units, size=len, runner=run.runner(seconds=SECONDS_PER_MEME * len(ids)))
    probabilities = np.concatenate([np.empty((0, len(model.card.classes)), np.float32), *scored])
    predictions: pd.DataFrame = pa.table({"meme_id": ids, **as_columns(probabilities)}).sort_by("meme_id").to_pandas()
    if name and "/" not in name and len(predictions):
        _store_predictions(run, cache, name, model, recipe, predictions)
    return predictions, embedded


def _store_predictions(
    run: Run, cache: Cache, name: str, model: Model, recipe: Recipe, predictions: pd.DataFrame
) -> None:
    """Takes the cache as it was before the workers read theirs, so that a change in between is not missed."""
    table = by_class_name(predictions, model.card.classes)
    keep = partial(keep_predictions, Present(cache), name, model.card.weights, recipe, model.card.made_from, table)
    keep_if_possible(run, name, keep)


def keep_if_possible(run: Run, name: str, keep: Callable[[], None]) -> None:
    """Stores the predictions of this name in their turn. A workspace that cannot be written to costs a warning."""
    try:
        run.take_turn(f"predict-{digest(name)}")
        keep()
    except StorageError as error:
        log.warning("The workspace keeps no copy of these predictions. %s", error)


def model_warnings(workspace: Workspace, name: str, model: Model) -> list[str]:
    warnings = model.card.warnings
    if "/" not in name:  # only its own workspace has a model's inputs
        why = Present(Cache(workspace)).why_stale(MODELS.inputs(workspace, name))
        if why:
            warnings.append(f"It was trained {why}. Train it again.")
    return warnings


def by_class_name(predictions: pd.DataFrame, classes: list[str]) -> pa.Table:
    """Returns the predictions as users see them: with the likeliest `class`, and each class's name for its number."""
    names = ["probability"] if len(classes) == 2 else [f"probability_{name}" for name in classes]
    probabilities = dict(zip(names, probabilities_in(predictions).T[-len(names) :], strict=True))
    answers = pa.array(classes, pa.string()).take(answers_in(predictions))
    return pa.table({"meme_id": pa.array(predictions["meme_id"], pa.string()), **probabilities, "class": answers})


def write_predictions(file: str, table: pd.DataFrame) -> None:
    numbers = {
        name: table[name].map("{:.6f}".format, na_action="ignore")
        for name in table.columns
        if name.startswith("probability")
    }
    cells = table.assign(**numbers).astype(object).fillna("")
    write_file(file, csv_text(list(cells.columns), cells.itertuples(index=False)).encode())


@timed("computing")
def _score(source: WorkerCache, model: Model, units: Sequence[pa.Array]) -> np.ndarray:
    cache = source.open()
    return model.network.probabilities(Recipe.parse(model.card.recipe, cache.embeddings).matrix(Sample(cache, *units)))
