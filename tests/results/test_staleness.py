"""Whatever is not marked stale equals a rerun, and what is stale says so wherever it shows."""

import logging
import random
import shutil
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient

from memetrics import jobs
from memetrics.corpus.changes import add_memes
from memetrics.corpus.schema import GENERATED, table_of
from memetrics.corpus.template_links import add_links
from memetrics.features import open_features
from memetrics.pages.explorer.app import make_app
from memetrics.pages.explorer.site import Site
from memetrics.results.studies.store import Study
from tests.support.data import import_rows, meme_rows, write_csv
from tests.support.splits import write_splits
from tests.support.stand_in import stand_in_clip
from tests.support.stored_results import store_leaks

TEMPLATES = 6
ROWS = [*meme_rows(TEMPLATES, each=8), *({"meme_id": f"bare-{n}", "image": f"t{n}.png", "votes": n} for n in range(2))]
LABELLED = [row["meme_id"] for row in ROWS if row["votes"] < 6]
WITH_CONTEXT = "clip-context+echo"
QUICK = {"labels": "humor", "head": "linear"}
CV = QUICK | {"folds": 3, "learning_curve": False}
EXPERIMENTS = {
    "plain": {"models": "plain"},
    "in-set": {"models": "plain", "set": "chosen"},
    "embedded": {"models": "clip", "drop_missing": True},
    "context": {"models": WITH_CONTEXT, "drop_missing": True},
}
MODELS = {"plain": {"model": "plain", "set": "chosen"}, "context": {"model": WITH_CONTEXT}}


class Project:
    """A workspace, the commands that make its results, and one way to change each input."""

    def __init__(self, folder, seed=0):
        self.folder = folder
        self.workspace = jobs.Workspace(folder / "workspace")
        self.random = random.Random(seed)

    def start(self):
        self.add(ROWS)
        self.label({meme_id: self.random.randrange(2) for meme_id in LABELLED})
        self.choose("votes <> 1")
        jobs.design_study(self.workspace, jobs.DesignSettings(study="pilot", set="chosen"))
        jobs.simulate_study(self.workspace, jobs.SimulateSettings(study="pilot"))

    def add(self, rows, **settings):
        import_rows(self.workspace, None, self.folder / "source", rows, **settings)

    def label(self, classes):
        file = write_csv(self.folder / "labels.csv", [{"meme_id": each, "label": classes[each]} for each in classes])
        jobs.add_labels(self.workspace, jobs.LabelsSettings(file=file, name="humor"))

    def choose(self, where):
        jobs.make_set(self.workspace, jobs.SetSettings(name="chosen", where=where))

    def embed(self):
        with stand_in_clip():
            jobs.embed(self.workspace, jobs.EmbedSettings(encoders="clip"))

    def run_all(self):
        """Makes every result again, and returns its figures by kind and name."""
        workspace = self.workspace
        self.embed()
        figures = {}
        for name in MODELS:  # before they are trained again
            if name in jobs.status(workspace).models:
                figures["predictions", name] = self.predict(name)
        for name, settings in EXPERIMENTS.items():
            result = jobs.cross_validate(workspace, jobs.CrossValidationSettings(name=name, **CV | settings))
            figures["experiment", name] = (result.models, workspace.read(f"experiments/{name}/predictions.parquet"))
        for name, settings in MODELS.items():
            with stand_in_clip():
                jobs.train(workspace, jobs.TrainSettings(name=name, **QUICK | settings))
            figures["model", name] = jobs.Workspace(workspace.url).read_json(f"models/{name}/model.json", dict)[
                "weights"
            ]
            figures.setdefault(("predictions", name), self.predict(name))
        figures["filter", "filtered"] = jobs.filter_memes(workspace, jobs.FilterSettings(min_captions=0))
        settings = jobs.AnalyzeSettings(study="pilot", splits=2, shuffles=99, wait=False)
        analysis = jobs.analyze_judgments(workspace, settings)
        figures["analysis", "pilot"] = (
            analysis.judgments,
            workspace.read_json("studies/pilot/analysis/result.json", dict)["sizes"],
        )
        return figures

    def predict(self, model):
        with stand_in_clip():
            jobs.predict(self.workspace, jobs.PredictSettings(model=model, out=self.folder / "scores.csv"))
        lines = (self.folder / "scores.csv").read_text().splitlines()[1:]
        return dict(line.split(",") for line in lines)

    def stale(self):
        return {(each.kind, each.name): each.why for each in jobs.status(self.workspace).stale}

    def some(self, *, labelled=True):
        """A captioned meme that is in the set."""
        return f"m{self.random.randrange(TEMPLATES)}-{self.random.choice([2, 3, 4] if labelled else [6, 7])}"

    def classes(self):
        return open_features(self.workspace.url).select(labels="humor").memes()["label"].astype(int).to_dict()


