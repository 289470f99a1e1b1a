"""Gathers one experiment's part of the report."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

import pandas as pd
import pyarrow as pa

from ...analysis import plots
from ...analysis.humor import diagnostics
from ...analysis.humor import plots as humor_plots
from ...analysis.humor.scoring import fit_scores
from ...features.blocks import Stored
from ...features.cache import Cache
from ...features.recipes import Recipe
from ...results.experiments import Experiment, read_predictions
from ...storage.errors import InputError, MissingVectorsError
from . import cards
from .exhibits import Exhibits

_TEMPLATES_SHOWN = 5


def experiment_section(cache: Cache, experiment: Experiment, exhibits: Exhibits) -> dict[str, Any]:
    workspace, predictions = cache.workspace, read_predictions(cache.workspace, experiment)
    every = diagnostics.per_meme(predictions)
    memes = every[every["recipe"] == experiment.best]
    templates = diagnostics.by_template(memes)
    first_ids = pa.array(memes.groupby("group")["meme_id"].first()[templates.index], pa.string())
    templates.insert(0, "template", cache.memes_of(first_ids)["template"].fill_null("").to_pylist())
    bins, outliers = diagnostics.reliability(memes), _outlier_test(cache, experiment.best, templates, first_ids)

    fits = fit_scores(predictions[~predictions["shuffled"]], "accuracy").rename("accuracy").reset_index()
    figures = {
        "accuracy": (plots.accuracies(experiment, predictions), fits),
        "templates": (humor_plots.templates(templates), templates),
        "calibration": (humor_plots.reliability(bins), bins),
    }
    if outliers:
        figures["outliers"] = humor_plots.outliers(outliers.templates), outliers.templates
    if experiment.curve:
        points = pd.DataFrame(map(asdict, experiment.curve.points))
        figures["learning-curve"] = humor_plots.learning_curve(points, experiment.majority), points

    large = templates[templates["memes"] >= diagnostics.ENOUGH_MEMES]
    ends = pd.concat([large.head(_TEMPLATES_SHOWN), large[_TEMPLATES_SHOWN:].tail(_TEMPLATES_SHOWN)])
    alone = diagnostics.only_right(every if len(experiment.models) > 1 else every[:0]).groupby("recipe", sort=False)
    return {
        "result": experiment,
        "plots": {name: exhibits.show(f"{experiment.name}-{name}", *each) for name, each in figures.items()},
        "highest": cards.predicted(workspace, memes.sort_values("probability", ascending=False)),
        "lowest": cards.predicted(workspace, memes.sort_values("probability")),
        "bands": diagnostics.by_score_band(every).to_dict("records"),
        "enough_memes": diagnostics.ENOUGH_MEMES,
        "large_templates": len(large),
        "templates": ends.to_dict("records"),
        "blind": templates[templates["ignores_caption"]].to_dict("records"),
        "outliers": outliers,
        "calibration_error": diagnostics.calibration_error(bins),
        "only_right": [(recipe, len(own), cards.predicted(workspace, own)) for recipe, own in alone],
    }


def _outlier_test(cache: Cache, recipe: str, templates: pd.DataFrame, ids: pa.Array) -> diagnostics.OutlierTest | None:
    """Runs the test on the first image vector that the recipe uses, if the cache still has it."""
    with suppress(InputError, MissingVectorsError):
        for block in Recipe.parse(recipe, cache.embeddings).blocks:
            if isinstance(block, Stored) and "template" in block.views:
                vectors = pd.DataFrame(cache.vectors(block.embedding, "template", ids), templates.index)
                return diagnostics.outlier_test(templates, vectors)
    return None
