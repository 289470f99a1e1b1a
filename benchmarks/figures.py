"""Scores as the manual gives them: in percentage points, each with its 95% interval."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from benchmarks.measuring import points
from memetrics.analysis.learning.resampling import template_interval
from memetrics.analysis.learning.results import Results
from memetrics.analysis.learning.scores import Scores


def mean_over_templates(by_template: Mapping[Any, float] | pd.Series) -> list[float]:
    values = pd.Series(by_template)
    return points([values.mean(), *template_interval(values, values.index.to_series())])


def score_figures(scores: Scores) -> dict[str, Any]:
    metrics = {name: points([each.value, *each.interval]) for name, each in scores.metrics.items()}
    return {"memes": scores.memes, **metrics}


def experiment_figures(experiment: Results) -> dict[str, Any]:
    figures: dict[str, Any] = {"larger_class": points(experiment.majority)}
    figures |= {recipe: score_figures(scores) for recipe, scores in experiment.models.items()}
    for each in experiment.differences:
        gains = {name: points([gain.value, *gain.interval]) for name, gain in each.metrics.items()}
        figures[f"{each.first} minus {each.second}"] = {"accuracy": points([each.difference, *each.interval]), **gains}
    return figures
