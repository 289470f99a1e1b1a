import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from memetrics.analysis.learning.folds import Examples
from memetrics.analysis.learning.heads.fitting import Head
from memetrics.analysis.learning.results import Difference
from memetrics.corpus.memes import Corpus
from memetrics.corpus.template_links import add_links
from memetrics.features import MissingVectorsError, TemplateFolds, open_features
from memetrics.jobs import (
    CrossValidationSettings,
    EvaluateSettings,
    InputError,
    LabelsSettings,
    ReportSettings,
    SetSettings,
    TrainSettings,
    Workspace,
    add_labels,
    compare_experiments,
    cross_validate,
    evaluate,
    make_set,
    status,
    train,
    write_report,
)
from memetrics.results.experiments import read_experiments
from memetrics.storage.migration import for_reading
from memetrics.storage.workspace import json_bytes
from tests.support.cli import memetrics
from tests.support.data import import_rows, lose, meme_rows, write_csv
from tests.support.report import Page
from tests.support.store import fill, new_embedding, vectors_of

ROWS = meme_rows(templates=20, each=15)
ROWS[0]["lower"] = ""
IDS = [row["meme_id"] for row in ROWS]
SCORES = vectors_of(IDS)[:, 0].astype(float)
NO_SCORES = [None] * len(IDS)
LABELS = (SCORES > 0).astype(int)
OLD_ESTIMATE = {"value": 0.5, "interval": [0.2, 0.8], "chance": 0.5}


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("embedded"))
    import_rows(workspace, None, tmp_path_factory.mktemp("source"), ROWS)
    fill(workspace, new_embedding(workspace, "signal"), IDS)
    fill(workspace, new_embedding(workspace, "noise"), IDS[1:], lambda ids: vectors_of([f"x{each}" for each in ids]))
    return workspace


@pytest.fixture
def workspace(embedded, tmp_path):
    return Workspace(shutil.copytree(embedded.url, tmp_path / "workspace"))


@pytest.fixture
def label(workspace, tmp_path):
    def label(classes, scores=NO_SCORES):
        rows = [{"id": i, "label": c, "score": s} for i, c, s in zip(IDS, classes, scores, strict=True)]
        file = write_csv(tmp_path / "labels.csv", rows)
        add_labels(workspace, LabelsSettings(file=file, name="humor"))

    return label


@pytest.fixture
def run(workspace, label):
    label(LABELS)
    defaults = {"labels": "humor", "models": ["signal"], "head": "linear", "learning_curve": False}
    return lambda **settings: cross_validate(workspace, CrossValidationSettings(**defaults | settings))


def predictions(workspace, experiment):
    frame = pd.read_parquet(workspace.url_of(f"experiments/{experiment.name}/predictions.parquet"))
    return frame[~frame["shuffled"]]


@pytest.mark.parametrize("head", ["linear", "ranking"])
def test_workers_give_what_this_process_gives(workspace, label, cluster, head):
    def results(where):
        testing = CrossValidationSettings(labels="humor", models="signal", head=head, folds=3)
        experiment = cross_validate(workspace, testing, where)
        assert experiment.fitted == 15
        lose(workspace, "fits")
        train(workspace, TrainSettings(labels="humor", name="judge", model="signal", head=head, set="half"), where)
        evaluation = evaluate(workspace, EvaluateSettings(model="judge", labels="humor"), where)
        return [*predictions(workspace, experiment)["probability"], evaluation.auroc]

    label(LABELS, SCORES)
    make_set(workspace, SetSettings(name="half", sample=150))
    assert results(cluster) == pytest.approx(results(None), abs=1e-4)


def test_a_result_with_the_scores_of_an_earlier_release_opens_whole(workspace, run):
    result = run(folds=3)
    stored = result.as_dict()
    scores = stored["models"]["signal"]
    del stored["made_from"], scores["memes"], scores["ordered"], scores["metrics"]["accuracy"]
    stored["without_leaks"] = {"signal": {"memes": 9, "accuracy": 0.5, "metrics": {"accuracy": OLD_ESTIMATE}}}
    workspace.write(f"experiments/{result.name}/result.json", json_bytes(stored))
    workspace.write("memetrics.json", b'{"format_version": 2}')
    [opened] = read_experiments(for_reading(workspace))
    assert opened.models == result.models
    assert opened.without_leaks["signal"].interval == (0.2, 0.8)


def test_labels_like_the_papers_get_its_head(run):
    assert run(head="auto", folds=3, seeds=1, epochs=1).head == "mlp"


