"""Makes a release's workspace with every kind of stored thing, from synthetic memes.

Run it with the release's source first on the path:

    PYTHONPATH=FOLDER_THAT_HOLDS_THE_RELEASE python -m tests.release.full_workspace COMMIT

The archive holds `workspace/`, the `sources/` that it was made from, the study server's `pilot.sqlite`, and
`expected.json`, which is what the release itself read from the workspace.
"""

import json
import os
import shutil
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch

import distributed
import pandas as pd

from memetrics import jobs
from memetrics.corpus.memes import Corpus
from memetrics.corpus.positions import read_positions
from memetrics.corpus.template_links import grouped_memes
from memetrics.features import open_features
from memetrics.jobs.demo.corpus import draw_corpus
from memetrics.jobs.demo.site import MemeSite
from memetrics.results.leakage import read_leaks
from tests.support.data import SMALL_WRITER, encoded, write_csv
from tests.support.scenes import macro, scene
from tests.support.site import reply
from tests.support.study import Server, Visitor, stopped

REMOVED = "twin-3"
REMOVED_CAPTION = "a walrus files the taxes"
CORRECTED = "twin-2"
OLD_CAPTION = "a pelican misspels the menu"
NEW_CAPTION = "a pelican spells the menu"
ENCODERS = ["minilm", "dinov2"]


def make(folder, cluster):
    workspace = folder / "workspace"
    sources = folder / "sources"
    sources.mkdir()
    labels = _add_memes(workspace, sources, cluster)
    _add_labels_and_sets(workspace, sources, labels, cluster)
    _identify(workspace, sources, cluster)
    _run_studies(workspace, folder, cluster)

    # What is learnt here has seen the memes that are corrected and removed next.
    jobs.embed(workspace, jobs.EmbedSettings(encoders=ENCODERS), cluster)
    _learn(workspace, "early", cluster)
    _correct_and_remove(workspace, sources, cluster)

    jobs.embed(workspace, jobs.EmbedSettings(encoders=ENCODERS), cluster)
    _learn(workspace, "first", cluster)
    suggest = jobs.SuggestSettings(templates="twin", ranker="first", writer=SMALL_WRITER, candidates=16, best=2)
    jobs.suggest_captions(workspace, suggest, cluster)
    jobs.embed(workspace, jobs.EmbedSettings(encoders=ENCODERS), cluster)
    jobs.predict(workspace, jobs.PredictSettings(model="first", out=sources / "predictions.csv"), cluster)
    _submit_positions(workspace, sources)
    jobs.write_report(workspace)
    (folder / "expected.json").write_text(json.dumps(observe(workspace)))


def _add_memes(workspace, sources, cluster):
    """Scrapes four templates, and imports a pair of near-duplicate ones and a finished meme. Returns their labels."""
    templates = draw_corpus(templates=4, captions=8)
    with MemeSite(templates).serve() as address:
        jobs.scrape(workspace, jobs.ScrapeSettings(site="imgflip", base_url=address, rate=50, synthetic=True), cluster)
    labels = {meme.meme_id: meme.label for template in templates for meme in template.memes}

    picture = scene(1, (200, 160))
    (sources / "twin.jpg").write_bytes(encoded(picture, "JPEG"))
    (sources / "smaller.jpg").write_bytes(encoded(picture.resize((180, 144)), "JPEG"))
    captions = ["an otter | runs the bakery", "the printer | is out of paper", OLD_CAPTION, REMOVED_CAPTION]
    captions += ["a llama | chairs the board", "the train | leaves at nine"]
    rows = []
    for number, caption in enumerate(captions):
        template = "twin" if number < 4 else "smaller"
        rows.append({"meme_id": f"twin-{number}", "template": template, "image": f"{template}.jpg", "caption": caption})
        labels[f"twin-{number}"] = 1 - number % 2
    rows.append({"meme_id": "unusable", "template": "lost", "image": "broken.jpg", "caption": "its image is damaged"})
    (sources / "broken.jpg").write_bytes(b"not an image")
    jobs.import_memes(workspace, jobs.ImportSettings(source=write_csv(sources / "twins.csv", rows)), cluster)

    (sources / "finished.jpg").write_bytes(encoded(macro(scene(2), "ONE LONELY PICTURE"), "JPEG", quality=40))
    finished = write_csv(sources / "finished.csv", [{"meme_id": "finished", "image": "finished.jpg"}])
    jobs.import_memes(workspace, jobs.ImportSettings(source=finished, finished=True), cluster)
    return labels


