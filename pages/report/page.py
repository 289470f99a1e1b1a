"""Gathers what a workspace holds and lays it out."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from ...analysis import plots
from ...analysis.bws import plots as bws_plots
from ...corpus.filters import limits
from ...corpus.filters.rules import survivors_of
from ...features.cache import Cache
from ...results.experiment_summary import Experiment
from ...results.experiments import read_experiments
from ...results.filters import FilterSummary, read_filters
from ...results.inventory import take_inventory
from ...results.runs import latest_runs
from ...results.studies.analyses import Analysis, read_analyses
from ...results.studies.look import positions_of_study
from ...storage.workspace import Workspace
from ..templates import render
from . import cards
from .comparison import comparison_sections
from .exhibits import Exhibits, Plot
from .experiment import experiment_section
from .explanations import explain_labels
from .leakage import leakage_sections

_RUNS_SHOWN = 20


def render_report(workspace: Workspace, exhibits: Exhibits) -> str:
    filters = read_filters(workspace)
    cache = Cache(workspace)
    status = take_inventory(workspace)
    experiments = []
    current = []
    for each in read_experiments(workspace):
        why_stale = status.why_stale("experiment", each.name)
        experiments.append(experiment_section(cache, each, exhibits, why_stale))
        if why_stale is None:
            current.append(experiments[-1]["result"])
    studies = [_study(analysis, scores, workspace, exhibits) for analysis, scores in read_analyses(workspace)]
    analyses = [study["analysis"] for study in studies if not status.why_stale("analysis", study["analysis"].name)]
    return render(
        "report/report.html",
        findings=_findings(current, analyses),
        status=status,
        labels={name: explain_labels(workspace, name) for name in status.labels},
        workspace_url=workspace.url,
        written=datetime.now(UTC),
        filters=[(each, _funnel(each, exhibits)) for each in filters],
        experiments=experiments,
        leakages=leakage_sections(workspace),
        comparisons=comparison_sections(workspace, current),
        studies=studies,
        sample=[] if experiments or studies else cards.sample(workspace, filters[0].name if filters else None),
        runs=latest_runs(workspace, _RUNS_SHOWN),
    )


def _findings(experiments: Sequence[Experiment], analyses: Sequence[Analysis]) -> list[str]:
    """Returns a sentence on the newest experiment of each set of labels, or else one on each study."""
    newest = {each.labels: each for each in reversed(experiments)}
    return [each.finding for each in experiments if each is newest[each.labels]] or [each.finding for each in analyses]


def render_analysis(analysis: Analysis, scores: pd.DataFrame, workspace: Workspace | None) -> str:
    """Returns a page for one best-worst analysis alone."""
    return render("report/analysis.html", study=_study(analysis, scores, workspace, Exhibits()))


def _study(analysis: Analysis, scores: pd.DataFrame, workspace: Workspace | None, exhibits: Exhibits) -> dict[str, Any]:
    column = "utility" if analysis.adaptive else "score"
    ranked = scores.sort_values(column, ascending=False, kind="stable")

    def first_cards(rows: pd.DataFrame) -> list[cards.Card]:
        notes = {
            str(item): f"score {row['score']:.2f} in {row['shown']:.0f} looks; utility {row['utility']:.2f} ± "
            f"{row['stderr']:.2f}{'; anchors ' + row['anchors'] if row.get('anchors') else ''}"
            for item, row in rows.head(cards.PER_ROW).iterrows()
        }
        return cards.cards(workspace, notes, positions_of_study(workspace, analysis.name) if workspace else None)

    figures = {
        "agreement": (bws_plots.agreement(analysis), bws_plots.agreement_data(analysis)),
        "halves": (bws_plots.halves(analysis), bws_plots.halves_data(analysis)),
        "ranks": (bws_plots.ranks(scores, column), ranked[[column, "label"]].reset_index()),
    }
    return {
        "analysis": analysis,
        **{name: exhibits.show(f"study-{analysis.name}-{name}", *each) for name, each in figures.items()},
        "best": first_cards(ranked),
        "worst": first_cards(ranked[::-1]),
    }


def _funnel(summary: FilterSummary, exhibits: Exhibits) -> Plot:
    names = [limits.SURVIVORS.get(reason) or survivors_of(reason) for reason in summary.dropped]
    stages = dict(zip(["all memes", *names], summary.funnel().values(), strict=True))
    return exhibits.show(
        f"filter-{summary.name}", plots.funnel(stages), pd.DataFrame(stages.items(), columns=["stage", "memes"])
    )
