"""Three sets of labelled memes, each in a workspace of its own.

The workspaces are kept in `.venv/benchmarks`, since embedding takes most of the time.
"""

from pathlib import Path

from benchmarks.measuring import ROOT
from memetrics import jobs

SETS = {
    "votes": ("imgflip/dataset", None, "imgflip/vote-labels.csv", {}),
    "contest": ("caption-contest/memes.csv", None, "caption-contest/labels.csv", {}),
    "humor": ("humor/memes.csv", "humor/templates", "humor/memes.csv", {"score": "bws_score"}),
}


def labelled_workspace(name: str, data: Path, cluster: jobs.Cluster) -> jobs.Workspace:
    """Its labels, and the set of memes that have a class, are called `name`."""
    source, images, labels, columns = SETS[name]
    workspace = jobs.Workspace(ROOT / ".venv/benchmarks" / name)
    jobs.import_memes(workspace, jobs.ImportSettings(source=data / source, images=images and data / images), cluster)
    jobs.add_labels(workspace, jobs.LabelsSettings(file=data / labels, name=name, columns=columns))
    return workspace
