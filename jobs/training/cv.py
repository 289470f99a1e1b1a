"""cv: fit each recipe on each fold, a task a fit, and sum up the test predictions."""

from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.humor.folds import Examples, subsample
from ...analysis.humor.heads import HEADS
from ...analysis.humor.results import learning_curve, summarize
from ...cluster.worker import timed
from ...corpus.labels import are_simulated, labels_digest
from ...features.cache import Cache, Sample
from ...features.recipes import Recipe
from ...results.experiments import Experiment, save_experiment
from ...results.fits import FitPlan, fit_bytes, fits_folder, read_fits, save_design
from ...storage.errors import MissingVectorsError
from ...storage.parquet import read_parquet
from ...storage.workspace import Workspace, digest
from ..run import ClusterLike, Run, WorkspaceLike
from .fitting import design_of, examples_of, features_version, fit_head, gpu_worth, memes_to_learn_from, with_vectors
from .settings import CrossValidationSettings

_CURVE_SHARES = (0.125, 0.25, 0.5)


@dataclass(frozen=True)
class _Design:
    """What all fits of one run share. A worker keeps the features of the last that it loaded."""

    url: str
    workspace: Workspace = field(compare=False)
    key: str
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
        memes, left_out = memes_to_learn_from(run.workspace, settings)
        digest_of_labels, cache = labels_digest(run.workspace, settings.labels), Cache(run.workspace)
        recipes = {text: Recipe.parse(text, cache.embeddings) for text in settings.models}
        if settings.drop_missing:
            memes, dropped = with_vectors(cache, memes, list(recipes.values()))
            left_out |= dropped
        design = design_of(memes, settings, settings.folds)
        shared = _Design(run.workspace.url, run.workspace, save_design(run.workspace, design, memes["boxes"]), settings)

        def fit(stage: str, plans: list[FitPlan]) -> int:
            units = {plan.key: plan for plan in plans}
            worth = gpu_worth(settings, len(design), len(plans))  # of them all, so that a resumed run chooses alike
            runner = run.runner(gpu_worth=worth)
            return len(run.stored_stage(stage, partial(_fit, shared, worth > 0), units, runner=runner))

        plans = _plan_fits(shared, recipes)
        finished = set(run.stored([plan.key for plan in plans]))
        for text in {plan.recipe for plan in plans if plan.key not in finished}:
            _require_vectors(cache, design["meme_id"].combine_chunks(), recipes[text])
        fitted = fit("cv fits", plans)
        predictions = read_fits(run.workspace, plans, design)
        results = summarize(predictions)

        curve = None
        if settings.learning_curve:
            whole = [plan for plan in plans if (plan.recipe, plan.seed, plan.shuffled) == (results.best, 0, False)]
            smaller = [replace(plan, share=share) for share in _CURVE_SHARES for plan in whole]
            fitted += fit("learning curve", smaller)
            memes_learnt = len(design) * (1 - 1 / settings.folds)
            curve = learning_curve(read_fits(run.workspace, smaller + whole, design), memes_learnt)

        tested = design.filter(pc.is_valid(design["label"]))
        embeddings = {name: each for recipe in recipes.values() for name, each in recipe.embeddings.items()}
        experiment = Experiment(
            **vars(results),
            name=f"{settings.labels}-{settings.head}-{digest([(plan.recipe, plan.key) for plan in plans])[:8]}",
            labels=settings.labels,
            labels_digest=digest_of_labels,
            head=settings.head,
            memes=len(tested),
            templates=pc.count_distinct(tested["group"]).as_py(),
            unclassified=len(design) - len(tested),
            left_out=left_out,
            untrained=[name for name, each in embeddings.items() if each.untrained],
            fitted=fitted,
            run=run.id,
            simulated=are_simulated(run.workspace, settings.labels),
            curve=curve,
        )
        save_experiment(run.workspace, experiment, predictions.drop(columns="share"))
        return run.finish(experiment)


def _plan_fits(design: _Design, recipes: dict[str, Recipe]) -> list[FitPlan]:
    """Returns a fit for each recipe, seed and fold, and one more for each recipe and fold on shuffled labels."""
    settings, head, seeds = design.settings, [design.settings.head], 1
    if HEADS[settings.head].uses_torch:
        head, seeds = [settings.head, settings.epochs, settings.batch_size], settings.seeds
    return [
        FitPlan(folder, text, fold, seed, shuffled)
        for text, recipe in recipes.items()
        for folder in [fits_folder(design.key, features_version(design.workspace, text, recipe), head)]
        for seed, shuffled in [*((seed, False) for seed in range(seeds)), (0, True)]
        for fold in range(settings.folds)
    ]


def _require_vectors(cache: Cache, ids: pa.Array, recipe: Recipe) -> None:
    try:
        recipe.parts(Sample(cache, ids))
    except MissingVectorsError as error:
        if recipe.covers(cache, ids).all():
            raise
        raise MissingVectorsError(f"{error} To go on without them, use --drop-missing.") from None


def _fit(design: _Design, may_use_gpu: bool, plan: FitPlan) -> bytes:
    with timed("reading"):
        memes, data, widths = _load(design, plan.recipe, plan.folder)
    fold_of_row, stand_in = memes["fold"].to_numpy(), memes["stand_in"].to_numpy()
    if plan.shuffled:
        data = replace(data, label=data.label[stand_in], score=data.score[stand_in])
    test = (fold_of_row == plan.fold) & data.has_class
    known = (fold_of_row != plan.fold) & subsample(fold_of_row, data.has_class, plan.share)
    with timed("computing"):
        is_validation = fold_of_row[known] == (plan.fold + 1) % design.settings.folds
        fit = fit_head(design.settings, plan.seed, data[known], is_validation, widths, may_use_gpu)
        return fit_bytes(fit, memes["meme_id"].filter(test), data[test])


@lru_cache(maxsize=1)
def _load(design: _Design, recipe: str, folder: str) -> tuple[pa.Table, Examples, list[int]]:
    """Returns the memes and their features. `folder` changes with those, so that none that are stale are kept."""
    memes, cache = read_parquet(design.workspace, design.key), Cache(design.workspace)
    return memes, *examples_of(memes, cache, Recipe.parse(recipe, cache.embeddings))
