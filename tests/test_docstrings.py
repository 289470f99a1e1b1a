"""Every public function says what its parameters are, and has an example that runs."""

import doctest
import inspect
import shutil
from importlib import import_module

import numpy as np
import pytest

from memetrics import jobs
from memetrics.features import open_features
from tests.support.data import SMALL_VLM, SMALL_WRITER, import_rows, meme_rows, write_csv
from tests.support.scenes import scene
from tests.support.site import ScriptedSite
from tests.support.splits import write_splits

MODULES = ("memetrics.jobs", "memetrics.features", "memetrics.analysis.bws")
PUBLIC = {name: getattr(module, name) for module in map(import_module, MODULES) for name in module.__all__}
EXAMPLES = [
    test
    for name, value in PUBLIC.items()
    for test in doctest.DocTestFinder().find(value, name, globs={})
    if test.examples
]
WITH_LARGE_MODELS = {"suggest_captions": (SMALL_WRITER, "tiny_writer"), "ask": (SMALL_VLM, "tiny_vlm")}
JOB = '[[steps]]\nrun = "import"\nsource = "memes.csv"\n[[steps]]\nrun = "filter"'


@pytest.fixture(scope="module")
def project(tmp_path_factory, cluster):
    folder, rng = tmp_path_factory.mktemp("docstrings"), np.random.default_rng(0)
    workspace, rows = folder / "my-memes", [row | {"label": row["votes"] % 2} for row in meme_rows(6, 4)]
    import_rows(workspace, cluster, folder, rows)
    jobs.add_labels(workspace, jobs.LabelsSettings(file=folder / "memes.csv", name="humor"))
    write_splits(jobs.Workspace(workspace), "published", {"m0-0": "train", "m0-1": "test", "m0-2": "test"})
    jobs.filter_memes(workspace, jobs.FilterSettings(min_captions=0), cluster)
    jobs.embed(workspace, jobs.EmbedSettings(encoders="minilm"), cluster)
    jobs.train(workspace, jobs.TrainSettings(labels="humor", name="first", model="plain"), cluster)
    jobs.make_set(workspace, jobs.SetSettings(name="others", where="template <> 't0'"))
    jobs.train(workspace, jobs.TrainSettings(labels="humor", name="held-out", model="plain", set="others"), cluster)
    cv = jobs.CrossValidationSettings(labels="humor", models="plain", head="linear", folds=3, learning_curve=False)
    jobs.cross_validate(workspace, cv, cluster)
    jobs.design_study(workspace, jobs.DesignSettings(study="pilot"))
    tuples = [[rows[number]["meme_id"] for number in rng.permutation(12)[:4]] for _ in range(60)]
    answers = [
        {f"item{n}": x for n, x in enumerate(each, 1)} | {"best": max(each), "worst": min(each)} for each in tuples
    ]
    write_csv(folder / "judgments.csv", answers)
    (folder / "positions.csv").write_text("template,x,y,width,height\nt0,0,0,1,0.2\nt0,0,0.8,1,0.2")
    (folder / "job.toml").write_text(JOB)
    (folder / "status.toml").write_text('[[steps]]\nrun = "status"')
    (folder / "images").mkdir()
    for seed in (1, 2):
        scene(seed, (160, 120)).save(folder / f"images/{seed}.png")
    return folder


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if inspect.isfunction(value)])
def test_a_public_function_has_its_parameters_and_an_example(name):
    text = inspect.getdoc(PUBLIC[name])
    assert ">>> " in text
    assert [each for each in inspect.signature(PUBLIC[name]).parameters if f" {each}: " not in text] == []


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_gives_what_it_shows(example, project, cluster, monkeypatch, tmp_path, request):
    if example.name in WITH_LARGE_MODELS:
        project = shutil.copytree(project, tmp_path / "copy")  # since the others would count what it adds
        published, tiny = WITH_LARGE_MODELS[example.name]
        for line in example.examples:  # the published model has a test of its own
            line.source = line.source.replace(published, str(request.getfixturevalue(tiny)))
    monkeypatch.chdir(project)
    with ScriptedSite().serve() as mirror:
        example.globs = PUBLIC | {"cluster": cluster, "mirror": mirror, "features": open_features("my-memes")}
        report = []
        assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, out=report.append).failed, report
