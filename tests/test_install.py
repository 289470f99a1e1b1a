"""The product as strangers get it. These download every dependency, so `make installs` runs them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.data import ROOT

pytestmark = pytest.mark.installs


def run(*command, cwd, status=0):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_base_install_scores_a_file_and_with_its_extra_runs_the_demo(route, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip, memetrics, python = (tmp_path / "env/bin" / name for name in ("pip", "memetrics", "python"))
    source = f"git+file://localhost{ROOT}"  # older pips refuse a URL without a host
    if route == "wheel":
        run(pip, "wheel", "--no-deps", source, cwd=tmp_path)
        source = next(tmp_path.glob("*.whl")).as_uri()

    run(pip, "install", "--no-compile", f"memetrics @ {source}", cwd=tmp_path)
    run(python, "-c", "import torch", cwd=tmp_path, status=1)
    (tmp_path / "judgments.csv").write_text("item1,item2,item3,item4,best,worst\na,b,c,d,a,b\n")
    assert run(memetrics, "bws", "score", "judgments.csv", cwd=tmp_path).stdout.splitlines()[1].startswith("a,1")
    run("tar", "xf", ROOT / "tests/release/workspace-3e2a411.tar.xz", cwd=tmp_path)
    load = "from memetrics.features import *; print(open_features('workspace').dataset('context', 'planted')[0].shape)"
    assert run(python, "-c", load, cwd=tmp_path).stdout == "(32, 388)\n"
    assert "extra" in run(memetrics, "demo", cwd=tmp_path, status=2).stderr

    run(pip, "install", "--no-compile", f"memetrics[models] @ {source}", cwd=tmp_path)
    report = json.loads(run(memetrics, "demo", "--json", cwd=tmp_path).stdout)["report"]
    assert "data:image/jpeg" in Path(report).read_text(encoding="utf-8")
