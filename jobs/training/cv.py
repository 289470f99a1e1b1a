"""cv: fit each recipe on each fold or on the labels' splits, a task a fit, and sum up the test predictions."""

from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from ...analysis.humor.folds import subsample
from ...analysis.humor.heads import HEADS
from ...analysis.humor.results import Results, learning_curve, summarize
from ...cluster.worker import timed
from ...corpus.labels import are_simulated, class_names, labels_digest
from ...corpus.sets import set_digest
from ...corpus.splits import split_names
from ...features.cache import Cache, Sample
from ...features.recipes import Recipe
from ...results.experiments import Experiment, save_experiment, with_leaks
from ...results.fits import FitPlan, fit_bytes, fits_folder, read_fits, save_design, validation_accuracy
from ...storage.errors import MissingVectorsError
from ...storage.parquet import read_parquet
from ...storage.workspace import Workspace, digest
from ..run import ClusterLike, Run, WorkspaceLike
from . import designs
from .fitting import Inputs, features_version, fit_head, gpu_worth, inputs_of, with_vectors
from .protocol import lay_out, settle
from .settings import CrossValidationSettings

_CURVE_SHARES = (0.125, 0.25, 0.5)


@dataclass(frozen=True)
class _Shared:
    """What all fits of one run share. A worker keeps the features of the last that it loaded."""

    url: str
    workspace: Workspace = field(compare=False)
    design_key: str
    classes: int
    settings: CrossValidationSettings = field(compare=False)


def cross_validate(
    workspace: WorkspaceLike, settings: CrossValidationSettings, cluster: ClusterLike = None
) -> Experiment:
    """Scores each recipe, beside the same procedure on shuffled labels, and keeps every test prediction.

    >>> settings = CrossValidationSettings(labels="humor", models=["plain", "minilm"], head="linear", folds=3)
    >>> cross_validate("my-memes", settings, cluster).models["minilm"].fits
    3
    """
    with Run("cv", workspace, settings, cluster) as run:
        run.take_turn(f"cv-{settings.labels}")
        cache, classes = Cache(run.workspace), class_names(run.workspace, settings.labels)
        corpus_version = cache.corpus.version
        settings, memes, left_out = settle(cache, settings, len(classes))
        digest_of_labels = labels_digest(run.workspace, settings.labels)
        recipes = {text: Recipe.parse(text, cache.embeddings) for text in settings.models}
        if settings.drop_missing:
            memes, dropped = with_vectors(cache, memes, list(recipes.values()))
            left_out |= dropped
        design, division, learnt = lay_out(run.workspace, settings, memes, classes)
        design_key = save_design(cache.corpus, design, memes["boxes"])
        shared = _Shared(run.workspace.url, run.workspace, design_key, len(classes), settings)

        def fit(stage: str, plans: list[FitPlan]) -> int:
            units = {plan.key: plan for plan in plans}
            worth = gpu_worth(settings, len(design), len(plans))  # of them all, so that a resumed run chooses alike
            runner = run.runner(gpu_worth=worth)
            return len(run.stored_stage(stage, partial(_fit, shared, worth > 0), units, runner=runner))

        plans = _plan_fits(shared, recipes, [designs.TESTED] if division else list(range(settings.folds)))
        finished = set(run.stored([plan.key for plan in plans]))
        for text in {plan.recipe for plan in plans if plan.key not in finished}:
            _require_vectors(cache, design["meme_id"].combine_chunks(), recipes[text])
        fitted = fit("cv fits", plans)
        predictions = read_fits(run.workspace, plans, design)
        results = summarize(predictions, classes)

        curve = None
        if division:
            results = _with_validation(run.workspace, results, plans)
        elif settings.learning_curve:
            whole = [plan for plan in plans if (plan.recipe, plan.seed, plan.shuffled) == (results.best, 0, False)]
            smaller = [replace(plan, share=share) for share in _CURVE_SHARES for plan in whole]
            fitted += fit("learning curve", smaller)
            per_fit = len(learnt) * (1 - 1 / settings.folds)
            curve = learning_curve(read_fits(run.workspace, smaller + whole, design), per_fit)

        embeddings = {name: each for recipe in recipes.values() for name, each in recipe.embeddings.items()}
        name = f"{settings.labels}-{settings.head}-{digest([(plan.recipe, plan.key) for plan in plans])[:8]}"
        experiment = Experiment(
            **vars(results),
            name=settings.name or name,
            labels=settings.labels,
            labels_digest=digest_of_labels,
            head=settings.head,
            memes=predictions["meme_id"].nunique(),
            templates=predictions["group"].nunique(),
            unclassified=learnt["label"].null_count,
            left_out=left_out,
            untrained=[name for name, each in embeddings.items() if each.untrained],
            fitted=fitted,
            run=run.id,
            simulated=are_simulated(run.workspace, settings.labels),
            curve=curve,
            classes=classes,
            splits=division,
            folds_of=[] if division else split_names(memes),
            train_set=settings.train_set,
            train_set_digest=set_digest(run.workspace, settings.train_set) if settings.train_set else None,
            learnt_from=len(learnt),
            corpus_version=corpus_version,
        )
        experiment = with_leaks(run.workspace, experiment, predictions)
        save_experiment(run.workspace, experiment, predictions.drop(columns="share"))
        return run.finish(experiment)


