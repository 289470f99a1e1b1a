"""experiments: list the finished cross-validations, and compare their recipes on the memes that they share."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

from ...analysis.learning.resampling import Interval
from ...analysis.learning.scores import Scores
from ...results.comparisons import ExperimentDifference, difference_of
from ...results.experiments import EXPERIMENTS, Experiment, read_experiments, read_predictions, with_leaks
from ...results.staleness import present_of
from ...results.summary import Summary
from ...storage.errors import InputError, suggest
from ...storage.workspace import Workspace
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
    without_leaks: Scores | None

    def __str__(self) -> str:
        low, high = self.interval
        text = f"  {self.accuracy:.1%} ({low:.1%} to {high:.1%})"
        if self.macro_f1 and self.auroc:
            text += f", macro-F1 {self.macro_f1:.1%}, AUROC {self.auroc:.1%}"
        text += f"  {self.recipe}: {self.verdict}"
        if self.without_leaks:
            text += f"\n    on the {self.without_leaks.memes:,} not leaked: {self.without_leaks}"
        return text


@dataclass(frozen=True)
class Comparison(Summary):
    """The experiments' recipes, and their differences. `pandas.DataFrame` takes either list."""

    results: list[RecipeRow]
    differences: list[ExperimentDifference]

    def __str__(self) -> str:
        lines = []
        for name in dict.fromkeys(entry.experiment for entry in self.results):
            own = [entry for entry in self.results if entry.experiment == name]
            lines += [f"{name}: {own[0].method}", *map(str, own)]
        return "\n".join([*lines, *map(str, self.differences)]) or "There are no experiments yet. Run `memetrics cv`."


def compare_experiments(workspace: WorkspaceLike, settings: ExperimentsSettings | None = None) -> Comparison:
    """Lists every experiment, newest first. Given names, it lists those, and compares the best recipe of each.

    >>> compare_experiments("my-memes").results[0].labels
    'humor'
    """
    workspace = open_workspace(workspace)
    names = dict.fromkeys(settings.names if settings else ())  # in order, and without repeats
    found = {experiment.name: experiment for experiment in read_experiments(workspace)}
    for name in names:
        if name not in found:
            raise InputError(f"There is no experiment {name!r}. {suggest(name, found)}")
    chosen = [found[name] for name in names or found]
    present = present_of(workspace)
    results: list[RecipeRow] = []
    for each in chosen:
        results += _rows(workspace, each, present.why_stale(EXPERIMENTS.inputs(workspace, each.name)))
    pairs = combinations(chosen, 2) if names else ()
    return Comparison(results, [difference_of(workspace, later, earlier) for earlier, later in pairs])


def _rows(workspace: Workspace, experiment: Experiment, why_stale: str | None) -> Iterator[RecipeRow]:
    if experiment.splits and not why_stale:
        experiment = with_leaks(workspace, experiment, read_predictions(workspace, experiment))
    marks = []
    if why_stale:
        marks.append(f"STALE, {why_stale}")
    if experiment.simulated:
        marks.append("SIMULATED labels")
    if experiment.untrained:
        marks.append("UNTRAINED weights")
    for recipe, result in experiment.models.items():
        yield RecipeRow(
            experiment=experiment.name,
            labels=experiment.labels,
            head=experiment.head,
            recipe=recipe,
            memes=experiment.memes,
            accuracy=result.accuracy,
            interval=result.interval,
            verdict="; ".join([result.verdict, *marks]),
            macro_f1=result.macro_f1,
            auroc=result.auroc,
            method=experiment.method,
            without_leaks=experiment.without_leaks.get(recipe),
        )
