"""Predict: score a workspace's memes on the workers, or rank a few typed captions."""

import math
from contextlib import nullcontext
from dataclasses import astuple, dataclass, field, replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from ...cluster.runner import in_batches
from ...cluster.worker import all_cores
from ...corpus.images import decode, read_image_file
from ...corpus.sets import within
from ...features.cache import Cache, Sample
from ...features.encoders.commits import pin, pinned
from ...features.recipes import Recipe
from ...features.store.layout import Embedding, Vectors, read_embeddings
from ...features.typed import TypedSample, typed_memes
from ...results.models import Model, model_folder, read_model
from ...storage.errors import InputError, RowError
from ...storage.files import find_file
from ...storage.parquet import parquet_bytes, read_parquet
from ...storage.tables import csv_text
from ...storage.workspace import Workspace, write_file
from ..embedding.embed import EmbedSummary, embed_for
from ..embedding.tasks import identify_weights
from ..run import ClusterLike, Run, Summary, WorkspaceLike
from ..settings import PredictSettings

_MEMES_PER_BLOCK = 20_000


@dataclass(frozen=True)
class RankedCaption:
    caption: str
    probability: float


@dataclass(frozen=True)
class PredictSummary(Summary):
    scored: int
    skipped: int
    """Memes that lack something that the recipe needs."""
    embedding: EmbedSummary
    out: str | None
    ranking: list[RankedCaption]
    """Of typed captions, best first."""
    warnings: list[str]

    @property
    def complete(self) -> bool:
        return self.embedding.complete

    def __str__(self) -> str:
        lines = [f"{each.probability:.3f}  {each.caption}" for each in self.ranking]
        if self.out:
            lines.append(f"Scored {self.scored:,} memes into {self.out}")
        if self.skipped:
            lines.append(f"Skipped {self.skipped:,} memes without a vector. rejected/ in the workspace says why.")
        return "\n".join([*lines, *self.warnings])


@dataclass(frozen=True)
class _Job:
    ids_key: str
    workspace: Workspace = field(compare=False)
    model: Model = field(compare=False)


def predict(workspace: WorkspaceLike, settings: PredictSettings, cluster: ClusterLike = None) -> PredictSummary:
    """Gives each meme its probability of class 1, embedding what is missing."""
    with Run("predict", workspace, settings, cluster) as run:
        model = read_model(model_folder(run.workspace, settings.model))
        recipe = Recipe.parse(model.card.recipe, _same_encoders(run, model))
        summary = (_rank_captions if settings.captions else _score_memes)(run, settings, model, recipe)
        return run.finish(replace(summary, warnings=model.card.warnings))


def _same_encoders(run: Run, model: Model) -> dict[str, Embedding]:
    """The model's groups. The workspace's own record of one comes first, as its weights may have moved."""
    stored, groups = read_embeddings(run.workspace), {}
    for name, trained in model.card.encoders.items():
        group = groups[name] = stored.get(name, trained)
        commit = model.card.commits.get(name) if group.source == trained.source else None
        spec, found = pinned(run.workspace, replace(group.spec, commit=commit)), group.fingerprint
        if name not in stored:
            found, commit = run.runner(gpu_worth=math.inf).call(identify_weights, spec)
            spec = replace(spec, commit=commit)
        if (found, group.views) != (trained.fingerprint, trained.views):
            raise InputError(
                f"The model learnt from {name!r} with the fingerprint {trained.fingerprint}, and here {group.source} "
                f"gives {found}. Train it again on these vectors, or predict in a workspace with the same weights."
            )
        pin(run.workspace, spec)
    return groups


def _score_memes(run: Run, settings: PredictSettings, model: Model, recipe: Recipe) -> PredictSummary:
    memes = within(run.workspace, settings.set, Cache(run.workspace).memes.select(["meme_id", "group"]))
    embedding = embed_for(run, recipe, memes)
    usable = memes.filter(recipe.covers(Cache(run.workspace), memes["meme_id"])).sort_by("group").select(["meme_id"])
    blocks = in_batches(range(len(usable)), _MEMES_PER_BLOCK)
    key = f"staging/{run.id}.parquet"
    run.workspace.write(key, parquet_bytes(usable, groups=list(map(len, blocks))))
    task = partial(_score_block, _Job(key, run.workspace, model))
    scores = dict(run.runner().map(task, range(len(blocks)), "predict", lambda number: len(blocks[number])))
    run.workspace.delete(key)
    probabilities = [f"{each:.6f}" for number in sorted(scores) for each in scores[number]]
    rows = sorted(zip(usable["meme_id"].to_pylist(), probabilities, strict=True))
    write_file(str(settings.out), csv_text(["meme_id", "probability"], rows).encode())
    return PredictSummary(len(usable), len(memes) - len(usable), embedding, settings.out, [], [])


def _score_block(job: _Job, number: int) -> NDArray[np.float32]:
    cache = _cache_of(job)
    ids = read_parquet(job.workspace, job.ids_key, group=number)["meme_id"].combine_chunks()
    recipe = Recipe.parse(job.model.card.recipe, cache.embeddings)
    return job.model.network.probabilities(recipe.matrix(Sample(cache, ids)))


@lru_cache(maxsize=1)
def _cache_of(job: _Job) -> Cache:
    return Cache(job.workspace)


def _rank_captions(run: Run, settings: PredictSettings, model: Model, recipe: Recipe) -> PredictSummary:
    image = _read_image(settings.image) if settings.image else None
    embedding = embed_for(run, recipe, typed_memes(Cache(run.workspace).memes, settings.captions, image))
    runner = run.runner(memory=max((group.spec.kind.memory for group in recipe.embeddings.values()), default=0))
    x = runner.call(partial(_typed_features, run.workspace, recipe, settings.captions), image)
    ranking = map(RankedCaption, settings.captions, model.network.probabilities(x).tolist())
    ranked = sorted(ranking, key=lambda each: -each.probability)
    if settings.out:
        write_file(settings.out, csv_text(["caption", "probability"], map(astuple, ranked)).encode())
    return PredictSummary(len(ranked), 0, embedding, settings.out, ranked, [])


def _read_image(url: str) -> bytes:
    if (file := find_file(url)) is None:
        raise InputError(f"There is no file {url}. Check --image.")
    try:
        decode(data := read_image_file(file))
    except RowError as error:
        raise InputError(f"Cannot use {url}: {error}. Give the blank template as --image.") from None
    return data


def _typed_features(workspace: Workspace, recipe: Recipe, captions: tuple[str, ...], image: bytes | None) -> Vectors:
    with all_cores() if recipe.embeddings else nullcontext():
        return recipe.matrix(TypedSample(Cache(workspace), recipe.embeddings, captions, image))
