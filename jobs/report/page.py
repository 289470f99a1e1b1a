"""Gathers what a workspace holds and lays it out."""

import base64
import io
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from ...analysis import plots
from ...storage.parquet import read_note
from ...storage.workspace import Workspace
from ..experiments import Experiment, read_experiments, read_predictions
from ..steps.filtering import FilterSummary
from ..steps.status import status
from .gallery import Gallery

_RUNS_SHOWN = 20
_SURVIVORS = {
    "no_caption": "with a caption",
    "not_ascii": "in ASCII",
    "profanity": "without profanity",
    "disguised_profanity": "without disguised profanity",
    "lacks_upper_or_lower": "with both captions",
    "not_english": "in English",
    "duplicate": "without duplicates",
    "small_template": "on large templates",
    "not_in_top": "most upvoted",
}


def render_report(workspace: Workspace) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "percent": lambda share: f"{100 * share:.1f}",
        "points": lambda share: f"{100 * share:+.1f}",
    }
    gallery = Gallery(workspace)
    filters = [FilterSummary(**read_note(workspace, key)["summary"]) for key in workspace.keys("filters")]
    experiments = [_experiment(workspace, experiment, gallery) for experiment in read_experiments(workspace)]
    return environment.get_template("report.html").render(
        status=status(workspace),
        written=datetime.now(UTC),
        filters=[(each, _data_url(plots.funnel(_stages(each)))) for each in filters],
        experiments=experiments,
        sample=[] if experiments else gallery.sample(filters[0].name if filters else None),
        runs=[json.loads(data) for data in workspace.read_many(workspace.keys("runs")[-_RUNS_SHOWN:]) if data],
    )


def _experiment(workspace: Workspace, experiment: Experiment, gallery: Gallery) -> dict[str, Any]:
    predictions = read_predictions(workspace, experiment)
    best = max(experiment.models, key=lambda recipe: experiment.models[recipe].accuracy)
    own = predictions[(predictions["recipe"] == best) & ~predictions["shuffled"]]
    highest, lowest = gallery.extremes(own)
    plot = _data_url(plots.accuracies(experiment, predictions))
    return {"result": experiment, "plot": plot, "best": best, "highest": highest, "lowest": lowest}


def _stages(summary: FilterSummary) -> dict[str, int]:
    return {_SURVIVORS.get(stage, stage): left for stage, left in summary.funnel().items()}


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