def flip_every_label(project):
    project.label({meme_id: 1 - label for meme_id, label in project.classes().items()})


def flip_one_label(project):
    classes = project.classes()
    classes[project.some()] ^= 1
    project.label(classes)


def fill_in_captions(project):
    project.add([row | {"upper": "filled in"} for row in ROWS if "upper" not in row])


def correct_a_caption(project):
    project.add([{"meme_id": project.some(), "caption": "quite another wording, and much longer"}], replace=True)


def correct_an_unlabelled_caption(project):
    project.add([{"meme_id": project.some(labelled=False), "caption": "why me"}], replace=True)


def replace_an_image(project):
    project.add([{"meme_id": project.some(), "image": "other.png"}], replace=True)


def add_memes_to_a_template(project):
    project.add(meme_rows(templates=1, each=3, start=20))


def add_a_template(project):
    project.add([row | {"meme_id": f"new-{row['meme_id']}", "image": "new.png"} for row in meme_rows(1, 3, start=30)])


def replace_the_set(project):
    project.choose("votes <> 2")


def link_templates(project):
    first, second = project.random.sample(
        sorted(set(open_features(project.workspace.url).select().memes()["group"])), 2
    )
    add_links(project.workspace, [(first, second)])


def remove_a_meme(project):
    jobs.remove(project.workspace, jobs.RemoveSettings(ids=project.some()))


def add_answers(project):
    study = Study(project.workspace, "pilot")
    study.add_records([replace(each, judgment_id=f"again-{each.judgment_id}") for each in study.records()[:5]])


CHANGES = [
    flip_every_label,
    flip_one_label,
    fill_in_captions,
    correct_a_caption,
    correct_an_unlabelled_caption,
    replace_an_image,
    add_memes_to_a_template,
    add_a_template,
    replace_the_set,
    link_templates,
    remove_a_meme,
    add_answers,
]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("staleness"))
    project.start()
    project.figures = project.run_all()
    assert project.stale() == {}
    return project


@pytest.fixture
def project(made, tmp_path):
    return Project(shutil.copytree(made.folder, tmp_path / "project"))


def differs(key, stored, rerun):
    if key[0] == "predictions":  # a rerun also answers for new memes, and not for removed ones
        return any(rerun[meme_id] != stored[meme_id] for meme_id in stored.keys() & rerun.keys())
    return stored != rerun


def check_changes(made, project, changes):
    for change in changes:
        change(project)
    marked = project.stale()
    rerun = project.run_all()
    changed = {key for key in rerun if differs(key, made.figures[key], rerun[key])}
    assert changed, "the change has no effect, so this proves nothing"
    assert changed <= marked.keys()
    assert project.stale() == {}


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change.__name__)
def test_whatever_is_not_marked_stale_equals_a_rerun(made, project, change):
    project.random.seed(change.__name__)
    check_changes(made, project, [change])


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(20))
def test_so_it_is_after_any_changes_and_a_compaction(made, project, seed):
    project.random.seed(seed)
    changes = project.random.sample([each for each in CHANGES if each is not remove_a_meme], 2)
    check_changes(made, project, [*changes, remove_a_meme, lambda _: jobs.compact(project.workspace)])


def test_what_changes_no_input_marks_nothing(project):
    project.label(project.classes())
    project.choose("NOT votes = 1")
    meme = project.some()
    jobs.remove(project.workspace, jobs.RemoveSettings(ids=meme))
    jobs.remove(project.workspace, jobs.RemoveSettings(undo=True))
    add_memes(project.workspace, table_of([{"meme_id": "made-up", "boxes": ["made up"], GENERATED: "a model"}]))
    jobs.compact(project.workspace)
    assert project.stale() == {}
    project.add([{**ROWS[0], "votes": 99}])
    assert list(project.stale()) == [("filter", "filtered")]  # which goes by votes


def test_only_what_rests_on_a_change_is_marked_and_the_mark_names_it(project):
    replace_the_set(project)
    assert project.stale() == dict.fromkeys([("experiment", "in-set"), ("model", "plain")], "on a set since REPLACED")
    project.choose("votes <> 1")
    add_memes_to_a_template(project)
    with_context = [(kind, "context") for kind in ("experiment", "model", "predictions")]
    assert project.stale() == {
        ("filter", "filtered"): "on a corpus since CHANGED",
        **dict.fromkeys(with_context, "on context captions since CHANGED"),
    }