def _add_labels_and_sets(workspace, sources, labels, cluster):
    rows = [{"id": meme_id, "label": label} for meme_id, label in labels.items()]
    jobs.add_labels(workspace, jobs.LabelsSettings(file=write_csv(sources / "labels.csv", rows), name="planted"))

    rows = []
    # Without the meme that is removed later, these splits stay as leakage found them.
    for number, meme_id in enumerate(each for each in labels if each != REMOVED):
        split = "test" if number % 4 == 0 else "train"
        rows.append({"id": meme_id, "label": ["animal", "food", "work"][number % 3], "split": split})
    rows.append({"id": "", "label": "food", "split": "train"})  # which is rejected
    jobs.add_labels(workspace, jobs.LabelsSettings(file=write_csv(sources / "topics.csv", rows), name="topic"))

    jobs.filter_memes(workspace, jobs.FilterSettings(min_captions=0), cluster)
    jobs.make_set(workspace, jobs.SetSettings(name="funny", where="labels.planted.label = 1"))
    jobs.make_set(workspace, jobs.SetSettings(name="unwanted", sample=3))


def _identify(workspace, sources, cluster):
    corrections = write_csv(sources / "corrections.csv", [{"file": "twin-0", "verdict": "FM"}])
    with _vision_service() as address, patch.dict(os.environ, GOOGLE_VISION_API_KEY="not-a-real-key"):
        settings = jobs.IdentifySettings(corrections=corrections, web=1, web_url=address, allow_private=True)
        jobs.identify(workspace, settings, cluster)
    jobs.find_leakage(workspace, jobs.LeakageSettings(labels="topic"), cluster)


