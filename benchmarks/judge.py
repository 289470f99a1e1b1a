"""The field's test of a judge: a contest's ranks 1 to 10 against its ranks 1,000 to 1,009, on unseen cartoons.

It runs `examples/contest.toml`, and scores the predictions of its cross-validation. The recipe and the head's settings
were chosen on other captions, those of `CHOOSING`.
"""

import operator
from collections import defaultdict
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.metrics import roc_auc_score

from benchmarks.figures import mean_over_templates
from benchmarks.labelled_sets import labelled_workspace
from benchmarks.measuring import ROOT, points
from memetrics import jobs
from memetrics.analysis.learning.folds import CURVE_SHARES
from memetrics.analysis.learning.heads.ridge import INNER_FOLDS, Sampled, fit_ridge, towards_the_top
from memetrics.analysis.learning.heads.sums import Sums
from memetrics.features.cache import Cache, Sample
from memetrics.features.recipes import Recipe
from memetrics.jobs.job_files.reading import read_job
from memetrics.jobs.steps import STEPS
from memetrics.results.experiment_summary import Experiment
from memetrics.results.fits import fit_key

RECIPE = "plain+context+crowd+echo+phrases+style"
REPORTED = range(1, 11), range(1000, 1010)
CHOOSING = range(11, 51), [*range(970, 1000), *range(1010, 1040)]
WORKSPACE = jobs.Workspace(ROOT / ".venv/benchmarks/ranks")
_ABLATION_FOLDS = 8
_SAMPLED_A_CARTOON = 110


def ranks(data: Path) -> dict[str, Any]:
    captions, summaries = rated_captions(data), {}
    with jobs.Cluster() as cluster:
        for name, settings in read_job(ROOT / "examples/contest.toml").steps:
            paths = {
                key: str(data / "caption-contest" / Path(path).name) for key, [path] in settings.paths("input").items()
            }
            summaries[name] = STEPS[name](WORKSPACE, settings.model_copy(update=paths), cluster)
    experiment = summaries["cv"]

    held_out = partial(held_out_outputs, WORKSPACE, experiment)
    return {
        "captions": len(captions),
        **{
            recipe: {"ranks": mean_over_templates(share_in_order(captions, held_out(recipe), REPORTED))}
            | {name: points([each.value, *each.interval, each.shuffled]) for name, each in result.other_metrics.items()}
            for recipe, result in experiment.models.items()
        },
        "learning_curve": {
            point.memes: mean_over_templates(share_in_order(captions, held_out(RECIPE, share), REPORTED))
            for share, point in zip([*CURVE_SHARES, 1], experiment.curve.points, strict=True)
        },
    }


