"""What each feature block adds to plain text features, on three sets of labels, and then the contest's judge.

Its parts can run one at a time, with `--only`. Each keeps its vectors and fits.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import judge, judge_picture
from benchmarks.labelled_sets import SETS, labelled_workspace
from benchmarks.measuring import points, run_parts
from memetrics import jobs
from memetrics.analysis.learning.folds import Examples
from memetrics.analysis.learning.heads.fitting import Head
from memetrics.analysis.learning.heads.network import Fit
from memetrics.analysis.learning.heads.ridge import INNER_FOLDS, Sampled, fit_ridge
from memetrics.analysis.learning.heads.sums import Sums
from memetrics.analysis.learning.resampling import template_interval
from memetrics.features.cache import Cache, Sample
from memetrics.features.recipes import Recipe
from memetrics.jobs.training.fitting.resident import features_of
from memetrics.jobs.training.inputs import load_for_cv
from memetrics.jobs.training.settings import BEST_RECIPE
from memetrics.results.training.plan import plan_folds

BLOCKS = ["words", "minilm", "context", "echo", "surprise", "gpt2", "mpnet", "style", "dinov2"]
FOLDS = 10


def run(data: Path, only: list[str] | None = None) -> dict[str, Any]:
    parts = {name: partial(_blocks, name) for name in SETS}
    parts |= {"ranks": judge.ranks, "ablation": judge.ablation, "carry-over": judge.carry_over}
    return run_parts(parts | {"picture": judge_picture.run}, data, only)


def _blocks(name: str, data: Path) -> dict[str, Any]:
    recipes = [BEST_RECIPE, judge.RECIPE]
    settings = jobs.CrossValidationSettings(labels=name, models=recipes, head="ranking", learning_curve=False)
    with jobs.Cluster() as cluster:
        workspace = labelled_workspace(name, data, cluster)
        _embed(workspace, name, cluster)
        found = jobs.cross_validate(workspace, settings, cluster)
    figures = {
        recipe: {key: points(getattr(result, key)) for key in ("accuracy", "interval", "shuffled")}
        for recipe, result in found.models.items()
    }
    return {
        "memes": found.memes,
        "larger_class": points(found.majority),
        **figures,
        "ablation": _ablation(workspace, settings),
    }


def _embed(workspace: jobs.Workspace, name: str, cluster: jobs.Cluster) -> None:
    taught = None if name == "humor" else name  # memes with a score and no class are in no set
    jobs.embed(workspace, jobs.EmbedSettings(encoders="minilm"), cluster)
    jobs.embed(
        workspace, jobs.EmbedSettings(encoders=["surprise", "gpt2", "mpnet", "style", "dinov2"], set=taught), cluster
    )


def _ablation(workspace: jobs.Workspace, settings: jobs.CrossValidationSettings) -> dict[str, Any]:
    cache = Cache(workspace)
    inputs = load_for_cv(workspace, settings)
    design = plan_folds(inputs.memes, inputs.labels, inputs.head.kind, FOLDS).memes
    sample, folds = Sample(cache, design["meme_id"].combine_chunks()), design["fold"].to_numpy()
    plain = features_of(design, cache, Recipe.parse("plain", cache.embeddings), classes=2)
    base, widths = plain.data, plain.widths

    def recipe(text: str) -> list[np.ndarray]:
        return Recipe.parse(text, cache.embeddings).parts(sample)

    def right(parts: list[np.ndarray], head: str = "ranking") -> pd.Series:
        answers, can_teach = np.empty(len(folds)), base.has_class | (head != "linear")
        examples = Examples(np.hstack([base.x, *parts]), base.label, base.score, base.group)
        for fold in range(FOLDS):
            known = (folds != fold) & can_teach
            fit = _fit(head, examples[known], folds[known], fold, [*widths, *(part.shape[1] for part in parts)])
            answers[folds == fold] = fit.network.logits(examples.x[folds == fold]) >= 0
        return pd.Series(answers == base.label, dtype=float)[base.has_class]

    trials = {"plain": right([])} | {f"plain+{block}": right(recipe(block)) for block in BLOCKS}
    best = recipe(BEST_RECIPE.removeprefix("plain+"))
    trials |= {f"{BEST_RECIPE}, {head} head": right(best, head) for head in ("ranking", "regression", "linear")}
    groups = pd.Series(base.group)[base.has_class]
    return {
        name: {
            "accuracy": points(each.mean()),
            "over_plain": points((each - trials["plain"]).mean()),
            "interval": points(template_interval(each - trials["plain"], groups)),
        }
        for name, each in trials.items()
    }


def _fit(head: str, data: Examples, folds: np.ndarray, tested: int, widths: list[int]) -> Fit:
    if head == "linear":
        return Head(head).fit(data, folds == (tested + 1) % FOLDS, widths)
    inner = [data[(folds - (folds > tested)) % INNER_FOLDS == each] for each in range(INNER_FOLDS)]
    sums = [
        Sums.of(own.x, own.score[:, None], np.ones(len(own.x)), own.group if head == "ranking" else None)
        for own in inner
    ]
    classed = [own[own.has_class] for own in inner]
    return fit_ridge(sums, [Sampled(own.x, own.label, own.group, np.ones(len(own.x))) for own in classed], widths)
