"""The humor paper's question on published weights: does picture minus caption tell funny memes better than both do?"""

from pathlib import Path
from typing import Any

from benchmarks.labelled_sets import SETS, labelled_workspace
from benchmarks.measuring import points
from memetrics import jobs
from memetrics.storage.errors import WeightsUnavailableError

BLOCKS = ("caption", "full", "incongruity")


def run(data: Path) -> dict[str, Any]:
    with jobs.Cluster() as cluster:
        workspaces = {name: labelled_workspace(name, data, cluster) for name in SETS}

        def compare_on_all(encoder: str) -> dict[str, Any]:
            return {name: _compare(workspace, name, encoder, cluster) for name, workspace in workspaces.items()}

        try:
            return compare_on_all("clip")
        except WeightsUnavailableError:
            return compare_on_all("siglip")


def _compare(workspace: jobs.Workspace, labels: str, encoder: str, cluster: jobs.Cluster) -> dict[str, Any]:
    jobs.embed(workspace, jobs.EmbedSettings(encoders=encoder, set=labels), cluster)
    recipes = ["plain", *(f"plain+{encoder}-{block}" for block in BLOCKS)]
    settings = jobs.CrossValidationSettings(labels=labels, models=recipes, head="linear", learning_curve=False)
    experiment = jobs.cross_validate(workspace, settings, cluster)
    return {
        "memes": experiment.memes,
        "larger_class": points(experiment.majority),
        "accuracy": {recipe: points(result.accuracy) for recipe, result in experiment.models.items()},
        "differences": {
            f"{each.first} minus {each.second}": {"points": points(each.difference), "interval": points(each.interval)}
            for each in experiment.differences
        },
    }
