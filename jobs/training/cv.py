"""Cross-validate: one task a fit, each kept under a name that covers all that went into it."""

from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.humor.folds import Examples, subsample
from ...analysis.humor.results import learning_curve, summarize
from ...cluster.worker import Stopwatch
from ...corpus.labels import are_simulated, labels_digest
from ...corpus.memes import Corpus
from ...features.cache import Cache, Sample
from ...features.recipes import Recipe
from ...results.experiments import Experiment, save_experiment
from ...storage.errors import MissingVectorsError
from ...storage.lease import lease
from ...storage.parquet import parquet_bytes, read_parquet, read_parquets
from ...storage.workspace import Workspace, digest
from ..run import ClusterLike, Run, WorkspaceLike
from ..settings import CrossValidationSettings
from .fitting import design_of, examples_of, fit_head, gpu_worth, memes_to_learn_from, with_vectors

# Part of every fit's name. Raise it when a block, a head or the split changes, so that old fits are not reused.
_PROTOCOL = 3
_CURVE_SHARES = (0.125, 0.25, 0.5)


@dataclass(frozen=True)
class _Model:
    """A recipe and a head on one design, which is the labelled memes with their folds."""

    folder: str
    design: str
    recipe: str
    workspace_url: str
    workspace: Workspace = field(compare=False)
    settings: CrossValidationSettings = field(compare=False)


@dataclass(frozen=True)
class _Fit:
    model: _Model
    fold: int
    seed: int = 0
    shuffled: bool = False
    share: float = 1
    """Of the memes that it could learn from."""

    @property
    def key(self) -> str:
        kind = "shuffled" if self.shuffled else "seed" if self.share == 1 else f"share{self.share}-seed"
        return f"{self.model.folder}/{kind}{self.seed}-fold{self.fold}.parquet"


def cross_validate(
    workspace: WorkspaceLike, settings: CrossValidationSettings, cluster: ClusterLike = None
) -> Experiment:
    """Scores each recipe, beside the same procedure on shuffled labels, and keeps every test prediction."""
    with Run("cv", workspace, settings, cluster) as run, lease(run.workspace, f"cv-{settings.labels}"):
        memes, left_out = memes_to_learn_from(run.workspace, settings)
        digest_of_labels, cache = labels_digest(run.workspace, settings.labels), Cache(run.workspace)
        recipes = {text: Recipe.parse(text, cache.embeddings) for text in settings.models}
        if settings.drop_missing:
            memes, dropped = with_vectors(cache, memes, list(recipes.values()))
            left_out |= dropped
        design = design_of(memes, settings, settings.folds)
        design_key = f"fits/designs/{digest(design.to_pydict(), memes['boxes'].to_pylist())}.parquet"
        run.workspace.write(design_key, parquet_bytes(design))

        models = {text: _model(run.workspace, settings, design_key, text, recipe) for text, recipe in recipes.items()}
        folds, seeds = range(settings.folds), range(settings.seeds if settings.head == "mlp" else 1)
        runs = [*((seed, False) for seed in seeds), (0, True)]
        fits = [_Fit(model, fold, *each) for model in models.values() for each in runs for fold in folds]
        _require_vectors(cache, design, [recipes[text] for text in {fit.model.recipe for fit in _missing(run, fits)}])
        fitted = _fit_missing(run, fits, len(design), "cv fits")
        predictions = _gather(run.workspace, fits, design)
        results = summarize(predictions)

        curve = None
        if settings.learning_curve:
            smaller = [_Fit(models[results.best], fold, share=share) for share in _CURVE_SHARES for fold in folds]
            fitted += _fit_missing(run, smaller, len(design), "learning curve")
            whole = [_Fit(models[results.best], fold) for fold in folds]
            memes_learnt = len(design) * (1 - 1 / settings.folds)
            curve = learning_curve(_gather(run.workspace, smaller + whole, design), memes_learnt)

        tested = design.filter(pc.is_valid(design["label"]))
        groups = {name: group for recipe in recipes.values() for name, group in recipe.embeddings.items()}
        experiment = Experiment(
            **vars(results),
            name=f"{settings.labels}-{settings.head}-{digest([(fit.model.recipe, fit.key) for fit in fits])[:8]}",
            labels=settings.labels,
            labels_digest=digest_of_labels,
            head=settings.head,
            memes=len(tested),
            templates=pc.count_distinct(tested["group"]).as_py(),
            unclassified=len(design) - len(tested),
            left_out=left_out,
            untrained=[name for name, group in groups.items() if group.untrained],
            fitted=fitted,
            run=run.id,
            simulated=are_simulated(run.workspace, settings.labels),
            curve=curve,
        )
        save_experiment(run.workspace, experiment, predictions.drop(columns="share"))
        return run.finish(experiment)


