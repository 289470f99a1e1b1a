"""predict: score a workspace's memes or a folder of images on the workers, or rank a few typed captions."""

from contextlib import ExitStack, nullcontext
from dataclasses import astuple, dataclass, replace
from functools import partial

import pandas as pd

from ...cluster.worker import all_cores
from ...corpus.image_bytes import read_image_file
from ...corpus.images import decode
from ...corpus.labels import YES_OR_NO
from ...corpus.schema import GENERATED
from ...corpus.sets import within
from ...features.cache import Cache
from ...features.recipes import Recipe
from ...features.store.layout import Vectors
from ...features.typed import TypedSample, typed_memes
from ...results.models import Model
from ...results.summary import Summary
from ...storage.errors import InputError, RowError, some_of
from ...storage.files import find_file
from ...storage.tables import csv_text
from ...storage.workspace import Workspace, write_file
from ..embedding.embed import EmbedSummary, embed_for
from ..run import ClusterLike, Run, WorkspaceLike, enter_cluster
from .inference import apply_model, by_class_name, model_warnings, open_model, recipe_of, write_predictions
from .loose_images import import_images, scratch_workspace, with_weights_of
from .settings import PredictSettings


@dataclass(frozen=True)
class RankedCaption:
    caption: str
    probability: float
    of_class: str
    """The class that the probability is of: the second of two, or the likeliest of more."""

    def __str__(self) -> str:
        return f"{self.probability:.3f}{'' if self.of_class == '1' else f' {self.of_class!r}'}  {self.caption}"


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
        lines = list(map(str, self.ranking))
        if self.out:
            lines.append(f"Scored {self.scored:,} memes into {self.out}")
        if self.skipped:
            lines.append(f"Skipped {self.skipped:,} memes without a vector. rejected/ in the workspace says why.")
        return "\n".join([*lines, *self.warnings])


def predict(workspace: WorkspaceLike | None, settings: PredictSettings, cluster: ClusterLike = None) -> PredictSummary:
    """Gives each meme its probability of class 1, or of each of more than two, embedding what is missing.

    >>> predict("my-memes", PredictSettings(model="first", out="scores.csv"), cluster).scored
    24
    """
    if settings.images:
        return _score_images(workspace, settings, settings.images, cluster)
    with Run("predict", workspace, settings, cluster) as run:
        model = open_model(run.workspace, settings.model, settings.trust)
        summary = _rank_captions(run, settings, model) if settings.captions else _score_memes(run, settings, model)
        return run.finish(replace(summary, warnings=model_warnings(run.workspace, settings.model, model)))


def _score_memes(run: Run, settings: PredictSettings, model: Model) -> PredictSummary:
    cache = Cache(run.workspace)
    memes = within(run.workspace, settings.set, cache.memes.select(["meme_id", "group"]))
    predictions, embedded = apply_model(run, settings.model, model, memes)
    table = _as_shown(predictions, model)
    authors = cache.authors
    if len(authors):
        table[GENERATED] = table["meme_id"].map(authors)
    write_predictions(str(settings.out), table)
    return PredictSummary(len(table), len(memes) - len(table), embedded, settings.out, [], [])


def _score_images(
    workspace: WorkspaceLike | None, settings: PredictSettings, images: str, cluster: ClusterLike
) -> PredictSummary:
    """A model that is given by its path needs no workspace."""
    with ExitStack() as stack:
        cluster = enter_cluster(cluster, stack)
        needs_workspace = workspace is not None or "/" not in settings.model
        run = stack.enter_context(Run("predict", workspace, settings, cluster)) if needs_workspace else None
        scratch = stack.enter_context(scratch_workspace(run, cluster, images))
        home = run.workspace if run else scratch
        model = with_weights_of(home, open_model(home, settings.model, settings.trust))
        files = import_images(scratch, images, model, cluster)
        with Run("predict", scratch, settings, cluster) as inner:
            memes = Cache(scratch).memes.select(["meme_id", "group"])
            predictions, embedded = apply_model(inner, None, model, memes)

        table = files.merge(_as_shown(predictions, model), "left", on="meme_id")
        unscored = table["file"][~table["meme_id"].isin(predictions["meme_id"])].tolist()
        warnings = model_warnings(home, settings.model, model)
        if unscored:
            warnings.append(
                f"{len(unscored):,} images cannot be read or show no text, and have empty rows: {some_of(unscored)}."
            )
        last = ["caption"] if table["caption"].notna().any() else []
        write_predictions(str(settings.out), table[[*table.columns.drop(["meme_id", "caption"]), *last]])
        summary = PredictSummary(len(table) - len(unscored), 0, embedded, settings.out, [], warnings)
        return run.finish(summary) if run else summary


def _as_shown(predictions: pd.DataFrame, model: Model) -> pd.DataFrame:
    table: pd.DataFrame = by_class_name(predictions, model.card.classes).to_pandas()
    return table.drop(columns="class") if tuple(model.card.classes) == YES_OR_NO else table


def _rank_captions(run: Run, settings: PredictSettings, model: Model) -> PredictSummary:
    recipe = recipe_of(run, model)
    classes = model.card.classes
    image = _read_image(settings.image) if settings.image else None
    embedded = embed_for(run, recipe, typed_memes(Cache(run.workspace).memes, settings.captions, image))
    kinds = [embedding.spec.kind for embedding in recipe.embeddings.values()]
    seconds = len(settings.captions) * sum(kind.seconds_per_row for kind in kinds)
    runner = run.runner(seconds=seconds, memory=max((kind.memory for kind in kinds), default=0))
    x = runner.call(partial(_typed_features, run.workspace, recipe, settings.captions), image)
    probabilities = model.network.probabilities(x)
    numbers = probabilities.argmax(axis=1) if len(classes) > 2 else [1] * len(x)
    ranking = [
        RankedCaption(caption, float(own[number]), classes[number])
        for caption, own, number in zip(settings.captions, probabilities, numbers, strict=True)
    ]
    ranked = sorted(ranking, key=lambda each: -each.probability)
    if settings.out:
        headers = ["caption", "probability"]
        if tuple(classes) != YES_OR_NO:
            headers.append("class")
        write_file(settings.out, csv_text(headers, (astuple(each)[: len(headers)] for each in ranked)).encode())
    return PredictSummary(len(ranked), 0, embedded, settings.out, ranked, [])


def _read_image(url: str) -> bytes:
    file = find_file(url)
    if file is None:
        raise InputError(f"There is no file {url}. Check --image.")
    try:
        data = read_image_file(file)
        decode(data)
    except RowError as error:
        raise InputError(f"Cannot use {url}: {error}. Give the blank template as --image.") from None
    return data


def _typed_features(workspace: Workspace, recipe: Recipe, captions: tuple[str, ...], image: bytes | None) -> Vectors:
    with all_cores() if recipe.embeddings else nullcontext():
        return recipe.matrix(TypedSample(Cache(workspace), recipe.embeddings, captions, image))
