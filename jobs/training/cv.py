"""cv: fit each recipe on each fold or on the labels' splits, and score the test predictions."""

import logging
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.learning.folds import CURVE_SHARES
from ...analysis.learning.heads.fitting import Head
from ...analysis.learning.results import LearningCurve, Results, learning_curve, score_recipes
from ...corpus.memes import Corpus
from ...corpus.splits import split_names
from ...features.cache import Cache
from ...results.experiment_summary import Experiment
from ...results.experiments import HAS_COPY, has_copy, store_experiment
from ...results.fits import PlannedFit, mean_on_validation, plan_key, read_fits
from ...results.training.by_value import read_values, recipes_by_value, too_many_values
from ...results.training.plan import plan_folds
from ...storage.errors import MissingVectorsError
from ...storage.workspace import Workspace, digest
from ..run import ClusterLike, Run, WorkspaceLike
from .fitting.stage import FitStage, Searched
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
        candidates = stage.candidate_fits()
        if len(inputs.candidates) > 1:  # a search makes its fits first
            _require_vectors(stage, candidates)
        searched = stage.search(candidates)
        fits = _with_seeds_and_baselines(searched.winners, _count_seeds(inputs.head, settings))
        _require_vectors(stage, fits)
        fitted = searched.fitted + stage.make("cv fits", fits)

        predictions, orders = read_fits(run.workspace, fits, plan.memes)
        results = _with_chosen(score_recipes(predictions, inputs.labels.classes, orders), searched)
        curve = None
        if plan.splits:
            results = _with_validation(run.workspace, results, fits)
            predictions[HAS_COPY] = predictions["meme_id"].isin(plan.copied)
        elif settings.learning_curve:
            curve, curve_fits = _fit_learning_curve(stage, fits, results.best)
            fitted += curve_fits

        experiment = _describe(stage, settings, fits, results, predictions)
        experiment = replace(experiment, fitted=fitted, curve=curve, searches=searched.searches)
        return run.finish(store_experiment(run.workspace, experiment, predictions.drop(columns="share")))


def _count_seeds(head: Head, settings: CrossValidationSettings) -> int:
    """Only the heads on torch are known to have randomness. A user's own gets seeds if they are asked for."""
    is_asked = head.own is not None and "seeds" in settings.model_fields_set
    return settings.seeds if head.kind.uses_torch or is_asked else 1


def _with_seeds_and_baselines(winners: list[PlannedFit], seeds: int) -> list[PlannedFit]:
    """Repeats each fold's fit with every seed, and once on shuffled labels. All keep that fold's settings."""
    fits = []
    for _, of_recipe in groupby(winners, attrgetter("recipe")):
        own = list(of_recipe)
        fits += [replace(fit, head=replace(fit.head, seed=seed)) for seed in range(seeds) for fit in own]
        fits += [replace(fit, shuffled=True) for fit in own]
    return fits


def _with_chosen(results: Results, searched: Searched) -> Results:
    models = {recipe: replace(scores, chosen=searched.chosen(recipe)) for recipe, scores in results.models.items()}
    return replace(results, models=models)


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


def _describe(
    stage: FitStage,
    settings: CrossValidationSettings,
    fits: list[PlannedFit],
    results: Results,
    predictions: pd.DataFrame,
) -> Experiment:
    inputs = stage.inputs
    plan = stage.plan
    embeddings = {name: each for recipe in inputs.recipes.values() for name, each in recipe.embeddings.items()}
    fits_digest = digest([(fit.recipe, fit.key) for fit in fits])
    values = read_values(stage.run.workspace, settings.by, settings.labels) if settings.by else None
    for warning in too_many_values(predictions, values):
        log.warning("%s", warning)
    return Experiment(
        **vars(results),
        name=settings.name or f"{settings.labels}-{inputs.head.short_name}-{fits_digest[:8]}",
        labels=settings.labels,
        head=inputs.head.name,
        memes=predictions["meme_id"].nunique(),
        templates=_count_templates(inputs.memes, predictions),
        unclassified=plan.unclassified,
        left_out=inputs.left_out | plan.left_out,
        untrained=[name for name, embedding in embeddings.items() if embedding.untrained],
        fitted=0,
        run=stage.run.id,
        simulated=inputs.simulated,
        classes=inputs.labels.classes,
        splits=plan.splits,
        folds_of=[] if plan.splits else split_names(inputs.memes),
        train_set=settings.train_set,
        test_set=settings.test_set,
        group_by=settings.group_by,
        divided_templates=_count_divided_templates(plan.memes),
        by_column=settings.by,
        by=recipes_by_value(predictions[~has_copy(predictions)], values),
        learnt_from=plan.learnt_from,
        overlap=plan.overlap,
        made_from=inputs.made_from,
        weighted=inputs.head.kind.on_scores and "weight" in plan.memes.column_names,
        fits_in=_folders_of(fits),
        ordered=results.models[results.best].ordered,
    )


def _folders_of(fits: list[PlannedFit]) -> dict[str, str]:
    """After a search, each fold's fits may lie elsewhere."""
    if len({fit.folder for fit in fits}) == len({fit.recipe for fit in fits}):
        return {fit.recipe: fit.folder for fit in fits}
    return {f"{fit.recipe}, fold {fit.fold.test}": fit.folder for fit in fits}


def _count_divided_templates(memes: pa.Table) -> int:
    if "template" not in memes.column_names:  # the folds keep templates together
        return 0
    folds = memes.select(["template", "fold"]).to_pandas().groupby("template", observed=True)["fold"].nunique()
    return int((folds > 1).sum())


def _count_templates(memes: pa.Table, predictions: pd.DataFrame) -> int:
    """Counts the tested memes' own groups. In the predictions, copies have joined each other's."""
    tested = pa.array(predictions["meme_id"].unique(), pa.string())
    return len(pc.unique(memes["group"].filter(pc.is_in(memes["meme_id"], tested))))
