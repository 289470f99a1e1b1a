"""A user's own estimator in cv, train and predict, beside scikit-learn's use of it."""

import io
import json
import shlex
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from memetrics import jobs
from tests.support.cli import memetrics
from tests.support.data import ROOT
from tests.support.planted import cross_validated, planted_memes, results_in, store_labels, store_planted
from tests.support.report import Page
from tests.support.store import vectors_of

MEMES = planted_memes()
X = vectors_of(MEMES.index)
Y = MEMES["label"].to_numpy()
OWN_CODE = """
import pickle

import numpy as np
from sklearn.base import BaseEstimator

from own_helper import COLUMN


class Sign(BaseEstimator):
    def fit(self, x, y):
        print("fitting")
        return self

    def predict(self, x):
        return (x[:, COLUMN] > 0).astype(int)


class Raising(Sign):
    def fit(self, x, y):
        raise RuntimeError("out of ideas")


class Logits(Sign):
    def predict_proba(self, x):
        return x[:, :2]


class Halved(Sign):
    def predict_proba(self, x):
        return np.full((len(x), 2), 0.25)


class Unsure(Sign):
    def predict(self, x):
        return np.full(len(x), 0.4)


class Late(Sign):
    def predict(self, x):
        import own_helper


class Pickling(Sign):
    def __getstate__(self):
        return {"inner": pickle.dumps([1, 2])}
"""


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return store_planted(tmp_path_factory.mktemp("own-heads"), MEMES)


