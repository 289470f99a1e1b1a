"""experiments: list the finished cross-validations, and compare their recipes on the memes that they share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from ...analysis.learning.resampling import Interval
from ...analysis.learning.scores import Scores
from ...results.comparisons import ExperimentDifference, difference_of
from ...results.experiment_summary import Experiment
from ...results.experiments import EXPERIMENTS, read_experiments, read_predictions, with_leaks
from ...results.results_table import TableRow, as_csv, as_latex, table_rows
from ...results.staleness import present_of
from ...results.summary import Summary
from ...results.training.overlap import OFFICIAL, WITHOUT_COPIES
from ...storage.errors import InputError, suggest
from ...storage.workspace import write_file
from ..run import WorkspaceLike, open_workspace
from .settings import ExperimentsSettings


@dataclass(frozen=True)
class RecipeRow:
    """A row of the table: a recipe's main scores, beside what its experiment was."""

    experiment: str
    labels: str
    head: str
    recipe: str
    memes: int
    accuracy: float
    interval: Interval
    verdict: str
    macro_f1: float | None
    auroc: float | None
    method: str
    copies: int
    """The scored memes that have a copy in training. The figures above are the official ones, which count them."""
    without_copies: Scores | None
    without_leaks: Scores | None

    def __str__(self) -> str:
        official = _figures(self)
        if self.without_copies:
            text = f"  {_figures(self.without_copies)} {WITHOUT_COPIES}  {self.recipe}: {self.verdict}"
            text += f"\n    {OFFICIAL}: {official}"
        elif self.copies:
            text = f"  {self.recipe}: {self.verdict}\n    {OFFICIAL}: {official}"
        else:
            text = f"  {official}  {self.recipe}: {self.verdict}"
        if self.without_leaks:
            text += f"\n    on the {self.without_leaks.memes:,} not leaked: {self.without_leaks}"
        return text


def _figures(scores: RecipeRow | Scores) -> str:
    low, high = scores.interval
    text = f"{scores.accuracy:.1%} ({low:.1%} to {high:.1%})"
    if scores.macro_f1 and scores.auroc:
        text += f", macro-F1 {scores.macro_f1:.1%}, AUROC {scores.auroc:.1%}"
    return text


@dataclass(frozen=True)
class Comparison(Summary):
    """The experiments' recipes, and their differences. `pandas.DataFrame` takes either list."""

    results: list[RecipeRow]
    differences: list[ExperimentDifference]
    tables: list[str]
    """The files that the table was written to."""

    def __str__(self) -> str:
        lines = []
        for name in dict.fromkeys(entry.experiment for entry in self.results):
            own = [entry for entry in self.results if entry.experiment == name]
            lines += [f"{name}: {own[0].method}", *map(str, own)]
        lines += map(str, self.differences)
        lines += [f"The table is in {file}" for file in self.tables]
        return "\n".join(lines) or "There are no experiments yet. Run `memetrics cv --labels NAME`."


def compare_experiments(workspace: WorkspaceLike, settings: ExperimentsSettings | None = None) -> Comparison:
    """Lists every experiment, newest first. Given names, it lists those, and compares the best recipe of each.

    >>> compare_experiments("my-memes").results[0].labels
    'humor'
    """
    workspace = open_workspace(workspace)
    settings = settings or ExperimentsSettings()
    names = dict.fromkeys(settings.names)  # in order, and without repeats
    found = {experiment.name: experiment for experiment in read_experiments(workspace)}
    for name in names:
        if name not in found:
            raise InputError(f"There is no experiment {name!r}. {suggest(name, found)}")
    chosen = [found[name] for name in names or found]
    present = present_of(workspace)
    results: list[RecipeRow] = []
    table: list[TableRow] = []
    for each in chosen:
        why_stale = present.why_stale(EXPERIMENTS.inputs(workspace, each.name))
        if each.splits and not why_stale:
            each = with_leaks(workspace, each, read_predictions(workspace, each))
        marks = _marks(each, why_stale)
        results += _rows(each, marks)
        table += table_rows(each, marks)
    pairs = combinations(chosen, 2) if names else ()
    differences = [difference_of(workspace, later, earlier) for earlier, later in pairs]
    _write_table(table, settings.out)
    return Comparison(results, differences, list(settings.out))


def _write_table(rows: list[TableRow], files: Sequence[str]) -> None:
    if files and not rows:
        raise InputError("There are no experiments to put in a table. Run `memetrics cv --labels NAME`.")
    for file in files:
        write_file(file, (as_latex if file.lower().endswith(".tex") else as_csv)(rows).encode())


def _marks(experiment: Experiment, why_stale: str | None) -> list[str]:
    marks = []
    if why_stale:
        marks.append(f"STALE, {why_stale}")
    if experiment.simulated:
        marks.append("SIMULATED labels")
    if experiment.untrained:
        marks.append("UNTRAINED weights")
    return marks


def _rows(experiment: Experiment, marks: list[str]) -> Iterator[RecipeRow]:
    for recipe, result in experiment.models.items():
        yield RecipeRow(
            experiment=experiment.name,
            labels=experiment.labels,
            head=experiment.head,
            recipe=recipe,
            memes=experiment.memes,
            accuracy=result.accuracy,
            interval=result.interval,
            verdict="; ".join([experiment.verdict_on(recipe), *marks]),
            macro_f1=result.macro_f1,
            auroc=result.auroc,
            method=experiment.method,
            copies=experiment.overlap.copies if experiment.overlap else 0,
            without_copies=experiment.without_copies.models[recipe] if experiment.without_copies else None,
            without_leaks=experiment.without_leaks.get(recipe),
        )
