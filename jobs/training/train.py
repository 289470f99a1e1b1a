"""train: embed what a recipe lacks, fit one head on all but a test split, and keep it under a name."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.learning.heads import HEADS
from ...analysis.learning.heads.network import Fit, Floats
from ...cluster.worker import timed
from ...corpus.labels import are_simulated, class_names
from ...corpus.memes import Corpus
from ...corpus.schema import GENERATED
from ...corpus.splits import Division, in_splits, split_names, with_role
from ...features.cache import Cache
from ...features.encoders.commits import pinned
from ...features.recipes import Recipe, default_embeddings
from ...features.store.layout import read_embeddings
from ...results.models import ModelCard, network_bytes, save_model, weights_name
from ...results.summary import Summary
from ...storage.errors import InputError
from ...storage.parquet import parquet_bytes, read_note, read_parquet, table_digest
from ...storage.workspace import Workspace
from ..embedding.embed import EmbedSummary, embed_for
from ..run import ClusterLike, Run, WorkspaceLike
from . import defaults, designs
from .batching import store_batches
from .fitting import (
    WorkerCache,
    features_version,
    fit_head,
    fit_seconds,
    gpu_worth,
    inputs_of,
    memes_to_learn_from,
    require_usable,
    with_vectors,
)
from .settings import TrainSettings
from .streaming import Stream, fit_folds, read_folds, sum_folds


@dataclass(frozen=True)
class TrainSummary(Summary):
    model: str
    folder: str
    recipe: str
    head: str
    memes: int
    validation_accuracy: float
    """On held-out memes, which also settled the head's own settings. `cv` gives an unbiased figure."""
    majority: float
    """The largest class's share of those memes: the accuracy of always answering it."""
    embedding: EmbedSummary
    left_out: dict[str, int]
    warnings: list[str]

    @property
    def complete(self) -> bool:
        return self.embedding.complete

    def __str__(self) -> str:
        return "\n".join(
            [
                *str(self.embedding).splitlines(),
                f"Trained {self.model!r}: {self.recipe} with the {self.head} head, on {self.memes:,} memes. "
                f"Its validation accuracy is {self.validation_accuracy:.1%}, and the largest class is "
                f"{self.majority:.1%}; `memetrics cv` tests it properly.",
                *(f"Left out {count:,} memes {reason}." for reason, count in self.left_out.items() if count),
                *self.warnings,
                f"It is in {self.folder}",
            ]
        )


def train(workspace: WorkspaceLike, settings: TrainSettings, cluster: ClusterLike = None) -> TrainSummary:
    """Saves a model, in place of any of the same name. Memes that cannot be embedded are left out, and counted.

    >>> train("my-memes", TrainSettings(labels="humor", name="judge", model="plain+minilm"), cluster).memes
    24
    """
    with Run("train", workspace, settings, cluster) as run:
        run.take_turn(f"train-{settings.name}")
        cache, classes = Cache(run.workspace), class_names(run.workspace, settings.labels)
        settings, memes, left_out = _settle(cache, settings, len(classes))
        _lay_out(settings, memes, classes)  # refuses unusable labels before any embedding
        recipe = Recipe.parse(settings.model, default_embeddings() | cache.embeddings)
        require_usable(recipe, settings.head, len(classes))
        embedded = embed_for(run, recipe, memes.select(["meme_id", "group"]))
        memes, dropped = with_vectors(Cache(run.workspace), memes, [recipe])

        design, division = _lay_out(settings, memes, classes)
        generated = len(memes) - memes[GENERATED].null_count
        del memes
        card, weights = _make_model(run, settings, design, division, classes)
        card = replace(card, generated=generated)
        validated = design if HEADS[settings.head].on_scores else design.filter(design["tunes"])
        summary = TrainSummary(
            model=settings.name,
            folder=save_model(
                run.workspace, settings.name, card, weights, Corpus(run.workspace).captions_of(design["meme_id"])
            ),
            recipe=card.recipe,
            head=card.head,
            memes=card.memes,
            validation_accuracy=card.validation_accuracy,
            majority=float(validated["label"].to_pandas().value_counts(normalize=True).max()),
            embedding=embedded,
            left_out=left_out | dropped,
            warnings=card.warnings,
        )
        return run.finish(summary)


def _settle(cache: Cache, settings: TrainSettings, classes: int) -> tuple[TrainSettings, pa.Table, dict[str, int]]:
    """Returns the settings with their defaults chosen, the memes, and how many were left out for what reason."""
    choose_head = partial(defaults.head_to_train, cache, classes=classes)
    head, memes, left_out = memes_to_learn_from(cache.workspace, settings, choose_head)
    if split_names(memes):
        if not (used := with_role(memes, "train")):
            raise InputError(
                f"None of these memes is in a training split of {settings.labels!r}. Check --set, or add the labels "
                "again, with a training split or with --column split= to ignore theirs."
            )
        if not HEADS[head].on_scores:  # which would learn from them, as it makes folds of its own
            used += with_role(memes, "validation")
        is_used = in_splits(memes, used)
        others = Counter(memes["split"].filter(~is_used).to_pylist())
        left_out |= {f"of the split {name!r}" if name else "in no split": count for name, count in others.items()}
        memes = memes.filter(is_used)
    recipe = settings.model
    if "model" not in settings.model_fields_set and defaults.are_finished(cache, memes):
        recipe = defaults.recipe_for_finished(cache, memes)
    return settings.model_copy(update={"head": head, "model": recipe}), memes, left_out


