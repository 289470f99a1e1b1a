"""Every step that uses the cluster, killed as its first unit comes back, and then run again."""

import os
import shutil
import signal
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd
import pytest

from memetrics import jobs
from memetrics.cluster import stage
from memetrics.corpus.changes import add_memes
from memetrics.corpus.memes import Corpus
from memetrics.corpus.schema import table_of
from memetrics.features import open_features
from memetrics.jobs.steps import STEPS
from tests.support.data import import_rows, meme_rows, write_csv
from tests.support.forks import Fork
from tests.support.scenes import macro, scene
from tests.support.site import ScriptedSite
from tests.support.splits import write_splits

ROWS = [row | {"label": row["votes"] % 2} for row in meme_rows(templates=12, each=4)]
SMALL_UNITS = {
    "corpus.reading._IMAGES_PER_UNIT": 1,
    "corpus.scrape._TEMPLATES_PER_UNIT": 1,
    "corpus.visiting._IMAGES_PER_TASK": 1,
    "identification.protocol.describing._IMAGES_PER_TASK": 1,
    "identification.protocol.matching._IMAGES_PER_UNIT": 1,
    "studies.export._IMAGES_PER_TASK": 4,
    "training.inference._MEMES_PER_UNIT": 4,
}


def memes(workspace):
    return Corpus(workspace).revisions().sort_by("meme_id").to_pylist()


def compacted(workspace):
    return memes(workspace), len(workspace.keys("memes"))


def files(folder):
    return lambda workspace: {key: workspace.read(key) for key in workspace.keys(folder)}


def vectors(workspace):
    return open_features(workspace.url).matrix("clip", [row["meme_id"] for row in ROWS]).round(4).tolist()


def answers(workspace):
    return pd.read_parquet(workspace.url_of("predictions/cats.parquet")).round(3).to_csv()


def predictions(workspace):
    [name] = workspace.folders("experiments")
    return name, pd.read_parquet(workspace.url_of(f"experiments/{name}/predictions.parquet")).to_csv()


@dataclass
class Case:
    stage: str
    outcome: object
    """Reads what the step leaves, which must be what a calm run leaves."""
    settings: dict = field(default_factory=dict)
    """In these, {out} is a folder in the workspace, and the other fields come from `inputs`."""
    repeats_stage: bool = False
    """Whether the stage stores nothing, so that the next run must do all of it and take no unit for done."""
    earlier_stage: str | None = None
    """One that was finished before the kill, and of which the next run must do nothing."""


WEB = {"rate": 500, "allow_private": True}
SUGGESTING = {"templates": ["t0", "t1"], "ranker": "first", "writer": "{writer}", "candidates": 16, "best": 1}
SCORING = {"repeats_stage": True, "earlier_stage": "clip captions"}
CASES = {
    "import": Case("import images", memes, {"source": "{source}/memes.csv", "id_prefix": "again-"}),
    "scrape": Case("templates", memes, {"site": "imgflip", "base_url": "{site}", **WEB}),
    # Its tasks come back, and find their images in the archive. The count of requests shows that.
    "fetch": Case("template images", memes, WEB | {"blanks": True}, repeats_stage=True),
    "filter": Case("filter", files("filters"), {"min_captions": 0, "top": 2}),
    "embed": Case("clip templates", vectors, {"encoders": "clip={clip}", "set": "humor"}),
    "cv": Case("cv fits", predictions, {"labels": "humor", "models": "words", "head": "linear", "folds": 6}),
    "train": Case("train", files("models"), {"labels": "humor", "name": "second", "model": "words"}),
    # These two keep their vectors, and score again, so that they can run where nothing can be written.
    "predict": Case("predict", files("out"), {"model": "seeing", "set": "humor", "out": "{out}/scores.csv"}, **SCORING),
    "evaluate": Case("predict", files("predictions"), {"model": "seeing", "labels": "humor"}, **SCORING),
    "ask": Case("cats wholes", answers, {"name": "cats", "question": "A cat?", "checkpoint": "{vlm}", "set": "humor"}),
    "diagnose": Case("fits", files("sets"), {"labels": "humor", "model": "words"}),
    "suggest": Case("writing captions", memes, SUGGESTING),
    "compact": Case("merging memes", compacted, repeats_stage=True, earlier_stage="merging clip rows"),
    "bws export": Case("draw", files("out"), {"study": "pilot", "out": "{out}"}),
    "identify": Case("describe images", files("out"), {"folder": "{images}", "out": "{out}/verdicts.csv"}),
    "audit": Case("compare images", files("out"), {"folders": "{images}", "out": "{out}"}),
    "templates": Case("describe images", files("out"), {"folder": "{images}", "out": "{out}"}),
    "leakage": Case("compare images", files("leakage"), {"labels": "published"}),
    # These two store nothing before their end: one checks afresh by design, and the other takes seconds.
    "verify": Case("verify tables", memes, repeats_stage=True),
    "bws analyze": Case("splits and shuffles", files("studies"), {"study": "answered"}, repeats_stage=True),
}


