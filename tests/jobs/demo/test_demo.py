import json
import re
import subprocess
import sys
from pathlib import Path

from tests.support.cli import memetrics
from tests.support.data import import_rows, meme_rows
from tests.support.report import Page


def test_the_demo_leaves_real_memes_alone(workspace, cluster, tmp_path):
    import_rows(workspace, cluster, tmp_path, meme_rows())
    assert memetrics("demo", "-w", workspace.url).status == 2


def test_the_demo_finds_its_planted_rule_and_says_that_it_is_synthetic(tmp_path):
    command = [Path(sys.executable).with_name("memetrics"), "demo", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    [models] = [step["summary"]["models"] for step in result["steps"] if step["step"] == "cv"]
    assert max(model["accuracy"] for model in models.values()) > 0.75
    assert any(name.endswith("-incongruity") for name in models) != ("falls back to the light" in done.stderr)
    assert re.search(r"Dask dashboard: http://127\.0\.0\.1:\d+", done.stderr)
    assert "Synthetic data" in Page(result["report"]).text
