"""Each object of a full workspace, deleted or truncated. What follows is right, or an error whose advice works."""

import random
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from memetrics import jobs
from memetrics.corpus.template_links import add_links
from memetrics.features import MemetricsError, open_features
from memetrics.jobs.steps import STEPS
from tests.support.data import meme_rows, write_csv, write_source
from tests.support.site import ScriptedSite
from tests.support.stand_in import stand_in_clip

FIRST, SECOND, LATER = (meme_rows(templates=4, each=3, start=start) for start in (0, 3, 6))
# What `make test` harms: the last object that each of these matches. The soak run harms every object, both ways.
SOME = {
    r"^memes/\d": "delete",
    r"row/reserved/": "delete",
    r"template_row/reserved/": "truncate",
    r"group\.json": "delete",
    r"^labels/": "delete",
    r"safetensors": "delete",
    r"^imports/": "truncate",
}


class Project:
    """A user's scripts: steps that build the workspace, and readings that must come out right."""

    def __init__(self, folder, cluster, site):
        self.folder, self.cluster = folder, cluster
        sources = [write_source(folder / f"source{n}", rows) for n, rows in enumerate([FIRST, SECOND, LATER])]
        labels = [{"meme_id": row["meme_id"], "label": row["votes"] % 2} for row in FIRST + SECOND]
        fixed = write_csv(folder / "fixed.csv", [{"meme_id": "m0-0", "caption": "mended"}])
        embed = ("embed", {"encoders": "clip"})
        self.imports = [("import", {"source": source}) for source in sources]
        self.steps = [
            ("scrape", {"site": "imgflip", "base_url": site, "rate": 500}),
            self.imports[0],
            embed,
            ("import", {"source": fixed, "replace": True}),
            ("remove", {"ids": ["m1-1"]}),
            self.imports[1],
            embed,
            ("filter", {"min_captions": 0}),
            ("set", {"name": "popular", "where": "meme_id LIKE 'm_-2'"}),
            ("labels", {"file": write_csv(folder / "labels.csv", labels), "name": "humor"}),
            ("cv", {"labels": "humor", "models": "clip", "head": "linear", "folds": 3, "learning_curve": False}),
            ("train", {"labels": "humor", "name": "judge", "model": "clip", "head": "linear"}),
            ("predict", {"model": "judge", "set": "humor", "out": folder / "scores.csv"}),
            ("bws design", {"study": "pilot", "set": "humor"}),
            ("bws simulate", {"study": "pilot"}),
        ]
        self.more = [self.imports[2], embed]

    def run(self, workspace, steps, **more):
        with stand_in_clip():
            for name, settings in steps:
                STEPS[name](workspace, STEPS[name].settings(**settings | more), self.cluster)

    def readings(self, workspace):
        def features():
            return open_features(workspace)

        def vector(meme_id):
            return lambda: features().matrix("clip", [meme_id]).tolist()

        def scores():
            self.run(workspace, [step for step in self.steps if step[0] == "predict"])
            return (self.folder / "scores.csv").read_text()

        ids = ["m0-0", "m1-1", "m2-2", "m3-5", "m0-6", "m3-8"]
        return {meme_id: vector(meme_id) for meme_id in ids} | {
            "all vectors": lambda: features().select("humor").to_numpy("clip").tolist(),
            "captions": lambda: features().select("humor").memes()["caption"].to_dict(),
            "old ids": lambda: sorted(set(features().ids()) - {row["meme_id"] for row in LATER}),
            "set": lambda: sorted(features().ids("popular")),
            "labels": lambda: features().select(labels="humor").memes()["label"].to_dict(),
            "picture": lambda: features().picture("m2-2").tobytes(),
            "scores": scores,
            "judgments": lambda: jobs.score_judgments(workspace, jobs.ScoreSettings(study="pilot")).judgments,
            "status": lambda: bool(jobs.status(workspace)),
        }

    def read(self, workspace):
        """Returns the readings that raise no error of ours."""
        values = {}
        for name, reading in self.readings(workspace).items():
            with suppress(MemetricsError):
                values[name] = reading()
        return values

    def follow_advice(self, workspace):
        problems = jobs.verify(workspace, jobs.VerifySettings(repair=True), self.cluster).problems
        advice = " ".join(problem.remedy for problem in problems)
        if "--accept-loss" in advice:
            assert jobs.verify(workspace, jobs.VerifySettings(accept_loss=True), self.cluster).ok
        if "--again" in advice:
            self.run(workspace, self.imports, again=True)
            self.run(workspace, [("fetch", {"again": True, "crawl": "new", "allow_private": True, "rate": 500})])
        self.run(workspace, self.steps + self.more)
        return problems


@pytest.fixture(scope="module")
def project(tmp_path_factory, cluster):
    with ScriptedSite(templates=1, captions=2).serve() as site:
        project = Project(folder := tmp_path_factory.mktemp("damage"), cluster, site)
        project.run(full := folder / "full", project.steps)
        add_links(jobs.Workspace(full), [("one", "other")])
        project.keys = sorted(str(path.relative_to(full)) for path in full.rglob("*") if path.is_file())
        project.run(calm := shutil.copytree(full, folder / "calm"), project.more)
        project.expected = project.read(calm)
        assert project.readings(calm).keys() - project.expected.keys() == {"m1-1"}
        yield project


def harm_and_go_on(project, key, harm, folder):
    workspace = shutil.copytree(project.folder / "full", folder)
    path = Path(workspace, key)
    if harm == "delete":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: random.Random(key).randrange(max(1, path.stat().st_size - 2))])

    before = project.read(workspace)
    assert before.items() <= project.expected.items()
    with suppress(MemetricsError):
        project.run(workspace, project.more)
    assert (after := project.read(workspace)).items() <= project.expected.items()

    problems = project.follow_advice(workspace)
    # A set that was made by hand leaves no trace of itself, and its reader's error names the command.
    assert problems or after.keys() | {"set"} == project.expected.keys()
    assert project.read(workspace) == project.expected
    assert jobs.verify(workspace, cluster=project.cluster).problems == []
    shutil.rmtree(workspace)
    return problems


@pytest.mark.parametrize(("pattern", "harm"), SOME.items())
def test_a_harmed_object_gives_right_values_or_advice_that_works(project, tmp_path, pattern, harm):
    key = [key for key in project.keys if re.search(pattern, key)][-1]
    problems = harm_and_go_on(project, key, harm, tmp_path / "workspace")
    assert [problem.key for problem in problems] == [key] * (not key.startswith("imports/"))


@pytest.mark.soak
@pytest.mark.parametrize("harm", ["delete", "truncate"])
def test_every_object_in_turn(project, tmp_path, harm, subtests):
    for number, key in enumerate(project.keys):
        with subtests.test(key):
            harm_and_go_on(project, key, harm, tmp_path / str(number))