@pytest.fixture(scope="module")
def site():
    site = ScriptedSite(templates=11, captions=3)
    with site.serve() as site.url:
        yield site


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, cluster, site, tiny_clip, tiny_vlm, tiny_writer):
    folder = tmp_path_factory.mktemp("resuming")
    workspace = jobs.Workspace(folder / "workspace")
    import_rows(workspace, cluster, folder / "source", ROWS)
    for name in site.templates:  # a file each, which gives the filter its units
        add_memes(
            workspace, table_of([{"meme_id": name, "boxes": [name], "template_url": f"{site.url}/images/{name}"}])
        )
    jobs.add_labels(workspace, jobs.LabelsSettings(file=write_csv(folder / "labels.csv", ROWS), name="humor"))
    write_splits(workspace, "published", {"m0-0": "train", "m1-0": "train", "m0-1": "test", "m1-1": "test"})
    jobs.train(workspace, jobs.TrainSettings(labels="humor", name="first", model="plain"), cluster)
    # Only a few memes get vectors, in two goes. That leaves some to embed, and two reservations to merge.
    jobs.embed(workspace, jobs.EmbedSettings(encoders=f"clip={tiny_clip}", set="published"), cluster)
    jobs.add_labels(workspace, jobs.LabelsSettings(file=write_csv(folder / "few.csv", ROWS[:16]), name="few"))
    jobs.train(workspace, jobs.TrainSettings(labels="few", name="seeing", model="clip", head="linear"), cluster)
    for study in ("pilot", "answered"):
        jobs.design_study(workspace, jobs.DesignSettings(study=study, set="humor"))
    jobs.simulate_study(workspace, jobs.SimulateSettings(study="answered"))
    (folder / "images").mkdir()
    for word in ("cats", "dogs"):
        macro(scene(3), f"i like {word}").save(folder / f"images/{word}.png")
    paths = {name: folder / name for name in ("workspace", "source", "images")}
    return paths | {"site": site.url, "clip": tiny_clip, "vlm": tiny_vlm, "writer": tiny_writer}


def run(step, settings, workspace, scheduler, on_progress):
    """Runs a step in small units, and returns the rows that each stage had left to do."""
    left = Counter()

    @contextmanager
    def progress_bar(name, rows):
        left[name] += rows
        yield lambda _: on_progress(name)

    with pytest.MonkeyPatch.context() as patch, jobs.Cluster(scheduler) as cluster:
        patch.setattr(stage, "progress_bar", progress_bar)
        patch.setenv("MEMETRICS_LEASE_SECONDS", "0.4")
        for name, size in SMALL_UNITS.items():
            patch.setattr(f"memetrics.jobs.{name}", size)
        values = {
            key: each.replace("{out}", workspace.url_of("out")) if isinstance(each, str) else each
            for key, each in settings.items()
        }
        assert STEPS[step](workspace, STEPS[step].settings(**values), cluster).complete
    return left


def run_until_killed(fatal_stage, *arguments):
    run(*arguments, lambda name: name == fatal_stage and os.kill(os.getpid(), signal.SIGKILL))


@pytest.mark.parametrize("step", [name for name, step in STEPS.items() if step.uses_cluster])
def test_a_killed_step_goes_on_where_it_was(step, inputs, site, cluster, tmp_path):
    case, scheduler = CASES[step], cluster.client.scheduler.address
    settings = {
        key: each.format(out="{out}", **inputs) if isinstance(each, str) else each
        for key, each in case.settings.items()
    }
    calm, cut = (jobs.Workspace(shutil.copytree(inputs["workspace"], tmp_path / name)) for name in ("calm", "cut"))
    whole = run(step, settings, calm, scheduler, lambda _: None)

    victim = Fork(target=run_until_killed, args=(case.stage, step, settings, cut, scheduler))
    victim.start()
    victim.join(300)
    assert victim.exitcode == -signal.SIGKILL
    site.log.clear()
    redone = run(step, settings, cut, scheduler, lambda _: None)

    assert case.outcome(calm)
    assert case.outcome(cut) == case.outcome(calm)
    if case.repeats_stage:
        assert redone[case.stage] == whole[case.stage] > 0
    else:
        assert redone[case.stage] < whole[case.stage]
    if case.earlier_stage:
        assert whole[case.earlier_stage] > 0
        assert redone[case.earlier_stage] == 0
    if step == "fetch":
        assert sum(path.startswith("/images") for _, path in site.log) < whole[case.stage]
