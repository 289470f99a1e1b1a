import json
import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from memetrics.jobs import CrossValidationSettings
from tests.support.cli import memetrics
from tests.support.data import import_rows, meme_rows
from tests.support.report import Page


def test_the_demo_leaves_real_memes_alone(workspace, cluster, tmp_path):
    import_rows(workspace, cluster, tmp_path, meme_rows())
    outcome = memetrics("demo", "-w", workspace.url)
    assert (outcome.status, "holds real memes" in outcome.stderr) == (2, True)


def check_demo(result, said):
    [models] = [step["summary"]["models"] for step in result["steps"] if step["step"] == "cv"]
    assert max(model["accuracy"] for model in models.values()) > 0.75
    assert any(name.endswith("-incongruity") for name in models) != ("falls back to the light" in said)
    assert "Synthetic data" in Page(result["report"]).text


def use_few_fits(monkeypatch):
    """Gives the demo a few linear fits in place of its many MLPs."""

    def few_fits(**settings):
        return CrossValidationSettings(**settings | {"head": "linear", "folds": 3, "learning_curve": False})

    monkeypatch.setattr("memetrics.jobs.demo.demo.CrossValidationSettings", few_fits)


def test_the_demo_finds_its_planted_rule_and_says_that_it_is_synthetic(cluster, tmp_path, monkeypatch, caplog):
    use_few_fits(monkeypatch)
    monkeypatch.setattr("memetrics.jobs.cli.Cluster", lambda *_: nullcontext(cluster))
    monkeypatch.chdir(tmp_path)
    outcome = memetrics("demo")
    assert outcome.status == 0, outcome.stderr
    assert outcome.json["steps"][0]["step"] == "scrape"
    check_demo(outcome.json, caplog.text)


@pytest.mark.soak
def test_the_whole_demo_as_a_user_starts_it(tmp_path):
    command = [Path(sys.executable).with_name("memetrics"), "demo", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    check_demo(json.loads(done.stdout), done.stderr)
    assert re.search(r"Dask dashboard: http://127\.0\.0\.1:\d+", done.stderr)
