"""What predict and evaluate share: a saved model, applied to a workspace's memes on the workers."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ...analysis.humor.predictions import answers_in, as_columns, probabilities_in
from ...cluster.stage import in_batches
from ...cluster.worker import timed
from ...corpus.memes import Corpus
from ...corpus.predictions import keep_predictions
from ...features.cache import Cache, Sample
from ...features.encoders.commits import pin, pinned
from ...features.recipes import Recipe
from ...features.store.layout import Embedding, read_embeddings
from ...results.models import Model
from ...storage.errors import InputError
from ...storage.parquet import parquet_bytes, read_parquet, read_parquets
from ...storage.workspace import Workspace, digest
from ..embedding.embed import EmbedSummary, embed_for
from ..embedding.tasks import identify_weights
from ..run import Run
from .fitting import features_version

_MEMES_PER_UNIT = 20_000


@dataclass(frozen=True)
class _Scoring:
    run_id: str
    ids_key: str
    workspace: Workspace = field(compare=False)
    model: Model = field(compare=False)


def recipe_of(run: Run, model: Model) -> Recipe:
    return Recipe.parse(model.card.recipe, _same_encoders(run, model))


def _same_encoders(run: Run, model: Model) -> dict[str, Embedding]:
    """Returns the model's embeddings. This workspace's record of one comes first, as its weights may have moved."""
    stored, embeddings = read_embeddings(run.workspace), {}
    for name, trained in model.card.encoders.items():
        embedding = embeddings[name] = stored.get(name, trained)
        commit = model.card.commits.get(name) if embedding.source == trained.source else None
        spec, found = pinned(run.workspace, replace(embedding.spec, commit=commit)), embedding.fingerprint
        if name not in stored:
            found, commit = run.runner(gpu_worth=math.inf).call(identify_weights, spec)
            spec = replace(spec, commit=commit)
        if (found, embedding.views) != (trained.fingerprint, trained.views):
            raise InputError(
                f"The model learnt from {name!r} with the fingerprint {trained.fingerprint}, and here "
                f"{embedding.source} gives {found}. Train it again on these vectors, or predict in a workspace with "
                "the same weights."
            )
        pin(run.workspace, spec)
    return embeddings


def apply_model(run: Run, name: str, model: Model, memes: pa.Table) -> tuple[pd.DataFrame, EmbedSummary]:
    """Returns a `meme_id` and probabilities, sorted by id, for those of the memes that can be embedded.

    The predictions of a model that is in this workspace are also kept, for `set` and `publish`.
    """
    recipe = recipe_of(run, model)
    embedded = embed_for(run, recipe, memes)
    usable = memes.filter(recipe.covers(Cache(run.workspace), memes["meme_id"])).sort_by("group").select(["meme_id"])
    run.take_turn(f"predict-{digest(name)}")
    staging = run.staging(f"predict-{digest(name, memes['meme_id'].to_pylist())}")
    features = features_version(run.workspace, model.card.recipe, recipe)
    inputs = digest(model.card.weights, features, Corpus(run.workspace).files, usable["meme_id"].to_pylist())
    stem, sizes = f"{staging}/{inputs}", list(map(len, in_batches(range(len(usable)), _MEMES_PER_UNIT)))
    scoring = _Scoring(run.id, f"{stem}-ids.parquet", run.workspace, model)
    run.workspace.write(scoring.ids_key, parquet_bytes(usable, row_groups=sizes))
    units = {f"{stem}-{number}.parquet": number for number in range(len(sizes))}
    run.stored_stage("predict", partial(_score_row_group, scoring), units, size=lambda number: sizes[number])
    none = pa.table(as_columns(np.empty((0, len(model.card.classes)), np.float32)))
    scored = pa.concat_tables([none, *read_parquets(run.workspace, list(units))]).add_column(
        0, "meme_id", usable["meme_id"]
    )
    predictions: pd.DataFrame = scored.sort_by("meme_id").to_pandas()
    if "/" not in name and len(predictions):
        keep_predictions(run.workspace, name, model.card.weights, by_class_name(predictions, model.card.classes))
    return predictions, embedded


def by_class_name(predictions: pd.DataFrame, classes: list[str]) -> pa.Table:
    """Returns the predictions as users see them: with the likeliest `class`, and each class's name for its number."""
    names = ["probability"] if len(classes) == 2 else [f"probability_{name}" for name in classes]
    probabilities = dict(zip(names, probabilities_in(predictions).T[-len(names) :], strict=True))
    answers = pa.array(classes, pa.string()).take(answers_in(predictions))
    return pa.table({"meme_id": pa.array(predictions["meme_id"], pa.string()), **probabilities, "class": answers})


@timed("computing")
def _score_row_group(scoring: _Scoring, number: int) -> bytes:
    cache = _cache_of(scoring)
    ids = read_parquet(scoring.workspace, scoring.ids_key, row_group=number)["meme_id"].combine_chunks()
    x = Recipe.parse(scoring.model.card.recipe, cache.embeddings).matrix(Sample(cache, ids))
    return parquet_bytes(pa.table(as_columns(scoring.model.network.probabilities(x))))


@lru_cache(maxsize=1)
def _cache_of(scoring: _Scoring) -> Cache:
    return Cache(scoring.workspace)
