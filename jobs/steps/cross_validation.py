"""Cross-validate: one task a fit, each kept under a name that covers all that went into it."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.humor.folds import grouped_folds, split
from ...analysis.humor.heads import fit_linear, fit_mlp
from ...analysis.humor.results import summarize
from ...cluster.worker import Stopwatch, all_cores
from ...corpus.filters.rules import lacks_upper_or_lower
from ...corpus.labels import are_simulated, labelled_memes
from ...features.reader import Features
from ...features.recipes import parse_recipe
from ...features.store.layout import Vectors
from ...features.store.published import PublishedGroup, open_published
from ...storage.errors import InputError, MissingVectorsError
from ...storage.lease import lease
from ...storage.parquet import parquet_bytes, read_parquet, read_parquets
from ...storage.workspace import Workspace, digest
from ..experiments import Experiment, save_experiment
from ..run import ClusterLike, Run, WorkspaceLike
from ..settings import CrossValidationSettings

# Part of every fit's name. Raise it when a head or the split changes, so that old fits are not reused.
_PROTOCOL = 2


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
    seed: int
    fold: int
    shuffled: bool

    @property
    def key(self) -> str:
        return f"{self.model.folder}/{'shuffled' if self.shuffled else 'seed'}{self.seed}-fold{self.fold}.parquet"


def cross_validate(
    workspace: WorkspaceLike, settings: CrossValidationSettings, cluster: ClusterLike = None
) -> Experiment:
    """Scores each recipe, beside the same procedure on shuffled labels, and keeps every test prediction."""
    with Run("cv", workspace, settings, cluster) as run, lease(run.workspace, f"cv-{settings.labels}"):
        memes = labelled_memes(run.workspace, settings.labels, settings.set)
        published = open_published(run.workspace)
        groups = {name: each.group for name, each in published.items()}
        recipes = {recipe: parse_recipe(recipe, groups) for recipe in settings.models}
        used = {block.group: published[block.group] for blocks in recipes.values() for block in blocks}
        memes, left_out = _usable_memes(memes, settings, used)
        design = _design(memes, settings)
        design_key = f"fits/designs/{digest(design.to_pydict(), memes['boxes'].to_pylist())}.parquet"
        run.workspace.write(design_key, parquet_bytes(design))

        head = [settings.head, *([settings.epochs, settings.batch_size] if settings.head == "mlp" else [])]
        fits = []
        for recipe, blocks in recipes.items():
            features = [[groups[block.group].fingerprint, block.views, block.subtract] for block in blocks]
            folder = f"fits/{digest(_PROTOCOL, design_key, features, head)}"
            model = _Model(folder, design_key, recipe, run.workspace.url, run.workspace, settings)
            seeds = [(seed, False) for seed in range(settings.seeds if settings.head == "mlp" else 1)]
            fits += [
                _Fit(model, seed, fold, shuffled)
                for seed, shuffled in [*seeds, (0, True)]
                for fold in range(settings.folds)
            ]
        fitted = _fit_missing(run, fits, list(design["meme_id"].to_pylist()))

        predictions = _gather(run.workspace, fits, design)
        experiment = Experiment(
            **vars(summarize(predictions)),
            name=f"{settings.labels}-{settings.head}-{digest([(fit.model.recipe, fit.key) for fit in fits])[:8]}",
            labels=settings.labels,
            head=settings.head,
            memes=len(design),
            templates=pc.count_distinct(design["group"]).as_py(),
            left_out=left_out,
            untrained=[name for name in used if groups[name].untrained],
            fitted=fitted,
            run=run.id,
            simulated=are_simulated(run.workspace, settings.labels),
        )
        save_experiment(run.workspace, experiment, predictions)
        return run.finish(experiment)


def _usable_memes(
    memes: pa.Table, settings: CrossValidationSettings, used: dict[str, PublishedGroup]
) -> tuple[pa.Table, dict[str, int]]:
    left_out = {}
    if settings.require_both:
        lacking = np.asarray(lacks_upper_or_lower(memes["boxes"]), bool)
        memes, left_out["without both captions"] = memes.filter(~lacking), int(lacking.sum())
    if settings.drop_missing:
        complete = np.all([published.rows_of(memes["meme_id"]) >= 0 for published in used.values()], axis=0)
        memes, left_out["without a vector"] = memes.filter(complete), int((~complete).sum())
    if len(classes := pc.unique(memes["label"]).to_pylist()) < 2:
        found = f"All {len(memes):,} usable memes are class {classes[0]}" if classes else "No labelled meme is left"
        raise InputError(
            f"{found} in {settings.labels!r}, and a classifier needs two classes. "
            "Check the labels' --threshold, and whether a filter or --set dropped the others."
        )
    return memes, left_out


def _design(memes: pa.Table, settings: CrossValidationSettings) -> pa.Table:
    labels = np.array(memes["label"], dtype=np.int64)
    return pa.table(
        {
            "meme_id": memes["meme_id"],
            "group": memes["group"],
            "fold": grouped_folds(memes["group"].to_numpy(), settings.folds),
            "label": labels,
            "shuffled_label": np.random.default_rng(0).permutation(labels),
        }
    )


def _fit_missing(run: Run, fits: list[_Fit], ids: list[str]) -> int:
    finished = {key for folder in {fit.model.folder for fit in fits} for key in run.workspace.keys(folder)}
    left = list({fit.key: fit for fit in fits if fit.key not in finished}.values())
    features = Features(run.workspace)
    try:
        for recipe in dict.fromkeys(fit.model.recipe for fit in left):
            features.matrix(recipe, ids)
    except MissingVectorsError as error:
        raise MissingVectorsError(f"{error} To go on without them, use --drop-missing.") from None
    for _, stopwatch in run.runner().map(_fit, left, "cv fits"):
        run.stopwatch.add(stopwatch)
    return len(left)


def _fit(fit: _Fit) -> Stopwatch:
    stopwatch, settings = Stopwatch(), fit.model.settings
    with stopwatch.time("reading"):
        design, x = _load(fit.model)
    fold_of_row = design["fold"].to_numpy()
    y = design["shuffled_label" if fit.shuffled else "label"].to_numpy()
    data = split(x, y, fold_of_row, fit.fold)
    if settings.head == "linear":
        with stopwatch.time("computing"):
            result = fit_linear(data)
    else:
        from ...features.encoders.kernels import cpu_has_bfloat16

        with all_cores(), stopwatch.time("computing"):
            result = fit_mlp(data, fit.seed, settings.epochs, settings.batch_size, cpu_has_bfloat16())
    test = fold_of_row == fit.fold
    predictions = pa.table(
        {"meme_id": design["meme_id"].filter(test), "label": y[test], "probability": result.probabilities}
    )
    note = {"validation_accuracy": result.validation_accuracy, "chosen": result.chosen}
    with stopwatch.time("writing"):
        fit.model.workspace.create(fit.key, parquet_bytes(predictions, note))
    return stopwatch


@lru_cache(maxsize=1)
def _load(model: _Model) -> tuple[pa.Table, Vectors]:
    design = read_parquet(model.workspace, model.design)
    return design, Features(model.workspace).matrix(model.recipe, design["meme_id"].to_pylist())


def _gather(workspace: Workspace, fits: list[_Fit], design: pa.Table) -> pd.DataFrame:
    tables = read_parquets(workspace, [fit.key for fit in fits])
    frames = [
        table.to_pandas().assign(recipe=fit.model.recipe, seed=fit.seed, fold=fit.fold, shuffled=fit.shuffled)
        for fit, table in zip(fits, tables, strict=True)
    ]
    return pd.DataFrame(pd.concat(frames)).merge(design.select(["meme_id", "group"]).to_pandas(), on="meme_id")
