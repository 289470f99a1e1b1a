"""Gathers what a workspace holds and lays it out."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from ...analysis import plots
from ...analysis.bws import plots as bws_plots
from ...features.cache import Cache
from ...jobs.corpus.filter import FilterSummary
from ...jobs.upkeep.status import status
from ...results.experiments import read_experiments
from ...results.studies.analyses import Analysis, read_analyses
from ...storage.parquet import read_note
from ...storage.workspace import Workspace
from ..templates import environment
from . import cards as gallery
from .exhibits import Exhibits
from .experiment import experiment_section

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


def render_report(workspace: Workspace, exhibits: Exhibits) -> str:
    filters = [FilterSummary(**read_note(workspace, key)["summary"]) for key in workspace.keys("filters")]
    cache = Cache(workspace)
    experiments = [experiment_section(cache, experiment, exhibits) for experiment in read_experiments(workspace)]
    studies = [_study(analysis, scores, workspace, exhibits) for analysis, scores in read_analyses(workspace)]
    return _TEMPLATES.get_template("report.html").render(
        status=status(workspace),
        written=datetime.now(UTC),
        filters=[(each, _funnel(each, exhibits)) for each in filters],
        experiments=experiments,
        studies=studies,
        sample=[] if experiments or studies else gallery.sample(workspace, filters[0].name if filters else None),
        runs=[workspace.read_json(key, dict) for key in workspace.keys("runs")[-_RUNS_SHOWN:]],
    )


def render_analysis(analysis: Analysis, scores: pd.DataFrame, workspace: Workspace | None) -> str:
    """A page for one best-worst analysis alone."""
    return _TEMPLATES.get_template("analysis.html").render(study=_study(analysis, scores, workspace, Exhibits()))


def _study(analysis: Analysis, scores: pd.DataFrame, workspace: Workspace | None, exhibits: Exhibits) -> dict[str, Any]:
    column = "utility" if analysis.adaptive else "score"
    ranked = scores.sort_values(column, ascending=False, kind="stable")

    def cards(rows: pd.DataFrame) -> list[gallery.Card]:
        notes = {
            str(item): f"score {row['score']:.2f} in {row['shown']:.0f} looks; utility {row['utility']:.2f} ± "
            f"{row['stderr']:.2f}{'; anchors ' + row['anchors'] if row.get('anchors') else ''}"
            for item, row in rows.head(gallery.PER_ROW).iterrows()
        }
        return gallery.cards(workspace, notes)

    figures = {
        "agreement": (bws_plots.agreement(analysis), bws_plots.agreement_data(analysis)),
        "halves": (bws_plots.halves(analysis), bws_plots.halves_data(analysis)),
        "ranks": (bws_plots.ranks(scores, column), ranked[[column, "label"]].reset_index()),
    }
    return {
        "analysis": analysis,
        **{name: exhibits.show(f"study-{analysis.name}-{name}", *each) for name, each in figures.items()},
        "best": cards(ranked),
        "worst": cards(ranked[::-1]),
    }


def _funnel(summary: FilterSummary, exhibits: Exhibits) -> str:
    stages = {_SURVIVORS.get(stage, stage): left for stage, left in summary.funnel().items()}
    return exhibits.show(
        f"filter-{summary.name}", plots.funnel(stages), pd.DataFrame(stages.items(), columns=["stage", "memes"])
    )