def test_signal_is_told_from_noise_and_every_prediction_is_kept(workspace, run):
    result = run(models=["noise", "signal"], require_both=True)
    signal, noise = result.models["signal"], result.models["noise"]
    assert (signal.accuracy > 0.9, signal.better_than_chance, noise.better_than_chance) == (True, True, False)
    assert signal.shuffled == pytest.approx(0.5, abs=0.1)
    assert result.left_out == {"without both captions": 1}
    assert "no better than chance" in str(result)
    assert "signal is better" in str(result)

    kept = predictions(workspace, result).query("recipe == 'signal'")
    assert dict(zip(kept["meme_id"], kept["label"], strict=True)) == dict(zip(IDS[1:], LABELS[1:], strict=True))
    assert kept.groupby(kept["meme_id"].str.split("-").str[0])["fold"].nunique().max() == 1
    scores = [np.mean(fold["probability"].round() == fold["label"]) for _, fold in kept.groupby("fold")]
    assert (len(scores), np.mean(scores)) == (10, pytest.approx(signal.accuracy))


def test_finished_fits_are_reused_only_for_the_same_inputs(run, label):
    quick = {"head": "mlp", "folds": 3, "epochs": 2}
    first = run(**quick, seeds=1)
    assert (first.fitted, first.models["signal"].fits) == (6, 3)
    again = run(**quick, seeds=1)
    assert (again.fitted, again.models) == (0, first.models)
    assert run(**quick, seeds=2).fitted == 3
    assert run(**quick | {"epochs": 1}, seeds=1).fitted == 6
    label(1 - LABELS)
    assert run(**quick, seeds=1).fitted == 6


@pytest.mark.parametrize("head", ["mlp", "linear", "regression", "ranking", "top"])
def test_a_test_folds_labels_and_scores_do_not_reach_its_predictions(workspace, run, label, head):
    # A block is the same under every head, and a ridge on the many columns of `words` is slow.
    recipe = "signal+signal-context+plain" + ("+words" if head in ("mlp", "linear") else "+phrases+echo")
    settings = {"models": [recipe], "head": head, "folds": 3, "seeds": 1, "epochs": 2}
    label(LABELS, SCORES)
    before = predictions(workspace, run(**settings))
    tested = np.isin(IDS, before.query("fold == 0")["meme_id"])
    label(np.where(tested, 1 - LABELS, LABELS), np.where(tested, -SCORES, SCORES))
    after = predictions(workspace, run(**settings))
    own = before["fold"] == 0
    assert (after["label"] != before["label"])[own].all()
    np.testing.assert_array_equal(after["probability"][own], before["probability"][own])
    assert (after["probability"] != before["probability"])[~own].any()


def test_scores_between_the_thresholds_teach_and_experiments_compare_on_the_same_folds(workspace, run, label):
    has_class = abs(SCORES) > 1
    label(np.where(has_class, LABELS, None), SCORES)
    ranked, guessed = run(head="ranking", learning_curve=True), run(models=["plain"])
    assert (ranked.memes, ranked.unclassified, guessed.unclassified) == (has_class.sum(), (~has_class).sum(), 0)
    assert [point.memes for point in ranked.curve.points] == [34, 68, 135, 270]
    ours, theirs = (predictions(workspace, each).set_index("meme_id") for each in (ranked, guessed))
    assert ours["fold"].to_dict() == theirs["fold"].to_dict()

    assert [each.recipe for each in compare_experiments(workspace).results] == ["plain", "signal"]
    [pair] = memetrics("experiments", guessed.name, ranked.name, "-w", workspace.url).json["differences"]
    right = [np.mean(each["probability"].round() == each["label"]) for each in (ours, theirs)]
    assert (pair["difference"], pair["interval"][0] > 0) == (pytest.approx(right[0] - right[1]), True)


def test_an_experiment_on_labels_that_were_replaced_says_so_wherever_it_shows(workspace, run, label):
    name = run(folds=3).name
    label(LABELS)
    assert status(workspace).stale == []
    label(1 - LABELS)
    assert f"{name!r}, made on labels since REPLACED" in str(status(workspace))
    assert "REPLACED" in str(compare_experiments(workspace))
    assert "on labels since REPLACED" in Path(write_report(workspace).report).read_text(encoding="utf-8")


def test_an_experiment_is_stale_once_its_templates_are_grouped_otherwise(workspace, run):
    name, templates = run(folds=3).name, Corpus(workspace).read(["template_id"])["template_id"].unique().to_pylist()
    add_links(workspace, [(templates[0], "f" * 64)])  # which leaves its group as it is
    assert status(workspace).stale == []
    assert "never saw its template" in Page(write_report(workspace).report).text
    add_links(workspace, [(templates[0], templates[1])])
    assert f"{name!r}, made on memes since REGROUPED" in str(status(workspace))
    assert "REGROUPED" in str(compare_experiments(workspace))
    assert "on memes since REGROUPED" in Page(write_report(workspace).report).text


def test_a_comparison_says_when_it_covers_only_some_memes(workspace, run):
    names = [run(folds=3).name, run(folds=3, require_both=True).name]
    words = "covers ONLY the 299 memes that they share, of 299 and 300"
    assert words in memetrics("experiments", *names, "-w", workspace.url, as_json=False).stdout
    assert words in Page(write_report(workspace).report).text


