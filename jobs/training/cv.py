"""cv: fit each recipe on each fold or on the labels' splits, and score the test predictions."""

import logging
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.learning.folds import CURVE_SHARES
from ...analysis.learning.results import LearningCurve, Results, learning_curve, score_recipes
from ...corpus.memes import Corpus
from ...corpus.splits import split_names
from ...features.cache import Cache
from ...results.experiments import HAS_COPY, Experiment, has_copy, save_experiment, with_leaks
from ...results.fits import PlannedFit, features_version, fits_folder, mean_on_validation, plan_key, read_fits
from ...results.training.plan import plan_folds
from ...storage.errors import MissingVectorsError
from ...storage.workspace import Workspace, digest
from ..run import ClusterLike, Run, WorkspaceLike
from .fitting.stage import FitStage
from .inputs import load_for_cv
from .settings import CrossValidationSettings

log = logging.getLogger(__name__)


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
        inputs = load_for_cv(run.workspace, settings)
        plan = plan_folds(inputs.memes, inputs.labels, inputs.head.kind, settings.folds)
        if plan.splits and "folds" in settings.model_fields_set:
            log.warning("These labels have splits, so --folds has no effect without --inside-train.")

        key = plan_key(Corpus(run.workspace), plan.memes)
        stage = FitStage(run, inputs, plan, key, run.staging(f"cv-{settings.labels}"))
        fits = _list_fits(stage, settings.seeds)
        _require_vectors(stage, fits)
        fitted = stage.make("cv fits", fits)

        predictions, orders = read_fits(run.workspace, fits, plan.memes)
        results = score_recipes(predictions, inputs.labels.classes, orders)
        curve = None
        if plan.splits:
            results = _with_validation(run.workspace, results, fits)
            predictions[HAS_COPY] = predictions["meme_id"].isin(plan.copied)
        elif settings.learning_curve:
            curve, curve_fits = _fit_learning_curve(stage, fits, results.best)
            fitted += curve_fits

        return run.finish(_store_experiment(stage, settings, fits, fitted, results, curve, predictions))


def _list_fits(stage: FitStage, seeds: int) -> list[PlannedFit]:
    """Returns a fit for each recipe, seed and fold, and one more for each recipe and fold on shuffled labels."""
    head = stage.inputs.head
    if not head.kind.uses_torch:  # the other heads have no randomness
        seeds = 1
    identity = head.identity(len(stage.inputs.labels.classes))
    if stage.plan.splits:  # a stored fit may lack the loss that chooses the best recipe
        identity.append("with its validation loss")
    fits = []
    for text, recipe in stage.inputs.recipes.items():
        features = features_version(stage.run.workspace, text, recipe)
        folder = fits_folder(stage.plan_key, features, identity)
        for seed in range(seeds):
            fits += [PlannedFit(folder, text, replace(head, seed=seed), fold) for fold in stage.plan.folds]
        fits += [PlannedFit(folder, text, head, fold, shuffled=True) for fold in stage.plan.folds]
    return fits


def _require_vectors(stage: FitStage, fits: list[PlannedFit]) -> None:
    """Refuses before any work is sent out. A recipe whose fits are all stored needs no vectors."""
    for text in {fit.recipe for fit in stage.missing(fits)}:
        cache = Cache(stage.run.workspace)
        for name in stage.inputs.recipes[text].embeddings:
            try:
                cache.require_vectors(name, stage.plan.memes["meme_id"].combine_chunks())
            except MissingVectorsError as error:
                raise MissingVectorsError(f"{error} To go on without them, use --drop-missing.") from None


def _with_validation(workspace: Workspace, results: Results, fits: list[PlannedFit]) -> Results:
    """Adds what each recipe scored on the memes that tuned it, so that the test split does not choose the best."""
    models = {}
    for recipe, scores in results.models.items():
        own = [fit for fit in fits if fit.recipe == recipe and not fit.shuffled]
        models[recipe] = replace(
            scores,
            validation_accuracy=mean_on_validation(workspace, own, "accuracy"),
            validation_loss=mean_on_validation(workspace, own, "loss"),
        )
    return replace(results, models=models)


def _fit_learning_curve(stage: FitStage, fits: list[PlannedFit], recipe: str) -> tuple[LearningCurve, int]:
    """Fits the recipe's first seed again on fewer memes. Returns the curve, and how many fits had to be made."""
    whole = [fit for fit in fits if fit.recipe == recipe and fit.head.seed == 0 and not fit.shuffled]
    smaller = [replace(fit, share=share) for share in CURVE_SHARES for fit in whole]
    fitted = stage.make("learning curve", smaller)
    predictions, _ = read_fits(stage.run.workspace, smaller + whole, stage.plan.memes)
    held_out_folds = 1 if stage.inputs.head.kind.on_scores else 2  # the other heads do not learn from the tuning fold
    memes_per_fit = stage.plan.learnt_from * (1 - held_out_folds / len(stage.plan.folds))
    return learning_curve(predictions, memes_per_fit), fitted


def _store_experiment(
    stage: FitStage,
    settings: CrossValidationSettings,
    fits: list[PlannedFit],
    fitted: int,
    results: Results,
    curve: LearningCurve | None,
    predictions: pd.DataFrame,
) -> Experiment:
    inputs = stage.inputs
    plan = stage.plan
    embeddings = {name: each for recipe in inputs.recipes.values() for name, each in recipe.embeddings.items()}
    fits_digest = digest([(fit.recipe, fit.key) for fit in fits])
    experiment = Experiment(
        **vars(results),
        name=settings.name or f"{settings.labels}-{inputs.head.name}-{fits_digest[:8]}",
        labels=settings.labels,
        head=inputs.head.name,
        memes=predictions["meme_id"].nunique(),
        templates=_count_templates(inputs.memes, predictions),
        unclassified=plan.unclassified,
        left_out=inputs.left_out | plan.left_out,
        untrained=[name for name, embedding in embeddings.items() if embedding.untrained],
        fitted=fitted,
        run=stage.run.id,
        simulated=inputs.simulated,
        curve=curve,
        classes=inputs.labels.classes,
        splits=plan.splits,
        folds_of=[] if plan.splits else split_names(inputs.memes),
        train_set=settings.train_set,
        learnt_from=plan.learnt_from,
        overlap=plan.overlap,
        without_copies=_score_without_copies(predictions, inputs.labels.classes),
        made_from=inputs.made_from,
        weighted=inputs.head.kind.on_scores and "weight" in plan.memes.column_names,
        fits_in={fit.recipe: fit.folder for fit in fits},
        ordered=results.models[results.best].ordered,
    )
    experiment = with_leaks(stage.run.workspace, experiment, predictions)
    save_experiment(stage.run.workspace, experiment, predictions.drop(columns="share"))
    return experiment


def _count_templates(memes: pa.Table, predictions: pd.DataFrame) -> int:
    """Counts the tested memes' own groups. In the predictions, copies have joined each other's."""
    tested = pa.array(predictions["meme_id"].unique(), pa.string())
    return len(pc.unique(memes["group"].filter(pc.is_in(memes["meme_id"], tested))))


def _score_without_copies(predictions: pd.DataFrame, classes: list[str]) -> Results | None:
    is_copy = has_copy(predictions)
    return score_recipes(predictions[~is_copy], classes) if is_copy.any() and not is_copy.all() else None