def _plan_fits(shared: _Shared, recipes: dict[str, Recipe], folds: list[int]) -> list[FitPlan]:
    """Returns a fit for each recipe, seed and fold, and one more for each recipe and fold on shuffled labels."""
    settings, seeds = shared.settings, 1
    head: list[str | int] = [settings.head] if shared.classes == 2 else [settings.head, shared.classes]
    if HEADS[settings.head].uses_torch:
        head, seeds = [*head, settings.epochs, settings.batch_size], settings.seeds
    return [
        FitPlan(folder, text, fold, seed, shuffled)
        for text, recipe in recipes.items()
        for folder in [fits_folder(shared.design_key, features_version(shared.workspace, text, recipe), head)]
        for seed, shuffled in [*((seed, False) for seed in range(seeds)), (0, True)]
        for fold in folds
    ]


def _with_validation(workspace: Workspace, results: Results, plans: list[FitPlan]) -> Results:
    """Adds what each recipe scored on the memes that tuned it, so that the test split does not choose the best."""
    models = {}
    for recipe, result in results.models.items():
        own = [plan for plan in plans if plan.recipe == recipe and not plan.shuffled]
        models[recipe] = replace(result, validation_accuracy=validation_accuracy(workspace, own))
    return replace(results, models=models)


def _require_vectors(cache: Cache, ids: pa.Array, recipe: Recipe) -> None:
    try:
        recipe.parts(Sample(cache, ids))
    except MissingVectorsError as error:
        if recipe.covers(cache, ids).all():
            raise
        raise MissingVectorsError(f"{error} To go on without them, use --drop-missing.") from None


def _fit(shared: _Shared, may_use_gpu: bool, plan: FitPlan) -> bytes:
    with timed("reading"):
        memes, inputs = _load(shared, plan.recipe, plan.folder)
    data, fold_of_row, stand_in = inputs.data, memes["fold"].to_numpy(), memes["stand_in"].to_numpy()
    if plan.shuffled:
        data = replace(data, label=data.label[stand_in], score=data.score[stand_in])
    test = (fold_of_row == plan.fold) & data.has_class
    known = fold_of_row != plan.fold
    teaches = memes["teaches"].to_numpy() if "teaches" in memes.column_names else np.ones_like(known)
    known[~teaches] = False
    known[teaches] &= subsample(fold_of_row[teaches], data.has_class[teaches], plan.share)
    with timed("computing"):
        is_validation = fold_of_row[known] == (plan.fold + 1) % shared.settings.folds
        fit = fit_head(shared.settings, plan.seed, replace(inputs, data=data[known]), is_validation, may_use_gpu)
        return fit_bytes(fit, memes["meme_id"].filter(test), data[test])


@lru_cache(maxsize=1)
def _load(shared: _Shared, recipe: str, folder: str) -> tuple[pa.Table, Inputs]:
    """Returns the memes and their features. `folder` changes with those, so that none that are stale are kept."""
    memes, cache = read_parquet(shared.workspace, shared.design_key), Cache(shared.workspace)
    return memes, inputs_of(memes, cache, Recipe.parse(recipe, cache.embeddings), shared.classes)
