"""Makes a release's workspace, from synthetic memes: `python -m tests.release.workspace COMMIT`."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

from memetrics import jobs
from memetrics.features import open_features
from memetrics.jobs.demo.corpus import draw_corpus
from memetrics.jobs.demo.site import MemeSite
from tests.support.data import write_csv


def make(folder, cluster):
    workspace, templates = folder / "workspace", draw_corpus(templates=4, captions=8)
    labels = [{"id": meme.meme_id, "label": meme.label} for template in templates for meme in template.memes]
    with MemeSite(templates).serve() as address:
        jobs.scrape(workspace, jobs.ScrapeSettings(site="imgflip", base_url=address, rate=50, synthetic=True), cluster)
    jobs.filter_memes(workspace, jobs.FilterSettings(min_captions=0), cluster)
    jobs.add_labels(workspace, jobs.LabelsSettings(file=write_csv(folder / "labels.csv", labels), name="planted"))
    jobs.design_study(workspace, jobs.DesignSettings(study="pilot"))
    jobs.simulate_study(workspace, jobs.SimulateSettings(study="pilot", truth="planted"))
    jobs.analyze_judgments(workspace, jobs.AnalyzeSettings(study="pilot", save_labels="simulated"))
    jobs.identify(workspace, jobs.IdentifySettings(), cluster)
    jobs.embed(workspace, jobs.EmbedSettings(encoders=["minilm", "dinov2"]), cluster)
    jobs.cross_validate(workspace, jobs.CrossValidationSettings(**CV), cluster)
    jobs.train(workspace, jobs.TrainSettings(labels="planted", name="first", model="plain+words+context"), cluster)
    (folder / "expected.json").write_text(json.dumps(observe(workspace, cluster)))


CV = {"labels": "planted", "models": ["minilm+dinov2"], "head": "linear", "folds": 3}


def observe(workspace, cluster):
    """What a user sees of each thing that is stored."""
    features, out = open_features(workspace), workspace.parent / "predicted.csv"
    jobs.predict(workspace, jobs.PredictSettings(model="first", out=out), cluster)
    predicted = [float(line.split(",")[1]) for line in out.read_text().splitlines()[1:]]
    out.unlink()
    status = jobs.status(workspace)
    verdicts = pd.read_parquet(workspace / "identifications").set_index("meme_id")["verdict"]
    scores = jobs.score_judgments(workspace, jobs.ScoreSettings(study="pilot")).scores
    return {
        "exact": {
            "captions": features.select().memes()["caption"].to_dict(),
            "sets": {name: sorted(features.ids(name)) for name in status.sets},
            "labels": {name: features.select(labels=name).memes()["label"].to_dict() for name in status.labels},
            "fingerprints": {name: each.fingerprint for name, each in status.encoders.items()},
            "accuracies": [each.accuracy for each in jobs.compare_experiments(workspace).results],
            "judgments": jobs.analyze_judgments(workspace, jobs.AnalyzeSettings(study="pilot")).judgments,
            "scores": {each["item"]: each["score"] for each in scores},
            "verdicts": verdicts.to_dict(),
        },
        "close": {
            "vectors": features.select().to_numpy("minilm+dinov2")[:, ::96].ravel().tolist(),
            "predicted": predicted,
        },
    }


if __name__ == "__main__":
    archive = Path(__file__).with_name(f"workspace-{sys.argv[1]}.tar.xz")
    if archive.exists():
        raise SystemExit(f"{archive.name} stands for what users have stored, and must not change.")
    with tempfile.TemporaryDirectory() as scratch, jobs.Cluster(workers=2) as cluster:
        make(Path(scratch), cluster)
        shutil.make_archive(str(archive).removesuffix(".tar.xz"), "xztar", scratch)
