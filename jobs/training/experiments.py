"""experiments: list the finished cross-validations, and compare their recipes on the memes that they share."""

from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from ...analysis.humor.diagnostics import per_meme
from ...analysis.humor.results import Difference, paired_difference
from ...analysis.humor.scoring import Interval
from ...results.experiments import Experiment, outdated, read_experiments, read_predictions
from ...results.summary import Summary
from ...storage.errors import InputError, suggest
from ...storage.workspace import Workspace
from ..run import WorkspaceLike, open_workspace
from .settings import ExperimentsSettings


@dataclass(frozen=True)
class RecipeRow:
    experiment: str
    labels: str
    head: str
    recipe: str
    memes: int
    accuracy: float
    interval: Interval
    verdict: str


@dataclass(frozen=True)
class Comparison(Summary):
    """The experiments' recipes, and their differences. `pandas.DataFrame` takes either list."""

    results: list[RecipeRow]
    differences: list[Difference]

    def __str__(self) -> str:
        lines = []
        for name in dict.fromkeys(entry.experiment for entry in self.results):
            own = [entry for entry in self.results if entry.experiment == name]
            lines.append(f"{name}: {own[0].memes:,} memes")
            for each in own:
                low, high = each.interval
                lines.append(f"  {each.accuracy:.1%} ({low:.1%} to {high:.1%})  {each.recipe}: {each.verdict}")
        return "\n".join([*lines, *map(str, self.differences)]) or "There are no experiments yet. Run `memetrics cv`."


def compare_experiments(workspace: WorkspaceLike, settings: ExperimentsSettings | None = None) -> Comparison:
    """Lists every experiment, newest first. Given names, it lists those, and compares the best recipe of each.

    >>> compare_experiments("my-memes").results[0].labels
    'humor'
    """
    workspace, names = open_workspace(workspace), dict.fromkeys((settings or ExperimentsSettings()).names)
    found = {experiment.name: experiment for experiment in read_experiments(workspace)}
    for name in names.keys() - found.keys():
        raise InputError(f"There is no experiment {name!r}. {suggest(name, found)}")
    chosen = [found[name] for name in names or found]
    old = outdated(workspace, chosen)
    results = [
        RecipeRow(
            each.name,
            each.labels,
            each.head,
            recipe,
            each.memes,
            result.accuracy,
            result.interval,
            _verdict(each, recipe, each.name in old),
        )
        for each in chosen
        for recipe, result in each.models.items()
    ]
    return Comparison(results, [_difference(workspace, *pair) for pair in combinations(chosen, 2)] if names else [])


def _verdict(experiment: Experiment, recipe: str, is_outdated: bool) -> str:
    marks = {
        "on labels since REPLACED": is_outdated,
        "SIMULATED labels": experiment.simulated,
        "UNTRAINED weights": experiment.untrained,
    }
    return "; ".join([experiment.models[recipe].verdict, *(mark for mark, holds in marks.items() if holds)])


def _difference(workspace: Workspace, second: Experiment, first: Experiment) -> Difference:
    def best(experiment: Experiment) -> pd.DataFrame:
        memes = per_meme(read_predictions(workspace, experiment))
        return memes[memes["recipe"] == experiment.best]

    shared = best(first).merge(best(second), on=["meme_id", "label"], suffixes=("", "_second"))
    if shared.empty or first.labels != second.labels:
        raise InputError(f"{first.name} and {second.name} share no labels. Compare experiments on the same ones.")
    names = [f"{each.best} in {each.name}" for each in (first, second)]
    return paired_difference(names[0], names[1], shared["right"] - shared["right_second"], shared["group"])
