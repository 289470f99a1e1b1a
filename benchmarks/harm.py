"""Which tells harmful memes better: a question to a vision-language model, a head on its vectors, or one on CLIP's?

Its parts can run one at a time, with `--only`. Each keeps its vectors and fits.
"""

from pathlib import Path
from typing import Any

from benchmarks.figures import experiment_figures, score_figures
from benchmarks.measuring import ROOT, run_parts
from memetrics import jobs

RECIPES = ["clip", "vlm", "clip+vlm"]
TRAINING_SAMPLE = 250  # since each picture takes the model two seconds


def run(data: Path, only: list[str] | None = None) -> dict[str, Any]:
    return run_parts({"multioff": _multioff, "harmeme": _harmeme}, data, only)


def _multioff(data: Path) -> dict[str, Any]:
    tables = data / "multioff/Split Dataset"
    return _compare(
        jobs.ImportSettings(source=tables, images=data / "multioff/Labelled Images", finished=True),
        jobs.LabelsSettings(file=tables, name="offensive"),
        jobs.AskSettings(name="offends", question="Is this meme offensive?", set="held-out"),
        classes={"yes": "offensive", "no": "Non-offensiv"},
        folder="multioff",
    )


def _harmeme(data: Path) -> dict[str, Any]:
    tables = [data / "harmeme/train.jsonl", data / "harmeme/val.jsonl"]
    two_classes = {"somewhat harmful": "harmful", "very harmful": "harmful"}
    return _compare(
        jobs.ImportSettings(source=tables, images=data / "harmeme/images", finished=True),
        jobs.LabelsSettings(file=tables, name="harmful", columns={"label": "labels.0"}, map=two_classes),
        jobs.AskSettings(name="harms", question="Is this meme harmful?", set="held-out"),
        classes={"yes": "harmful", "no": "not harmful"},
        folder="harmeme",
    )


def _compare(
    memes: jobs.ImportSettings,
    labels: jobs.LabelsSettings,
    question: jobs.AskSettings,
    classes: dict[str, str],
    folder: str,
) -> dict[str, Any]:
    workspace = jobs.Workspace(ROOT / ".venv/benchmarks" / folder)
    with jobs.Cluster() as cluster:
        jobs.import_memes(workspace, memes, cluster)
        jobs.add_labels(workspace, labels)
        is_training = f"labels.{labels.name}.split ILIKE 'train%'"
        jobs.make_set(workspace, jobs.SetSettings(name="train", where=is_training, sample=TRAINING_SAMPLE))
        jobs.make_set(workspace, jobs.SetSettings(name="held-out", where=f"NOT {is_training}"))
        jobs.make_set(workspace, jobs.SetSettings(name="used", where='sets.train OR sets."held-out"'))

        asked = jobs.ask(workspace, question, cluster)
        scoring = jobs.EvaluateSettings(model=question.name, labels=labels.name, map=classes)
        zero_shot = jobs.evaluate(workspace, scoring, cluster)

        jobs.embed(workspace, jobs.EmbedSettings(encoders=["clip", "vlm"], set="used"), cluster)
        fitting = jobs.CrossValidationSettings(
            labels=labels.name, models=RECIPES, head="linear", set="used", learning_curve=False
        )
        on_validation = jobs.cross_validate(workspace, fitting, cluster)
        inside_train = jobs.cross_validate(workspace, fitting.model_copy(update={"inside_train": True}), cluster)
    return {
        "answers": asked.answers,
        "ask": score_figures(zero_shot),
        "validation": experiment_figures(on_validation),
        "inside_train": experiment_figures(inside_train),
    }
