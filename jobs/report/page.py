"""Gathers what a workspace holds and lays it out."""

import io
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ...analysis import plots
from ...analysis.bws import plots as bws_plots
from ...storage.parquet import read_note
from ...storage.workspace import Workspace
from ..experiments import Experiment, read_experiments, read_predictions
from ..steps.filtering import FilterSummary
from ..steps.status import status
from ..study.analyses import Analysis, read_analyses
from ..templates import environment
from . import gallery

_TEMPLATES = environment(Path(__file__).parent)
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
    filters = [FilterSummary(**read_note(workspace, key)["summary"]) for key in workspace.keys("filters")]
    experiments = [_experiment(workspace, experiment) for experiment in read_experiments(workspace)]
    studies = [_study(analysis, scores, workspace) for analysis, scores in read_analyses(workspace)]
    return _TEMPLATES.get_template("report.html").render(
        status=status(workspace),
        written=datetime.now(UTC),
        filters=[(each, _data_url(plots.funnel(_stages(each)))) for each in filters],
        experiments=experiments,
        studies=studies,
        sample=[] if experiments or studies else gallery.sample(workspace, filters[0].name if filters else None),
        runs=[json.loads(data) for data in workspace.read_many(workspace.keys("runs")[-_RUNS_SHOWN:]) if data],
    )


def render_analysis(analysis: Analysis, scores: pd.DataFrame, workspace: Workspace | None) -> str:
    """A page for one best-worst analysis alone."""
    return _TEMPLATES.get_template("analysis.html").render(study=_study(analysis, scores, workspace))


def _study(analysis: Analysis, scores: pd.DataFrame, workspace: Workspace | None) -> dict[str, Any]:
    column = "utility" if analysis.adaptive else "score"
    ranked = scores.sort_values(column, ascending=False, kind="stable")

    def cards(rows: pd.DataFrame) -> list[gallery.Card]:
        notes = {
            str(item): f"score {row['score']:.2f} in {row['shown']:.0f} looks; utility {row['utility']:.2f} ± "
            f"{row['stderr']:.2f}{'; anchors ' + row['anchors'] if row.get('anchors') else ''}"
            for item, row in rows.head(gallery.PER_ROW).iterrows()
        }
        return gallery.cards(workspace, notes)

    return {
        "analysis": analysis,
        "agreement": _data_url(bws_plots.agreement(analysis)),
        "halves": _data_url(bws_plots.halves(analysis)),
        "ranks": _data_url(bws_plots.ranks(scores, column)),
        "best": cards(ranked),
        "worst": cards(ranked[::-1]),
    }


def _experiment(workspace: Workspace, experiment: Experiment) -> dict[str, Any]:
    predictions = read_predictions(workspace, experiment)
    best = max(experiment.models, key=lambda recipe: experiment.models[recipe].accuracy)
    own = predictions[(predictions["recipe"] == best) & ~predictions["shuffled"]]
    highest, lowest = (gallery.extremes(workspace, own, highest=end) for end in (True, False))
    plot = _data_url(plots.accuracies(experiment, predictions))
    return {"result": experiment, "plot": plot, "best": best, "highest": highest, "lowest": lowest}


def _stages(summary: FilterSummary) -> dict[str, int]:
    return {_SURVIVORS.get(stage, stage): left for stage, left in summary.funnel().items()}


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return gallery.data_url("image/svg+xml", svg.getvalue())