def _lay_out(settings: TrainSettings, memes: pa.Table, classes: list[str]) -> tuple[pa.Table, Division | None]:
    """Returns the memes, each with whether it `tunes` the fit, and the splits that this follows if any."""
    designs.require_two_classes(memes, settings.labels, classes, in_each_split=True)
    if HEADS[settings.head].within_templates:
        defaults.require_something_to_rank(memes)
    designs.require_weight(memes)
    if not split_names(memes):
        design = designs.in_folds(memes, designs.tuning_folds(memes))
        return design.append_column("tunes", pc.equal(design["fold"], 0)), None
    division = Division(with_role(memes, "train"), with_role(memes, "validation"), [])
    design = designs.by_splits(memes, division, in_tenths=HEADS[settings.head].on_scores)
    return design.append_column("tunes", pc.equal(design["fold"], designs.TUNED)), division


def _make_model(
    run: Run, settings: TrainSettings, design: pa.Table, division: Division | None, classes: list[str]
) -> tuple[ModelCard, bytes]:
    """Has a worker fit the head, unless one did for a run that was cut short. Returns its card and its weights."""
    workspace, corpus = run.workspace, Corpus(run.workspace)
    recipe = Recipe.parse(settings.model, read_embeddings(workspace))
    features = features_version(workspace, settings.model, recipe)
    staging = run.staging(f"train-{settings.name}")
    key = f"{staging}/{table_digest(settings.model_dump(), design, classes, features, corpus.stamp)}.parquet"
    worth = gpu_worth(settings, len(design), fits=1)
    runner = run.runner(seconds=fit_seconds(settings, len(design), fits=1), gpu_worth=worth)
    if HEADS[settings.head].on_scores:
        batches = store_batches(workspace, f"{key}.design", design, settings.head, [])
        stream = Stream(WorkerCache(run.id, workspace), batches, recipe, settings.head, len(classes), f"{key}.sums")
        sum_folds(run, runner, [(stream, fold, 1) for fold in batches.of_fold])
        run.stored_stage("train", _fit_scores, {key: stream}, runner=runner)
    else:
        workspace.write(design_key := f"{key}.design", parquet_bytes(design))
        fit = partial(_fit_classes, workspace, settings, len(classes), worth > 0)
        run.stored_stage("train", fit, {key: design_key}, runner=runner)

    weights, memes = read_parquet(workspace, key)["weights"][0].as_py(), corpus.read(["synthetic"])
    commits = {name: pinned(workspace, each.spec).commit for name, each in recipe.embeddings.items()}
    card = ModelCard(
        recipe=settings.model,
        head=settings.head,
        labels=settings.labels,
        memes=len(design),
        templates=designs.count_groups(design),
        encoders=recipe.embeddings,
        simulated=are_simulated(workspace, settings.labels),
        synthetic=bool(pc.any(pc.is_in(design["meme_id"], memes["meme_id"].filter(memes["synthetic"]))).as_py()),
        weights=weights_name(weights),
        commits={name: commit for name, commit in commits.items() if commit},
        classes=classes,
        splits=division,
        corpus_version=corpus.version,
        **read_note(workspace, key),
    )
    return card, weights


@timed("computing")
def _fit_classes(
    workspace: Workspace, settings: TrainSettings, classes: int, may_use_gpu: bool, design_key: str
) -> bytes:
    design, cache = read_parquet(workspace, design_key), Cache(workspace)
    inputs = inputs_of(design, cache, Recipe.parse(settings.model, cache.embeddings), classes)
    fit = fit_head(settings, 0, inputs, design["tunes"].to_numpy(), may_use_gpu)
    return _model_bytes(fit, inputs.data.x)


def _fit_scores(stream: Stream) -> bytes:
    folds = list(stream.batches.of_fold)
    return _model_bytes(fit_folds(stream, folds), read_folds(stream, folds).sample.x)


def _model_bytes(fit: Fit, x: Floats) -> bytes:
    """Returns the weights, with a note of how the fit went. `x` has the features of memes that it learnt from."""
    answers = np.unique(fit.network.probabilities(x).argmax(axis=1))
    outcome = {
        "validation_accuracy": fit.validation_accuracy,
        "chosen": fit.chosen,
        "has_learnt": fit.has_learnt,
        "answers_alike": len(answers) == 1,
    }
    return parquet_bytes(pa.table({"weights": [network_bytes(fit.network)]}), outcome)
