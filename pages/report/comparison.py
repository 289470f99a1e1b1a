"""Gathers the report's side-by-side view of the experiments on the same labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from ...analysis.learning.results import Difference
from ...results.comparisons import difference_of
from ...results.experiment_summary import Experiment
from ...results.training.overlap import OFFICIAL, WITHOUT_COPIES
from ...storage.errors import InputError
from ...storage.workspace import Workspace

_NEWEST_COMPARED = 5


def comparison_sections(workspace: Workspace, experiments: Sequence[Experiment]) -> list[dict[str, Any]]:
    """Returns a section for each name of labels, if there are several experiments. Those come newest first."""
    by_labels: dict[str, list[Experiment]] = {}
    for each in reversed(experiments if len(experiments) > 1 else ()):
        by_labels.setdefault(each.labels, []).append(each)
    return [
        {"labels": labels, "experiments": own, "differences": list(_differences(workspace, own[-_NEWEST_COMPARED:]))}
        for labels, own in by_labels.items()
    ]


def _differences(workspace: Workspace, experiments: Sequence[Experiment]) -> Iterator[Difference]:
    for earlier, later in combinations(experiments, 2):
        try:
            difference = difference_of(workspace, later, earlier)
        except InputError:  # they tested other memes
            continue
        if difference.without_copies:
            yield replace(difference.without_copies, first=later.name, second=f"{earlier.name} ({WITHOUT_COPIES})")
        second = f"{earlier.name} ({OFFICIAL})" if difference.copies else earlier.name
        yield replace(difference, first=later.name, second=second)