def test_the_splitter_gives_the_folds_that_cv_uses(workspace, run):
    folds = predictions(workspace, run()).sort_values("meme_id")["fold"].to_numpy()
    groups = open_features(workspace.url).dataset("signal", "humor")[2]
    assert [set(folds[test]) for _, test in TemplateFolds().split(groups=groups)] == [{fold} for fold in range(10)]


def test_the_report_exports_every_figure_and_table_with_its_values(workspace, run, label, tmp_path):
    label(LABELS, SCORES)
    result = run(models=["plain", "signal"], learning_curve=True, folds=4)
    page = Path(write_report(workspace, ReportSettings(export=tmp_path / "paper")).report).read_text()
    for heading in ("Only signal gets these right", "by score", "ignore the caption", "Calibration", "more labels"):
        assert heading in page
    figures, tables = (sorted((tmp_path / "paper" / kind).iterdir()) for kind in ("figures", "tables"))
    assert [file.suffix for file in figures] == [".csv", ".pdf", ".svg"] * page.count('class="plot"')
    assert [file.suffix for file in tables] == [".csv", ".tex"] * page.count("<table")
    assert figures[1].read_bytes().startswith(b"%PDF")
    fits = pd.read_csv(tmp_path / f"paper/figures/{result.name}-accuracy.csv").query("recipe == 'signal'")
    signal = result.models["signal"]
    assert fits["accuracy"].mean() == pytest.approx(signal.accuracy)
    latex = (tmp_path / f"paper/tables/{result.name}-accuracy.tex").read_text()
    assert r"Recipe & Accuracy \% (95\% interval) &" in latex
    assert "signal & {:.1f} ({:.1f} to {:.1f}) &".format(*100 * np.array([signal.accuracy, *signal.interval])) in latex
    assert "s.e." not in latex


def test_a_constant_model_is_called_that_and_not_told_to_get_more_labels(workspace, run, label):
    label((np.random.default_rng(0).random(len(IDS)) < 0.1).astype(int))
    result = run(learning_curve=True, folds=3)
    assert (predictions(workspace, result)["probability"] < 0.5).all()
    # With half the memes it did worse than a constant, so its curve rises.
    rising = replace(result, curve=replace(result.curve, last_doubling=Difference("all", "half", 0.1, (0.05, 0.15))))
    stored = rising.as_dict()
    del stored["made_from"], stored["models"]["signal"]["is_constant"]  # as format 1 has it
    workspace.write(f"experiments/{result.name}/result.json", json_bytes(stored))
    workspace.write("memetrics.json", b'{"format_version": 1}')
    for text in (str(rising), Page(write_report(workspace).report).text):
        assert ("every meme the same answer" in text, "would probably help" in text) == (True, False)


def test_missing_vectors_stop_the_job_unless_dropping_them_is_asked_for(run):
    with pytest.raises(MissingVectorsError, match=r"'m0-0'.*--drop-missing"):
        run(models=["noise"])
    assert run(models=["noise"], drop_missing=True, folds=3).left_out == {"without a vector": 1}


def test_labels_of_one_class_are_refused(run, label):
    label(np.ones(len(IDS), int))
    with pytest.raises(InputError, match="two classes"):
        run()


@pytest.mark.usefixtures("run")
def test_a_dataset_lines_up_features_labels_and_templates(workspace):
    x, y, groups = open_features(workspace.url).dataset("signal", labels="humor")
    np.testing.assert_array_equal(x, vectors_of(sorted(IDS)))
    np.testing.assert_array_equal(y, x[:, 0] > 0)
    assert (
        len(set(zip(groups, (meme_id.split("-")[0] for meme_id in sorted(IDS)), strict=True))) == len(set(groups)) == 20
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_tie_in_accuracy_does_not_choose_a_constant_model(seed):
    """No answer beats the larger class on these validation memes, though the feature tells the classes apart."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(600) < 0.35).astype(np.int64)
    x = (labels + rng.normal(0, 0.7, 600)).astype(np.float32)[:, None]
    is_validation = np.arange(600) < 20
    labels[:20] = np.arange(20) < 5
    x[:20, 0] = np.where(labels[:20], 0.3, -1)
    fit = Head("linear").fit(Examples(x, labels, labels.astype(float), np.arange(600)), is_validation, [1])
    assert fit.validation_accuracy == 0.75
    assert 0.2 < np.mean(fit.network.logits(x[20:]) >= 0) < 0.4


def test_only_the_humor_papers_protocol_gives_its_standard_error(run):
    papers = run(head="mlp", folds=3, seeds=2, epochs=1)
    assert f"the humor paper's standard error, over 6 fits: {100 * papers.models['signal'].stderr:.1f}" in str(papers)
    other = str(run(folds=3, models=["signal", "plain"]))
    assert ("standard error" in other, "±" in other + str(papers)) == (False, False)
    assert "The best by accuracy on these same folds is signal." in other