def _model(workspace: Workspace, settings: CrossValidationSettings, design: str, text: str, recipe: Recipe) -> _Model:
    features = [text, [group.fingerprint for group in recipe.embeddings.values()]]
    if recipe.context_embeddings:  # which changes as memes are added
        features.append(Corpus(workspace).files)
    head = [settings.head, *([settings.epochs, settings.batch_size] if settings.head == "mlp" else [])]
    return _Model(f"fits/{digest(_PROTOCOL, design, features, head)}", design, text, workspace.url, workspace, settings)


def _require_vectors(cache: Cache, design: pa.Table, recipes: list[Recipe]) -> None:
    ids = design["meme_id"].combine_chunks()
    for recipe in recipes:
        try:
            recipe.parts(Sample(cache, ids))
        except MissingVectorsError as error:
            if recipe.covers(cache, ids).all():
                raise
            raise MissingVectorsError(f"{error} To go on without them, use --drop-missing.") from None


def _missing(run: Run, fits: list[_Fit]) -> list[_Fit]:
    finished = {key for folder in {fit.model.folder for fit in fits} for key in run.workspace.keys(folder)}
    return [fit for fit in fits if fit.key not in finished]


def _fit_missing(run: Run, fits: list[_Fit], memes: int, label: str) -> int:
    left = _missing(run, fits)
    worth = gpu_worth(fits[0].model.settings, memes, len(fits))  # of them all, so that a resumed run chooses alike
    for _, stopwatch in run.runner(gpu_worth=worth).map(partial(_fit, may_use_gpu=worth > 0), left, label):
        run.stopwatch.add(stopwatch)
    return len(left)


def _fit(fit: _Fit, may_use_gpu: bool) -> Stopwatch:
    """Tests on its fold, and validates on the next."""
    stopwatch, settings = Stopwatch(), fit.model.settings
    with stopwatch.time("reading"):
        design, data, widths = _load(fit.model)
    fold_of_row, stand_in = design["fold"].to_numpy(), design["stand_in"].to_numpy()
    if fit.shuffled:
        data = replace(data, label=data.label[stand_in], score=data.score[stand_in])
    test = (fold_of_row == fit.fold) & data.has_class
    known = (fold_of_row != fit.fold) & subsample(fold_of_row, data.has_class, fit.share)
    with stopwatch.time("computing"):
        is_validation = fold_of_row[known] == (fit.fold + 1) % settings.folds
        result = fit_head(settings, fit.seed, data[known], is_validation, widths, may_use_gpu)
        probabilities = result.network.probabilities(data.x[test])
    predictions = pa.table(
        {"meme_id": design["meme_id"].filter(test), "label": data.label[test], "probability": probabilities}
    )
    note = {"validation_accuracy": result.validation_accuracy, "chosen": result.chosen}
    with stopwatch.time("writing"):
        fit.model.workspace.create(fit.key, parquet_bytes(predictions, note))
    return stopwatch


@lru_cache(maxsize=1)
def _load(model: _Model) -> tuple[pa.Table, Examples, list[int]]:
    design, cache = read_parquet(model.workspace, model.design), Cache(model.workspace)
    return design, *examples_of(design, cache, Recipe.parse(model.recipe, cache.embeddings))


def _gather(workspace: Workspace, fits: list[_Fit], design: pa.Table) -> pd.DataFrame:
    tables = read_parquets(workspace, [fit.key for fit in fits])
    frames = [
        table.to_pandas().assign(
            recipe=fit.model.recipe, seed=fit.seed, fold=fit.fold, shuffled=fit.shuffled, share=fit.share
        )
        for fit, table in zip(fits, tables, strict=True)
    ]
    return pd.DataFrame(pd.concat(frames)).merge(design.select(["meme_id", "group", "score"]).to_pandas(), on="meme_id")