def test_a_meme_that_returns_is_told_from_one_that_goes(project):
    jobs.remove(project.workspace, jobs.RemoveSettings(ids=["m0-2", "m1-2"]))
    jobs.cross_validate(project.workspace, jobs.CrossValidationSettings(name="later", models="plain", **CV))
    jobs.remove(project.workspace, jobs.RemoveSettings(undo=True, ids="m0-2"))
    marks = [project.stale()["experiment", name] for name in ("plain", "later")]
    assert marks == ["on memes since REMOVED", "on memes since RESTORED"]


def test_figures_without_leaks_go_when_the_leakage_is_stale(project):
    workspace = project.workspace
    classes = project.classes()
    splits = {meme_id: "test" if meme_id.startswith(("m0", "m1")) else "train" for meme_id in classes}
    write_splits(workspace, "split", splits, classes)
    store_leaks(workspace, "split", [{"meme_id": "m0-2", "training_id": "m2-1", "split": "test", "kind": "copy"}])
    settings = jobs.CrossValidationSettings(name="split", labels="split", set="chosen", models="plain", head="linear")
    assert jobs.cross_validate(workspace, settings).leaked == 1
    project.add([{"meme_id": "m2-1", "image": "other.png"}], replace=True)  # which the set lacks
    assert (("leakage", "split") in project.stale(), ("experiment", "split") in project.stale()) == (True, False)
    [row] = jobs.compare_experiments(workspace, jobs.ExperimentsSettings(names="split")).results
    assert row.without_leaks is None


def explorer_pages(project, *paths):
    with TestClient(make_app(Site(project.workspace)), base_url="http://127.0.0.1") as client:
        return [client.get(path).text for path in paths]


def test_a_stale_experiment_or_model_is_marked_wherever_it_shows(project, caplog):
    flip_every_label(project)
    workspace = project.workspace
    why = "on labels since REPLACED"
    assert f"STALE: the model 'plain', made {why}" in str(jobs.status(workspace))
    assert all(why in row.verdict for row in jobs.compare_experiments(workspace).results)
    assert why in str(jobs.predict(workspace, jobs.PredictSettings(model="plain", captions=["why me"])))
    assert why in str(jobs.evaluate(workspace, jobs.EvaluateSettings(model="plain", labels="humor")))
    with caplog.at_level(logging.WARNING):
        jobs.make_set(workspace, jobs.SetSettings(name="liked", where="predictions.plain.probability > 0"))
    assert why in caplog.text

    for name in list(EXPERIMENTS)[1:]:  # each takes a second to draw
        jobs.remove(workspace, jobs.RemoveSettings(experiment=name))
    jobs.write_report(workspace, jobs.ReportSettings(export=project.folder / "export"))
    exported = {path.name for path in project.folder.glob("export/*/*plain*")}
    assert {"STALE-plain-accuracy.pdf", "STALE-plain-accuracy.tex"} <= exported
    assert all(name.startswith("STALE-") for name in exported)
    report = workspace.read("report.html").decode()
    assert report.index(why) < report.index("no better than chance")
    paths = ["/models", "/matrix?of=plain//plain", "/matrix?of=plain/humor", "/meme?id=m0-0"]
    paths += ["/?sort=plain//plain:probability", "/?sort=predictions.plain.probability"]
    assert [why in page for page in explorer_pages(project, *paths)] == [True] * len(paths)


def test_stale_predictions_are_refused_with_the_command_that_renews_them(project, tmp_path):
    add_memes_to_a_template(project)
    workspace = project.workspace
    liked = jobs.SetSettings(name="liked", where="predictions.context.probability > 0")
    command = "memetrics predict context --out scores.csv"
    with pytest.raises(jobs.InputError, match=command):
        jobs.make_set(workspace, liked)
    with pytest.raises(jobs.InputError, match=command):
        open_features(workspace.url).select(labels="humor").publish(tmp_path / "published", folds=3)
    gallery, by_score, models = explorer_pages(project, "/", "/?sort=predictions.context.probability", "/models")
    assert ("predictions.context" in gallery, "predictions.plain" in gallery) == (False, True)
    assert (command in by_score, command in models) == (True, True)

    project.predict("context")
    assert jobs.make_set(workspace, liked).memes == len(ROWS) - 2 + 3