@pytest.fixture
def workspace(planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own_code.py").write_text(OWN_CODE)
    (tmp_path / "own_helper.py").write_text("COLUMN = 0")
    yield jobs.Workspace(shutil.copytree(planted.url, tmp_path / "workspace"))
    forget_own_code()


def forget_own_code():
    for name in ("own_code", "own_helper", "my_network"):
        sys.modules.pop(name, None)


def run(line, status=0):
    outcome = memetrics(*shlex.split(line), "-w", "workspace")
    assert outcome.status == status, outcome.stdout
    return outcome.json


def by_scikit_learn(estimator, folds, method):
    """Fits on all but the test fold and the next, which only tunes."""
    outputs = np.zeros(len(Y))
    for fold in range(4):
        teaches = (folds != fold) & (folds != (fold + 1) % 4)
        found = getattr(clone(estimator).fit(X[teaches], Y[teaches]), method)(X[folds == fold])
        outputs[folds == fold] = found[:, 1] if found.ndim == 2 else found
    return outputs


def test_an_estimator_gets_the_baselines_folds_and_gives_its_own_probabilities(workspace):
    _, baseline = cross_validated(workspace, head="linear", name="baseline")
    # It writes into its input, which must not reach the features that the next fit gets.
    estimator = make_pipeline(StandardScaler(copy=False), LogisticRegression(C=0.1))
    result, ours = cross_validated(workspace, head=estimator, name="mine")
    assert ours["fold"].equals(baseline["fold"])
    expected = by_scikit_learn(estimator, ours["fold"].to_numpy(), "predict_proba")
    np.testing.assert_allclose(ours["probability"], expected, atol=1e-5)
    assert abs(result.models["signal"].shuffled - 0.5) < 0.12 < result.models["signal"].accuracy - 0.6

    assert "signal in mine minus signal in baseline" in str(
        jobs.compare_experiments(workspace, jobs.ExperimentsSettings(names=["baseline", "mine"]))
    )
    assert "with the Pipeline head" in Page(jobs.write_report(workspace).report).text


@pytest.mark.parametrize(
    "estimator", [LinearSVC(), KNeighborsClassifier(2)], ids=["without probabilities", "with ties"]
)
def test_the_answers_are_the_estimators_own(workspace, estimator):
    _, ours = cross_validated(workspace, head=estimator)
    expected = by_scikit_learn(estimator, ours["fold"].to_numpy(), "predict")
    np.testing.assert_array_equal(ours["probability"] >= 0.5, expected)


def test_a_regressor_ranks_as_it_would_alone(workspace):
    result, ours = cross_validated(workspace, head="sklearn.linear_model:Ridge")
    folds = ours["fold"].to_numpy()
    outputs = by_scikit_learn(Ridge(), folds, "predict")
    expected = np.mean([roc_auc_score(Y[folds == fold], outputs[folds == fold]) for fold in range(4)])
    assert result.models["signal"].auroc == pytest.approx(expected)
    assert result.models["signal"].metrics["auroc"].shuffled < 0.65


def test_a_class_that_a_fit_never_saw_gets_no_probability(workspace, tmp_path):
    store_labels(
        workspace, tmp_path, MEMES.assign(label=np.where(MEMES["template"] == "t00", "a", np.array(["b", "c"])[Y]))
    )
    _, ours = cross_validated(workspace, head=LogisticRegression())
    assert (ours["probability_0"][MEMES["template"] == "t00"] == 0).all()
    assert ((ours["probability_2"] > ours["probability_1"]) == Y).mean() > 0.75


def test_seeds_repeat_and_differ(workspace):
    forest = RandomForestClassifier(3)
    result, ours = cross_validated(workspace, head=forest, seeds=2)
    for seed in (0, 1):
        own = ours[ours["seed"] == seed]
        expected = by_scikit_learn(clone(forest).set_params(random_state=seed), own["fold"].to_numpy(), "predict_proba")
        np.testing.assert_allclose(own["probability"], expected, atol=1e-5)
    assert (result.models["signal"].fits, cross_validated(workspace, head=forest)[0].models["signal"].fits) == (8, 4)


def test_workers_get_the_users_code_as_it_is_now(workspace, on_workers, tmp_path):
    def fitted_and_accuracy():
        forget_own_code()
        settings = jobs.CrossValidationSettings(
            labels="y", models="signal", head="own_code:Sign", folds=4, learning_curve=False
        )
        result = jobs.cross_validate(workspace, settings, on_workers)
        return result.fitted, result.models["signal"].accuracy

    first, again = fitted_and_accuracy(), fitted_and_accuracy()
    (tmp_path / "own_helper.py").write_text("COLUMN = 1")
    assert (first[0], again[0]) == (8, 0)
    assert first[1] == pytest.approx(np.mean((X[:, 0] > 0) == Y))
    assert fitted_and_accuracy() == pytest.approx((8, np.mean((X[:, 1] > 0) == Y)))


def test_another_process_reuses_the_fits_and_prints_only_json(workspace):
    line = "cv --labels y --model signal --head own_code.py:Sign --folds 4 --no-learning-curve"
    assert run(line)["fitted"] == 8
    command = [sys.executable, "-B", "-m", "memetrics.jobs", *line.split(), "-w", "workspace", "--json"]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["fitted"] == 0


def predicted(options=""):
    run(f"predict mine --out out.csv {options}")
    return pd.read_csv("out.csv")["probability"].to_numpy()


def members_of(workspace):
    [key] = (key for key in workspace.keys("models/mine") if key.endswith(".skops"))
    with zipfile.ZipFile(io.BytesIO(workspace.read(key))) as archive:
        return archive.namelist()


def test_a_saved_estimator_answers_as_scikit_learn_does(workspace, tmp_path):
    store_labels(workspace, tmp_path, MEMES.assign(split=["train"] * 150 + ["dev"] * 50))
    assert (
        run("train --labels y --model signal --name mine --head sklearn.linear_model:LogisticRegression")["trust"] == ""
    )
    expected = LogisticRegression().fit(X[:150], Y[:150]).predict_proba(X)[:, 1]
    np.testing.assert_allclose(predicted(), expected, atol=1e-5)
    assert {name.rpartition(".")[2] for name in members_of(workspace)} == {"npy", "json"}
    assert run("verify")["problems"] == []


def test_a_model_runs_no_code_until_the_user_says_so(workspace, tmp_path):
    trust = run("train --labels y --model signal --name mine --head own_code:Sign")["trust"]
    forget_own_code()
    assert trust == "--trust own_code.Sign"
    for line in (
        "predict mine --out out.csv",
        "evaluate mine --labels y",
        "predict mine --out out.csv --trust own_code",
    ):
        assert trust in run(line, status=2)["error"]
    assert "own_code" not in sys.modules
    np.testing.assert_array_equal(predicted("--trust own_code:Sign") > 0.5, X[:, 0] > 0)


def test_status_gives_the_command_of_a_stale_search_and_imports_nothing(workspace, tmp_path):
    run("cv --labels y --model signal --head own_code:Sign --folds 4 --no-learning-curve --name own")
    run("cv --labels y --model signal --head sklearn.svm:SVC --try C=1,2 --try kernel=rbf --folds 4 --name svm")
    forget_own_code()
    store_labels(workspace, tmp_path, MEMES.assign(label=1 - Y))
    commands = [each["command"] for each in run("status")["stale"]]
    assert "own_code" not in sys.modules
    renewed = [run(command.removeprefix("memetrics ")) for command in commands]
    assert (renewed[0]["head"], renewed[1]["models"]["signal"]["chosen"]["kernel"]) == ("own_code:Sign", "rbf")
    assert run("status")["stale"] == []


def test_a_pytorch_module_is_searched_and_saved_without_a_pickle(workspace, tmp_path):
    shutil.copy(ROOT / "examples/my_network.py", tmp_path)
    options = "--try module__width=4,8 --try max_epochs=8 --try lr=0.05"
    summary = run(f"train --labels y --model signal --name mine --head my_network:gated {options}")
    assert summary["chosen"]["module__width"] in (4, 8)
    assert not any(name.endswith(".bin") for name in members_of(workspace))
    assert np.mean((predicted(summary["trust"]) > 0.5) == Y) > 0.8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("cv --head nowhere:Head", "No module named 'nowhere'"),
        ("cv --head sklearn.svm:SVX", "no attribute 'SVX'"),
        ("cv --head liner", "Did you mean 'linear'?"),
        ("cv --head sklearn.pipeline:Pipeline", "needs no arguments"),
        ("cv --head sklearn.cluster:KMeans", "no classifier or regressor"),
        ("cv --head own_code:Raising", "RuntimeError in fit, line 21: out of ideas"),
        ("train --name mine --head own_code:Raising", "out of ideas"),
        ("cv --head own_code:Halved", "must add up to 1"),
        ("cv --head own_code:Unsure", "one of the classes that `fit` got"),
        ("cv --head own_code:Late", "predict imports own_helper as it runs"),
        ("cv --head own_code:Sign --try depth=1", "no settings to try"),
        ("cv --head linear --tune-by auroc", "among the values of --try"),
        ("cv --head own_code:Logits", "must give each meme a probability"),
        ("train --name mine --head own_code:Pickling", "pickles itself"),
        ("cv --head sklearn.svm:SVC --try c=1", "no setting 'c'. Did you mean 'C'?"),
        ("cv --head sklearn.svm:SVC --try C=1,-1", "The 'C' parameter of SVC must be"),
        ("cv --head mlp --try drop_out=0.1", "Did you mean 'dropout'?"),
        ("cv --try depth=2", "no setting 'depth'"),
        ("cv --head mlp --try dropout=0.5,1", "cannot have dropout=1"),
        ("cv --head mlp --try width", "not of the form NAME=A,B"),
        ("cv --head mlp --try width=2 --try width=4", "given twice"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(workspace, options, cause):
    before = results_in(workspace)
    assert cause in run(f"{options} --labels y --model signal", status=2)["error"]
    assert results_in(workspace) == before
