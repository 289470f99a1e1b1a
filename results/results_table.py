"""One table of every recipe against every metric, for a paper."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..analysis.learning.estimates import Estimate
from ..analysis.learning.metrics import title_of
from ..storage.tables import csv_text
from ..storage.tables.latex import latex_text
from .experiment_summary import Experiment

_NAMES = ("labels", "experiment", "head", "recipe", "scored on", "memes")


@dataclass(frozen=True)
class TableRow:
    names: tuple[str, ...]
    """One for each of `_NAMES`."""
    metrics: dict[str, Estimate]
    notes: list[str]


def table_rows(experiment: Experiment, marks: Sequence[str]) -> Iterator[TableRow]:
    """Yields a row for each recipe and figure. The `marks`, such as STALE, go with every one."""
    scored_on = " and ".join(experiment.splits.tested) if experiment.splits else "folds"
    if experiment.answers and not experiment.splits:
        scored_on = "all"
    if experiment.group_by:
        scored_on += f" by {experiment.group_by}"
    if experiment.test_set:
        scored_on += f" in {experiment.test_set}"
    for figure, results in experiment.figures.items():
        for recipe, scores in results.models.items():
            where = f"{scored_on}, {figure}" if figure else scored_on
            names = (experiment.labels, experiment.name, experiment.head, recipe, where, str(scores.memes))
            yield TableRow(names, scores.metrics, [*marks, *(["constant"] if scores.is_constant else [])])


def as_csv(rows: Sequence[TableRow]) -> str:
    """Gives each metric four columns of shares: its value, the ends of its 95% interval, and chance."""
    metrics = _metrics_in(rows)
    headers = [f"{metric}{ending}" for metric in metrics for ending in ("", "_low", "_high", "_chance")]
    lines = []
    for row in rows:
        numbers = []
        for each in map(row.metrics.get, metrics):
            numbers += [f"{value:.4f}" for value in (each.value, *each.interval, each.chance)] if each else [""] * 4
        lines.append([*row.names, *numbers, "; ".join(row.notes)])
    return csv_text([*_NAMES, *headers, "notes"], lines)


def as_latex(rows: Sequence[TableRow]) -> str:
    """Gives percentages, with a row of chance levels after each run of rows that share them.

    It leaves out the names that are the same in every row, so that the table fits a page.
    """
    metrics = _metrics_in(rows)
    shown = [
        place for place, name in enumerate(_NAMES) if name == "recipe" or len({row.names[place] for row in rows}) > 1
    ]
    lines = []
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        names = [row.names[place] for place in shown]
        names[0] += "".join(f" ({note})" for note in row.notes)
        lines.append(
            names + [row.metrics[metric].without_chance if metric in row.metrics else "" for metric in metrics]
        )
        if following is None or _chances(following, metrics) != _chances(row, metrics):
            lines.append(["Chance", *[""] * (len(shown) - 1), *_chances(row, metrics)])
    headers = [_NAMES[place] for place in shown] + [f"{title_of(metric)} % (95% interval)" for metric in metrics]
    return latex_text([each[0].upper() + each[1:] for each in headers], lines, "l" * len(shown) + "r" * len(metrics))


def _chances(row: TableRow, metrics: Sequence[str]) -> list[str]:
    return [f"{100 * row.metrics[metric].chance:.1f}" if metric in row.metrics else "" for metric in metrics]


def _metrics_in(rows: Sequence[TableRow]) -> list[str]:
    return list(dict.fromkeys(metric for row in rows for metric in row.metrics))
