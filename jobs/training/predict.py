"""predict: score a workspace's memes on the workers, or rank a few typed captions."""

import math
from contextlib import nullcontext
from dataclasses import astuple, dataclass, field, replace
from functools import lru_cache, partial

import pyarrow as pa

from ...analysis.humor.predictions import as_columns
from ...cluster.stage import in_batches
from ...cluster.worker import all_cores, timed
from ...corpus.images import decode, read_image_file
from ...corpus.memes import Corpus
from ...corpus.sets import within
from ...features.cache import Cache, Sample
from ...features.encoders.commits import pin, pinned
from ...features.recipes import Recipe
from ...features.store.layout import Embedding, Vectors, read_embeddings
from ...features.typed import TypedSample, typed_memes
from ...results.models import Model, model_folder, read_model
from ...results.summary import Summary
from ...storage.errors import InputError, RowError
from ...storage.files import find_file
from ...storage.parquet import parquet_bytes, read_parquet, read_parquets
from ...storage.tables import csv_text
from ...storage.workspace import Workspace, digest, write_file
from ..embedding.embed import EmbedSummary, embed_for
from ..embedding.tasks import identify_weights
from ..run import ClusterLike, Run, WorkspaceLike
from .fitting import features_version
from .settings import PredictSettings

_MEMES_PER_UNIT = 20_000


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
    """The typed captions, best first."""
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
    run_id: str
    ids_key: str
    workspace: Workspace = field(compare=False)
    model: Model = field(compare=False)


def predict(workspace: WorkspaceLike, settings: PredictSettings, cluster: ClusterLike = None) -> PredictSummary:
    """Gives each meme its probability of class 1, embedding what is missing.

    >>> predict("my-memes", PredictSettings(model="first", out="scores.csv"), cluster).scored
    24
    """
    with Run("predict", workspace, settings, cluster) as run:
        model = read_model(model_folder(run.workspace, settings.model))
        recipe = Recipe.parse(model.card.recipe, _same_encoders(run, model))
        summary = (_rank_captions if settings.captions else _score_memes)(run, settings, model, recipe)
        return run.finish(replace(summary, warnings=model.card.warnings))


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


def _score_memes(run: Run, settings: PredictSettings, model: Model, recipe: Recipe) -> PredictSummary:
    memes = within(run.workspace, settings.set, Cache(run.workspace).memes.select(["meme_id", "group"]))
    embedded = embed_for(run, recipe, memes)
    usable = memes.filter(recipe.covers(Cache(run.workspace), memes["meme_id"])).sort_by("group").select(["meme_id"])
    run.take_turn(name := f"predict-{digest(settings.model_dump())}")
    features = features_version(run.workspace, model.card.recipe, recipe)
    inputs = digest(model.card.weights, features, Corpus(run.workspace).files, usable["meme_id"].to_pylist())
    stem, sizes = f"{run.staging(name)}/{inputs}", list(map(len, in_batches(range(len(usable)), _MEMES_PER_UNIT)))
    job = _Job(run.id, f"{stem}-ids.parquet", run.workspace, model)
    run.workspace.write(job.ids_key, parquet_bytes(usable, row_groups=sizes))
    units = {f"{stem}-{number}.parquet": number for number in range(len(sizes))}
    run.stored_stage("predict", partial(_score_row_group, job), units, size=lambda number: sizes[number])
    scores = [table["probability"].to_numpy() for table in read_parquets(run.workspace, list(units))]
    rows = sorted(zip(usable["meme_id"].to_pylist(), (f"{each:.6f}" for some in scores for each in some), strict=True))
    write_file(str(settings.out), csv_text(["meme_id", "probability"], rows).encode())
    return PredictSummary(len(usable), len(memes) - len(usable), embedded, settings.out, [], [])


@timed("computing")
def _score_row_group(job: _Job, number: int) -> bytes:
    cache = _cache_of(job)
    ids = read_parquet(job.workspace, job.ids_key, row_group=number)["meme_id"].combine_chunks()
    x = Recipe.parse(job.model.card.recipe, cache.embeddings).matrix(Sample(cache, ids))
    return parquet_bytes(pa.table(as_columns(job.model.network.probabilities(x))))


@lru_cache(maxsize=1)
def _cache_of(job: _Job) -> Cache:
    return Cache(job.workspace)


def _rank_captions(run: Run, settings: PredictSettings, model: Model, recipe: Recipe) -> PredictSummary:
    image = _read_image(settings.image) if settings.image else None
    embedded = embed_for(run, recipe, typed_memes(Cache(run.workspace).memes, settings.captions, image))
    runner = run.runner(memory=max((embedding.spec.kind.memory for embedding in recipe.embeddings.values()), default=0))
    x = runner.call(partial(_typed_features, run.workspace, recipe, settings.captions), image)
    ranking = map(RankedCaption, settings.captions, model.network.probabilities(x)[:, 1].tolist())
    ranked = sorted(ranking, key=lambda each: -each.probability)
    if settings.out:
        write_file(settings.out, csv_text(["caption", "probability"], map(astuple, ranked)).encode())
    return PredictSummary(len(ranked), 0, embedded, settings.out, ranked, [])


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
