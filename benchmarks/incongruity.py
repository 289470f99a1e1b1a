"""The humor paper's question on published weights: does picture minus caption tell funny memes better than both do?

Its parts can run one at a time, with `--only`. Each keeps its vectors and fits.
"""

from pathlib import Path
from typing import Any

from sklearn.metrics import roc_auc_score

from benchmarks.figures import experiment_figures, mean_over_templates
from benchmarks.labelled_sets import SETS, labelled_workspace
from benchmarks.measuring import run_parts
from memetrics import jobs
from memetrics.features import open_features
from memetrics.storage.errors import WeightsUnavailableError

BLOCKS = ("caption", "full", "incongruity")
TABLE_2 = ["vlm", "vlm+clip-full", "vlm+clip-incongruity"]
SEEDS = 2  # as in examples/humor-vlm.toml
MEASURES = ("set-up", "punchline", "set-up, per token", "punchline, per token")
SAMPLED_TEMPLATES = {"votes": 12, "contest": 16, "humor": 24}
SAMPLED_OF_A_CLASS = 8  # on each of those templates
PAPERS_MEMES = 1411


def run(data: Path, only: list[str] | None = None) -> dict[str, Any]:
    return run_parts({"clip": _with_plain_text, "vlm": _table_2, "likelihood": _likelihood}, data, only)


def _with_plain_text(data: Path) -> dict[str, Any]:
    """Plain counts of the text stand in for ViLT."""
    with jobs.Cluster() as cluster:

        def compare(name: str, encoder: str) -> dict[str, Any]:
            recipes = ["plain", *(f"plain+{encoder}-{block}" for block in BLOCKS)]
            workspace = labelled_workspace(name, data, cluster)
            jobs.embed(workspace, jobs.EmbedSettings(encoders=encoder, set=name), cluster)
            settings = jobs.CrossValidationSettings(labels=name, models=recipes, head="linear", learning_curve=False)
            return experiment_figures(jobs.cross_validate(workspace, settings, cluster))

        try:
            return {name: compare(name, "clip") for name in SETS}
        except WeightsUnavailableError:
            return {name: compare(name, "siglip") for name in SETS}


def _table_2(data: Path) -> dict[str, Any]:
    """The paper's recipes and network, with a vision-language model in ViLT's place."""
    figures = {}
    with jobs.Cluster() as cluster:
        for name in SETS:
            workspace = labelled_workspace(name, data, cluster)
            sample = None
            if name != "humor":  # the others are twice its size, and slow to fit
                sample = "papers-size"
                jobs.make_set(workspace, jobs.SetSettings(name=sample, set=name, sample=PAPERS_MEMES))
            jobs.embed(workspace, jobs.EmbedSettings(encoders=["clip", "vlm"], set=sample or name), cluster)
            settings = jobs.CrossValidationSettings(
                labels=name, set=sample, models=TABLE_2, head="mlp", seeds=SEEDS, learning_curve=False
            )
            figures[name] = experiment_figures(jobs.cross_validate(workspace, settings, cluster))
    return figures


def _likelihood(data: Path) -> dict[str, Any]:
    """Does the picture make funny captions likelier than others? Nothing is fitted, so a sample will do."""
    with jobs.Cluster() as cluster:
        return {name: _auroc_of_measures(name, data, cluster) for name in SETS}


def _auroc_of_measures(name: str, data: Path, cluster: jobs.Cluster) -> dict[str, Any]:
    workspace = labelled_workspace(name, data, cluster)
    labelled = open_features(workspace.url).select(labels=name).memes()
    has_both_classes = labelled.groupby("template")["label"].transform("nunique") == 2
    templates = labelled["template"][has_both_classes].drop_duplicates().sample(SAMPLED_TEMPLATES[name], random_state=0)
    shuffled = labelled[labelled["template"].isin(templates)].sample(frac=1, random_state=0)
    ids = shuffled.groupby(["template", "label"]).head(SAMPLED_OF_A_CLASS).index
    jobs.make_set(workspace, jobs.SetSettings(name="sample", where=f"meme_id IN {tuple(ids)}"))
    jobs.embed(workspace, jobs.EmbedSettings(encoders="vlm-incongruity", set="sample"), cluster)

    sample = open_features(workspace.url).select("sample", labels=name)
    memes = sample.memes()
    memes[list(MEASURES)] = sample.to_numpy("vlm-incongruity")
    figures: dict[str, Any] = {"memes": len(memes)}
    for measure in MEASURES:
        aurocs = {
            template: roc_auc_score(own["label"].astype(int), own[measure])
            for template, own in memes.groupby("template")
        }
        figures[measure] = mean_over_templates(aurocs)
    return figures
