import subprocess
import sys

import pytest

from memetrics.jobs import InputError, run_job
from memetrics.jobs.job_files.reading import read_job
from tests.support.cli import memetrics
from tests.support.data import ROOT, meme_rows, real_data, write_source
from tests.support.report import Page

JOB = """
workspace = "out"

[[steps]]
run = "import"
source = "source/memes.csv"

[[steps]]
run = "filter"
min_captions = 0

[[steps]]
run = "labels"
file = "source/memes.csv"
name = "humor"

[[steps]]
run = "embed"
encoders = ["clip=CLIP", "vilt=VILT"]
set = "humor"

[[steps]]
run = "cv"
labels = "humor"
folds = 3
seeds = 1
epochs = 1

[[steps]]
run = "report"
"""
ATTACK = "<script>alert(1)</script>"


@pytest.fixture
def job(tmp_path, tiny_clip, tiny_vilt):
    rows = [row | {"label": row["votes"] % 2, "lower": ATTACK} for row in meme_rows(4, 6)]
    write_source(tmp_path / "source", rows)
    path = tmp_path / "job.toml"
    path.write_text(JOB.replace("CLIP", str(tiny_clip)).replace("VILT", str(tiny_vilt)))
    return path


def test_a_job_runs_to_a_self_contained_report_and_a_rerun_skips_everything(job, cluster):
    outcome = memetrics("run", job, "--scheduler", cluster.client.scheduler.address)
    assert outcome.status == 0
    models = outcome.json["steps"][4]["summary"]["models"]
    assert list(models) == ["vilt", "vilt+clip-full", "vilt+clip-incongruity"]

    page = Page(outcome.json["report"])
    assert len(page.links) >= 13  # five plots and eight memes
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert "script" not in page.tags
    for expected in (ATTACK, "Untrained weights", "kept 24 of 24", f"{100 * models['vilt']['accuracy']:.1f} ("):
        assert expected in page.text

    imported, _, _, embedded, validated, _ = (step.summary for step in run_job(job, cluster=cluster).steps)
    assert (imported.added, embedded.embedded, validated.fitted) == (0, 0, 0)
    assert memetrics("status", "-w", job.parent / "out").json["encoders"]["vilt"]["embedded"] == 24


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("min_captions", "min_caption", r"step 2 \(filter\).*'min_caption'. Did you mean 'min_captions'"),
        ("workspace", "workspce", "Did you mean 'workspace'"),
        ('"report"', '"reprot"', "Did you mean 'report'"),
        ("seeds = 1", 'seeds = "many"', "'seeds': Input should be a valid integer"),
        ('labels = "humor"', 'labels = "humour"', "Step 5.*Did you mean 'humor'"),
        ('set = "humor"', 'set = "filterd"', "Did you mean 'filtered'"),
        ("folds = 3", 'models = ["minilm"]', "embed --encoder minilm"),
        ('"clip=', '"clpi=', "Did you mean 'clip'"),
        ('file = "source', 'file = "sauce', "no file or folder"),
        ('name = "humor"', 'name = "../x"', "cannot be a name"),
        ('"report"', '"REPORT"', "Did you mean 'report'"),
        ('"out"', '""', "the path is empty"),
        ('"out"', r'"out\new"', "single quotes"),
        ('"out"', r'"out\memes"', "single quotes"),
        ("[[steps]]", "[[steps]", "not valid TOML.*line 4"),
    ],
)
def test_mistakes_are_named_before_any_work(job, right, wrong, message):
    job.write_text(job.read_text().replace(right, wrong, 1))
    with pytest.raises(InputError, match=message):
        run_job(job)
    assert not (job.parent / "out").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_job_file_from_windows_means_the_same(job, encoding):
    plain = read_job(job)
    text = "# Zoë's job" + job.read_text().replace('"source/memes.csv"', r"'.\source\memes.csv'")
    job.write_text(text, encoding, newline="\r\n")
    assert read_job(job) == plain


def test_a_dry_run_lists_the_steps_and_touches_nothing(job):
    outcome = memetrics("run", job, "--dry-run")
    assert [step["step"] for step in outcome.json["steps"]] == ["import", "filter", "labels", "embed", "cv", "report"]
    assert not (job.parent / "out").exists()


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("humor", 6),
        ("imgflip-votes", 6),
        ("contest", 6),
        ("harmeme", 17),
        ("multi3hate", 5),
        ("humor-vlm", 5),
        ("ask", 7),
    ],
)
def test_the_examples_fit_the_real_data(name, steps, tmp_path):
    real_data("")
    assert len(run_job(ROOT / f"examples/{name}.toml", tmp_path, dry_run=True).steps) == steps


def test_the_example_at_scale_is_valid(tmp_path):
    assert len(run_job(ROOT / "examples/paper-scale.toml", tmp_path, dry_run=True).steps) == 4


def test_the_papers_settings_are_the_defaults():
    steps = dict(read_job(ROOT / "examples/paper.toml").steps)
    assert steps["filter"].model_dump(exclude_defaults=True) == {}
    # The default head follows from the labels. test_cv.py shows that labels like the paper's get this one.
    assert steps["cv"].model_dump(exclude_defaults=True) == {"labels": "humor", "head": "mlp", "require_both": True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["filter"], "no memes yet"),
        (["filter", "--top", "-1"], "--top: "),
        (["filter", "--workers", "1", "--scheduler", "tcp://127.0.0.1:9"], "not both"),
        (["embed", "--encoder", "minilm", "--view", "rendered"], "--view"),
        (["embed", "--encoder", "clip", "--encoder", "vilt", "--as", "x"], "one at a time"),
        (["cv", "--labels", "none"], "no labels named"),
        (["import", "nowhere.csv"], "no file or folder"),
        (["import", "x.csv", "--column", "caption"], "FIELD=HEADER"),
    ],
)
def test_bad_input_exits_2_with_a_message(workspace, arguments, message):
    outcome = memetrics(*arguments, "-w", workspace.url)
    assert outcome.status == 2
    assert message in outcome.stderr
    assert message in outcome.json["error"]


def test_an_empty_workspace_has_a_status_and_a_report(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMETRICS_WORKSPACE", workspace.url)
    assert "To do: memetrics import" in memetrics("status", as_json=False).stdout
    assert "0 memes" in Page(memetrics("report", "--out", tmp_path / "copy.html").json["report"]).text


@pytest.mark.parametrize(("command", "heavy"), [("--help", "torch pandas pyarrow zarr dask"), ("status", "torch dask")])
def test_light_commands_import_no_heavy_library(workspace, command, heavy):
    program = f"import sys; sys.modules |= dict.fromkeys({heavy.split()}); from memetrics.jobs.cli import main; main()"
    arguments = [command] if command == "--help" else [command, "-w", workspace.url]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
