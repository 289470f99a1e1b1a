"""Gathers one experiment's part of the report."""

from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.figure import Figure

from ...analysis.learning import diagnostics
from ...analysis.learning import plots as learning_plots
from ...analysis.learning.predictions import answers_in
from ...analysis.learning.scores import fit_accuracies
from ...features.blocks import Stored
from ...features.cache import Cache
from ...features.inputs import NOT_RECORDED
from ...features.recipes import Recipe
from ...results.experiment_summary import Experiment
from ...results.experiments import has_copy, read_predictions, with_leaks
from ...storage.errors import InputError, MissingVectorsError
from . import cards
from .exhibits import Exhibits
from .explanations import explain_recipe

_TEMPLATES_SHOWN = 5

Figures = dict[str, tuple[Figure, pd.DataFrame]]


def experiment_section(
    cache: Cache, experiment: Experiment, exhibits: Exhibits, why_stale: str | None
) -> dict[str, Any]:
    workspace = cache.workspace
    predictions = read_predictions(cache.workspace, experiment)
    if why_stale is None:
        experiment = with_leaks(workspace, experiment, predictions)
    # An exported table or figure leaves the page's warning behind.
    file_name = experiment.name if why_stale in (None, NOT_RECORDED) else f"STALE-{experiment.name}"
    leading_name = file_name
    if experiment.without_copies:
        predictions = predictions[~has_copy(predictions)]
        leading_name += "-without-copies"
    every = diagnostics.per_meme(predictions)
    memes = every[every["recipe"] == experiment.best]
    show = partial(cards.predicted, workspace, experiment.classes)
    alone = diagnostics.only_right(every if len(experiment.models) > 1 else every[:0]).groupby("recipe", sort=False)
    section = {
        "result": experiment,
        "recipes": {recipe: explain_recipe(recipe, cache.embeddings) for recipe in experiment.models},
        "file_name": file_name,
        "leading_name": leading_name,
        "mistakes": show(diagnostics.surest_first(memes[memes["label"] != answers_in(memes)])),
        "only_right": [(recipe, len(own), show(own)) for recipe, own in alone],
    }
    fits = fit_accuracies(predictions[~predictions["shuffled"]]).rename("accuracy").reset_index()
    figures: Figures = {"accuracy": (learning_plots.accuracies(experiment.leading, predictions), fits)}
    if experiment.curve:
        points = pd.DataFrame(map(asdict, experiment.curve.points))
        figures["learning-curve"] = learning_plots.learning_curve(points, experiment.majority), points
    if len(experiment.classes) == 2:
        bins = diagnostics.reliability(memes)
        figures["calibration"] = learning_plots.reliability(bins, experiment.classes[1]), bins
        section |= {
            "highest": show(memes.sort_values("probability", ascending=False)),
            "lowest": show(memes.sort_values("probability")),
            "bands": diagnostics.by_score_band(every).to_dict("records"),
            "calibration_error": diagnostics.calibration_error(bins),
        }
        if experiment.is_grouped:
            section["by_template"] = _by_template(cache, experiment.best, memes, figures)
    plots = {name: exhibits.show(f"{leading_name}-{name}", *each) for name, each in figures.items()}
    return section | {"plots": plots}


def _by_template(cache: Cache, recipe: str, memes: pd.DataFrame, figures: Figures) -> dict[str, Any]:
    """Returns what there is to say of one recipe's templates, and adds its figures."""
    templates = diagnostics.by_template(memes)
    first_ids = pa.array(memes.groupby("group")["meme_id"].first()[templates.index], pa.string())
    known = cache.corpus.look_up(first_ids, ["template"])  # some may have been removed
    names = known["template"].take(pc.index_in(first_ids, known["meme_id"]))
    templates.insert(0, "template", names.fill_null("").to_pylist())
    figures["templates"] = learning_plots.templates(templates), templates
    outliers = _outlier_test(cache, recipe, templates, first_ids)
    if outliers:
        figures["outliers"] = learning_plots.outliers(outliers.templates), outliers.templates
    large = templates[templates["memes"] >= diagnostics.ENOUGH_MEMES]
    ends = pd.concat([large.head(_TEMPLATES_SHOWN), large[_TEMPLATES_SHOWN:].tail(_TEMPLATES_SHOWN)])
    return {
        "enough_memes": diagnostics.ENOUGH_MEMES,
        "large": len(large),
        "ends": ends.to_dict("records"),
        "blind": templates[templates["ignores_caption"]].to_dict("records"),
        "blind_by_chance": diagnostics.one_answer_by_chance(templates),
        "outliers": outliers,
    }


def _outlier_test(cache: Cache, recipe: str, templates: pd.DataFrame, ids: pa.Array) -> diagnostics.OutlierTest | None:
    """Runs the test on the first image vector that the recipe uses, if the cache still has it."""
    with suppress(InputError, MissingVectorsError):
        for block in Recipe.parse(recipe, cache.embeddings).blocks:
            if isinstance(block, Stored) and "template" in block.views:
                vectors = pd.DataFrame(cache.vectors(block.embedding, "template", ids), templates.index)
                return diagnostics.outlier_test(templates, vectors)
    return None