@contextmanager
def _vision_service():
    """Serves a stand-in for web search on loopback. It names one relative of the finished meme."""
    relative = encoded(macro(scene(2), "QUITE OTHER WORDS", "AND MORE BELOW"), "JPEG", quality=40)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            answer = {"webDetection": {"partialMatchingImages": [{"url": f"{address}/relative.jpg"}]}}
            reply(200, json.dumps({"responses": [answer]}).encode())(self)

        def do_GET(self):
            (reply(200, relative) if self.path == "/relative.jpg" else reply(404))(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield address
        server.shutdown()


def _run_studies(workspace, folder, cluster):
    """Has simulated annotators answer one study, and a scripted visitor of the real server a task of another."""
    jobs.design_study(workspace, jobs.DesignSettings(study="simulated", set="planted"))
    jobs.simulate_study(workspace, jobs.SimulateSettings(study="simulated", truth="planted"))
    jobs.analyze_judgments(workspace, jobs.AnalyzeSettings(study="simulated", save_labels="simulated"), cluster)

    jobs.make_set(workspace, jobs.SetSettings(name="twins", where="meme_id LIKE 'twin-%'"))
    jobs.design_study(workspace, jobs.DesignSettings(study="pilot", set="twins"))
    with (
        tempfile.TemporaryDirectory() as logs,
        Server(Path(logs), jobs.Workspace(workspace), "--database", folder / "pilot.sqlite") as server,
    ):
        Visitor(server, server.link("Invitation")).start().finish()
        stopped(server)
    jobs.export_study(workspace, jobs.ExportSettings(study="pilot", images=False), cluster)


def _learn(workspace, name, cluster):
    cv = jobs.CrossValidationSettings(labels="planted", models="minilm+dinov2", head="linear", folds=3, name=name)
    jobs.cross_validate(workspace, cv, cluster)
    jobs.train(workspace, jobs.TrainSettings(labels="planted", name=name, model="plain+context+minilm"), cluster)
    jobs.evaluate(workspace, jobs.EvaluateSettings(model=name, labels="planted"), cluster)


def _correct_and_remove(workspace, sources, cluster):
    fixed = write_csv(sources / "fixed.csv", [{"meme_id": CORRECTED, "caption": NEW_CAPTION}])
    jobs.import_memes(workspace, jobs.ImportSettings(source=fixed, replace=True), cluster)
    jobs.remove(workspace, jobs.RemoveSettings(ids=REMOVED))
    jobs.remove(workspace, jobs.RemoveSettings(set="unwanted"))


def _submit_positions(workspace, sources):
    (sources / "boxes.csv").write_text("template,x,y,width,height\ntwin,0,0,1,0.25\ntwin,0,0.75,1,0.25\n")
    (sources / "job.toml").write_text('[[steps]]\nrun = "positions"\nfile = "boxes.csv"\n')
    # A job's files are uploaded only if its workers lack them, as those on another machine would.
    with (
        distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as scheduler,
        distributed.Client(scheduler) as client,
        patch("memetrics.cluster.survey.Survey.all_have", return_value=False),
    ):
        job = jobs.submit_job(sources / "job.toml", workspace, client).job
        list(jobs.job_log(workspace, job, follow=True))
    assert jobs.job_status(workspace, job).state == "done"


def observe(folder):
    """Returns what a user sees of each stored thing, as JSON would hold it. It fits and embeds nothing."""
    workspace = jobs.Workspace(folder)
    features = open_features(folder)
    status = jobs.status(folder)
    memes = features.select().memes()
    groups = grouped_memes(Corpus(workspace)).to_pydict()
    verdicts = pd.read_parquet(folder / "identifications").set_index("meme_id")
    predictions = pd.read_parquet(folder / "predictions/first.parquet").to_dict("list")

    labels = {}
    for name in status.labels:
        labels[name] = features.select(labels=name).memes()["label"].to_dict()
    scores = {}
    for study in ("simulated", "pilot"):
        scored = jobs.score_judgments(folder, jobs.ScoreSettings(study=study, wait=False)).scores
        scores[study] = {each["item"]: each["score"] for each in scored}

    seen = {
        "captions": memes["caption"].to_dict(),
        "generated": sorted(memes["generated_by_model"].dropna().index),
        "groups": dict(zip(groups["meme_id"], groups["group"], strict=True)),
        "sets": {name: sorted(features.ids(name)) for name in status.sets},
        "labels": labels,
        "fingerprints": {name: each.fingerprint for name, each in status.encoders.items()},
        "vectors": features.matrix("minilm+dinov2", sorted(memes.index))[:, ::96].tolist(),
        "accuracies": sorted(each.accuracy for each in jobs.compare_experiments(folder).results),
        "predictions": dict(zip(predictions["meme_id"], predictions["probability"], strict=True)),
        "scores": scores,
        "verdicts": verdicts["verdict"].to_dict(),
        "corrected_verdicts": verdicts["corrected_from"].dropna().to_dict(),
        "leaks": read_leaks(workspace, "topic").to_pylist(),
        "positions": read_positions(workspace),
        "jobs": {each.job: each.state for each in jobs.list_jobs(folder, everything=True).jobs},
    }
    return json.loads(json.dumps(seen))


if __name__ == "__main__":
    archive = Path(__file__).with_name(f"full-workspace-{sys.argv[1]}.tar.xz")
    if archive.exists():
        raise SystemExit(f"{archive.name} stands for what users have stored, and must not change.")
    with tempfile.TemporaryDirectory(prefix="memetrics-") as scratch, jobs.Cluster(workers=1) as cluster:
        make(Path(scratch), cluster)
        shutil.make_archive(str(archive).removesuffix(".tar.xz"), "xztar", scratch)