def ablation(data: Path) -> dict[str, Any]:
    """What the judge loses without each block, and with other weights. One reading of the features serves all."""
    captions, cache = rated_captions(data), Cache(WORKSPACE)
    recipe, sums, samples, tested = Recipe.parse(RECIPE, cache.embeddings), {}, {}, defaultdict(list)
    for number, (_, own) in enumerate(captions.groupby("template")):
        parts, fold = recipe.parts(Sample(cache, pa.array(own.index, pa.string()))), number % _ABLATION_FOLDS
        x, widths, template = np.hstack(parts), [part.shape[1] for part in parts], np.full(len(own), number)
        raters, start = own["raters"].to_numpy(float), sum(widths[: recipe.phrases_part])
        weights = {
            "root": raters**0.5,
            "equal": raters**0,
            "raters": raters,
            "top third": raters**0.5 * (own["rank"] < len(own) / 3).to_numpy(),
        }
        ratings = own["mean_rating"].to_numpy()
        ways = {f"weights: {name}": (towards_the_top(ratings, template), each) for name, each in weights.items()}
        ways["the ranking head"] = ratings, weights["root"]
        for name, (target, weight) in ways.items():
            new = Sums.of(x, target[:, None], weight, template, start)
            sums[name, fold] = sums[name, fold] + new if (name, fold) in sums else new
        place = own["rank"].to_numpy() / len(own)
        rows = np.random.default_rng(number).permutation(np.flatnonzero(abs(place - 0.5) > 0.4))[:_SAMPLED_A_CARTOON]
        sample = Sampled(x[rows], (place[rows] < 0.5).astype(np.int64), template[rows], weights["root"][rows])
        samples[fold] = samples[fold] + sample if fold in samples else sample
        rows = own["rank"].isin([*REPORTED[0], *REPORTED[1], *CHOOSING[0], *CHOOSING[1]]).to_numpy()
        tested[fold].append(pd.DataFrame(x[rows], own.index[rows]))
    blocks = [name for name, block in zip(RECIPE.split("+"), recipe.blocks, strict=True) for _ in block.pictures]

    def held_out(way: str = "weights: root", without: str = "") -> pd.Series:
        kept, outputs = np.append(np.repeat(blocks, widths) != without, True), []
        for fold, frames in tested.items():
            others = [each for each in tested if each != fold]
            inner = [others[start::INNER_FOLDS] for start in range(INNER_FOLDS)]
            folds = [reduce(operator.add, (sums[way, each] for each in some)) for some in inner]
            folds = [replace(each, products=each.products * kept * kept[:, None]) for each in folds]
            folds = [replace(each, phrases_at=None) for each in folds] if without == "phrases" else folds
            fit = fit_ridge(folds, [reduce(operator.add, map(samples.get, some)) for some in inner], widths)
            outputs += [pd.Series(fit.network.logits(each.to_numpy()), each.index) for each in frames]
        return pd.concat(outputs)

    whole = held_out()
    trials = {f"without {block}": held_out(without=block) for block in RECIPE.split("+")}
    trials |= {name: held_out(name) for name in ways if name != "weights: root"}
    return {
        title: {"whole": mean_over_templates(base := share_in_order(captions, whole, pairs))}
        | {
            name: mean_over_templates(share_in_order(captions, outputs, pairs) - base)
            for name, outputs in trials.items()
        }
        for title, pairs in {"choosing": CHOOSING, "reported": REPORTED}.items()
    }


def carry_over(data: Path) -> dict[str, Any]:
    """The judge that `ranks` saved, on the Imgflip votes and the best-worst scores."""
    results = {}
    with jobs.Cluster() as cluster:
        for name in ("votes", "humor"):
            settings = jobs.EvaluateSettings(model=WORKSPACE.url_of("models/judge"), labels=name)
            found = jobs.evaluate(labelled_workspace(name, data, cluster), settings, cluster)
            results[name] = {metric: points([each.value, *each.interval]) for metric, each in found.metrics.items()}
    return results


def held_out_outputs(workspace: jobs.Workspace, experiment: Experiment, recipe: str, share: float = 1) -> pd.Series:
    """Each caption's probability, from the fit that did not see its cartoon."""
    keys = [fit_key(experiment.fits_in[recipe], fold, share=share) for fold in range(10)]
    return pd.concat(pd.read_parquet(workspace.url_of(key)) for key in keys).set_index("meme_id")["probability"]


def rated_captions(data: Path) -> pd.DataFrame:
    memes, ratings = (pd.read_parquet(data / f"caption-contest/all-{name}.parquet") for name in ("memes", "ratings"))
    return memes.merge(ratings).set_index("meme_id")


def share_in_order(captions: pd.DataFrame, outputs: pd.Series, pairs: tuple[Any, Any]) -> pd.Series:
    """Each cartoon's share of pairs of a high and a low rank that the outputs put in order."""
    own = captions[captions["rank"].isin([*pairs[0], *pairs[1]])]
    return own.groupby("template")["rank"].agg(lambda ranks: roc_auc_score(ranks.isin(pairs[0]), outputs[ranks.index]))
