"""cv: fit each recipe on each fold or on the labels' splits, and sum up the test predictions."""

from dataclasses import replace

import pyarrow as pa

from ...analysis.learning.heads import HEADS
from ...analysis.learning.results import Results, learning_curve, summarize, with_ordering
from ...analysis.learning.scoring import Ordered
from ...corpus.labels import are_simulated, class_names, labels_digest
from ...corpus.sets import set_digest
from ...corpus.splits import split_names
from ...features.cache import Cache
from ...features.recipes import Recipe
from ...results.experiments import Experiment, save_experiment, with_leaks
from ...results.fits import FitPlan, design_key, fits_folder, read_fits, validation_accuracy
from ...storage.errors import MissingVectorsError
from ...storage.workspace import Workspace, digest
from ..run import ClusterLike, Run, WorkspaceLike
from . import designs
from .cv_fits import ClassFits, ScoreFits
from .fitting import features_version, require_usable, with_vectors
from .protocol import lay_out, settle
from .settings import CrossValidationSettings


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
        for recipe in recipes.values():
            require_usable(recipe, settings.head, len(classes))
        if settings.drop_missing:
            memes, dropped = with_vectors(cache, memes, list(recipes.values()))
            left_out |= dropped
        design, division, learnt = lay_out(run.workspace, settings, memes, classes)
        folds_of, taught, unclassified = [] if division else split_names(memes), len(learnt), learnt["label"].null_count
        del memes, learnt
        folds, key = [designs.TESTED] if division else list(range(settings.folds)), design_key(cache.corpus, design)
        plans = _plan_fits(run.workspace, settings, key, len(classes), recipes, folds)
        finished = set(run.stored([plan.key for plan in plans]))
        for text in {plan.recipe for plan in plans if plan.key not in finished}:
            _require_vectors(Cache(run.workspace), design["meme_id"].combine_chunks(), recipes[text])
        fit = (ScoreFits if HEADS[settings.head].on_scores else ClassFits)(
            run, settings, design, key, recipes, len(classes), folds
        )
        fitted = fit("cv fits", plans)
        predictions, templates = read_fits(run.workspace, plans, design)
        results = with_ordering(summarize(predictions, classes), templates)

        curve = None
        if division:
            results = _with_validation(run.workspace, results, plans)
        elif settings.learning_curve:
            whole = [plan for plan in plans if (plan.recipe, plan.seed, plan.shuffled) == (results.best, 0, False)]
            smaller = [replace(plan, share=share) for share in designs.SHARES for plan in whole]
            fitted += fit("learning curve", smaller)
            per_fit = taught * (1 - 1 / settings.folds)
            curve = learning_curve(read_fits(run.workspace, smaller + whole, design)[0], per_fit)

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
            unclassified=unclassified,
            left_out=left_out,
            untrained=[name for name, each in embeddings.items() if each.untrained],
            fitted=fitted,
            run=run.id,
            simulated=are_simulated(run.workspace, settings.labels),
            curve=curve,
            classes=classes,
            splits=division,
            folds_of=folds_of,
            train_set=settings.train_set,
            train_set_digest=set_digest(run.workspace, settings.train_set) if settings.train_set else None,
            learnt_from=taught,
            corpus_version=corpus_version,
            weighted=HEADS[settings.head].on_scores and "weight" in design.column_names,
            fits_in={plan.recipe: plan.folder for plan in plans},
            ordered=Ordered.of(templates[~templates["shuffled"]]),
        )
        experiment = with_leaks(run.workspace, experiment, predictions)
        save_experiment(run.workspace, experiment, predictions.drop(columns="share"))
        return run.finish(experiment)


def _plan_fits(
    workspace: Workspace,
    settings: CrossValidationSettings,
    design: str,
    classes: int,
    recipes: dict[str, Recipe],
    folds: list[int],
) -> list[FitPlan]:
    """Returns a fit for each recipe, seed and fold, and one more for each recipe and fold on shuffled labels."""
    head: list[str | int] = [settings.head] if classes == 2 else [settings.head, classes]
    head, seeds = [*head, *["from sums"] * HEADS[settings.head].on_scores], 1
    if HEADS[settings.head].uses_torch:
        head, seeds = [*head, settings.epochs, settings.batch_size], settings.seeds
    return [
        FitPlan(folder, text, fold, seed, shuffled)
        for text, recipe in recipes.items()
        for folder in [fits_folder(design, features_version(workspace, text, recipe), head)]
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
        for name in recipe.embeddings:
            cache.require_vectors(name, ids)
    except MissingVectorsError as error:
        raise MissingVectorsError(f"{error} To go on without them, use --drop-missing.") from None
