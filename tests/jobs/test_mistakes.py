"""Every command, run where it cannot work. `memetrics` lets any traceback through, which fails the test."""

import subprocess
import sys
from pathlib import Path

import pytest

from memetrics.jobs import Workspace
from memetrics.jobs.steps import STEPS
from tests.support.cli import memetrics
from tests.support.data import meme_rows, picture, write_source

COMMANDS = {
    "import": "memes.csv",
    "scrape": "imgflip --base-url http://127.0.0.1:9 --retries 0",
    "fetch": "",
    "filter": "",
    "set": "popular --where votes>1",
    "labels": "memes.csv --name humor",
    "positions": "memes.csv",
    "embed": "--encoder minilm",
    "cv": "--labels humor",
    "train": "--labels humor --name first",
    "predict": "first --out scores.csv",
    "ask": "cats --question Cats?",
    "evaluate": "first --labels humor",
    "diagnose": "--labels humor",
    "suggest": "--template cat --ranker first",
    "experiments": "",
    "bws design": "--study pilot",
    "bws export": "--study pilot",
    "bws import": "judgments.csv --study pilot",
    "bws simulate": "--study pilot",
    "bws score": "--study pilot",
    "bws analyze": "--study pilot",
    "bws serve": "--study pilot --port 0",
    "identify": "",
    "audit": "images",
    "templates": "",
    "leakage": "--labels humor",
    "report": "",
    "explore": "--port 0 --where votes>1",
    "status": "",
    "verify": "",
    "remove": "--id 1",
    "compact": "",
}
MAKE_A_WORKSPACE = {"import", "scrape", "audit"}
NEED_NO_MEMES = {"experiments", "report", "status", "verify", "compact"}


@pytest.fixture
def run(tmp_path, monkeypatch, cluster):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "memes.csv").write_text("id,caption,label\n1,such wow,1\n")
    (tmp_path / "judgments.csv").write_text("item1,item2,item3,item4,best,worst\na,b,c,d,a,b\n")
    (tmp_path / "images").mkdir()
    (tmp_path / "images/one.png").write_bytes(picture(0))

    def run(command, workspace, *more):
        uses_cluster = command in STEPS and STEPS[command].uses_cluster
        where = ["-w", workspace, *["--scheduler", cluster.client.scheduler.address] * uses_cluster]
        return memetrics(*command.split(), *COMMANDS[command].split(), *where, *more)

    return run


def test_no_command_is_left_out():
    assert COMMANDS.keys() == {*STEPS, "bws serve", "explore"}


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() - MAKE_A_WORKSPACE))
def test_too_early_a_command_names_the_one_that_comes_first(run, command, workspace, tmp_path):
    nowhere, empty = run(command, "nowhere"), run(command, workspace.url)
    assert (nowhere.status, "memetrics import" in nowhere.json["error"]) == (2, True)
    assert not (tmp_path / "nowhere").exists()
    assert empty.status == (0 if command in NEED_NO_MEMES else 2)
    assert command in NEED_NO_MEMES or "`memetrics " in empty.json["error"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_newer_format_is_left_alone(run, command, tmp_path):
    (newer := Workspace(tmp_path / "newer")).write("memetrics.json", b'{"format_version": 99}')
    outcome = run(command, newer.url)
    assert (outcome.status, "Upgrade memetrics" in outcome.json["error"]) == (2, True)
    assert [path.name for path in (tmp_path / "newer").iterdir()] == ["memetrics.json"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_typo_or_a_file_for_a_workspace_is_explained(run, command, workspace):
    typo, file = run(command, workspace.url, "--workspce", "x"), run(command, "memes.csv")
    assert (typo.status, "--workspace" in typo.stderr) == (2, True)
    assert (file.status > 0, "memes.csv" in file.json["error"]) == (True, True)


@pytest.mark.parametrize("command", ["submit job.toml", "jobs", "jobs 1-cv-0", "logs 1-cv-0", "cancel 1-cv-0"])
def test_the_commands_for_jobs_need_a_workspace_that_they_can_read(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.toml").write_text('steps = [{ run = "status" }]')
    Workspace("newer").write("memetrics.json", b'{"format_version": 99}')
    before = set(tmp_path.rglob("*"))
    for workspace, advice in {"nowhere": "memetrics import", "newer": "Upgrade", "job.toml": "job.toml"}.items():
        outcome = memetrics(*command.split(), "-w", workspace)
        assert (outcome.status > 0, advice in outcome.json["error"]) == (True, True)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("marker", [b"", b"[]", b"{}", b'{"format_version": "1"}'])
def test_a_spoilt_marker_is_named(run, workspace, marker):
    workspace.write("memetrics.json", marker)
    assert "memetrics.json" in run("status", workspace.url).json["error"]


def test_a_spoilt_result_is_named_and_a_stray_file_is_no_set(run, workspace):
    workspace.write("sets/notes.txt", b"to do")
    assert run("status", workspace.url).json["sets"] == {}
    workspace.write("experiments/first/result.json", b"{}")
    assert "first/result.json is damaged" in run("status", workspace.url).json["error"]


TWICE = [
    "import memes.csv",
    "fetch",
    "filter --min-captions 0",
    "set popular --where votes>1 --sample 3",
    "labels memes.csv --name humor",
    "embed --encoder minilm",
    "cv --labels humor --model plain --head linear --folds 3",
    "train --labels humor --name first --model plain",
    "predict first --out scores.csv",
    "experiments",
    "bws design --study pilot",
    "bws export --study pilot --out tasks",
    "bws simulate --study pilot",
    "bws score --study pilot",
    "bws analyze --study pilot --splits 2 --shuffles 99",
    "bws import judgments.csv --study other",
    "status",
    "verify",
]


def test_the_second_time_a_command_changes_nothing_that_is_stored(tmp_path, monkeypatch, cluster):
    """The commands that are not here have such a test among their own."""
    monkeypatch.chdir(tmp_path)
    write_source(tmp_path, [row | {"label": row["votes"] % 2} for row in meme_rows(3, 6)])
    (tmp_path / "judgments.csv").write_text("item1,item2,item3,best,worst\nm0-0,m0-1,m0-2,m0-0,m0-2\n")

    def stored_after(command):
        step = next(step for name, step in STEPS.items() if command.startswith(name))
        where = ["-w", "memes", *["--scheduler", cluster.client.scheduler.address] * step.uses_cluster]
        outcome = memetrics(*command.split(), *where)
        assert outcome.status == 0, outcome.stderr
        files = [path for path in tmp_path.rglob("*") if path.is_file() and not {"runs", "leases"} & set(path.parts)]
        # An experiment's result tells of the run that wrote it.
        return {path: path.read_bytes() for path in files if not path.match("experiments/*/result.json")}

    for command in TWICE:
        assert stored_after(command) == stored_after(command), command


def test_a_reader_that_stops_early_causes_no_traceback(tmp_path):
    rows = "".join(f"a{number},b{number},a{number},b{number}\n" for number in range(3000))
    (tmp_path / "judgments.csv").write_text(f"item1,item2,best,worst\n{rows}")
    command = f"{Path(sys.executable).with_name('memetrics')} bws score judgments.csv | head -1"
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("item,score")
    assert "BrokenPipeError" not in done.stderr


def test_names_and_paths_in_a_file_write_nothing_outside_the_workspace(run, tmp_path):
    rows = ["id,template,image,caption,label", "../../a,../../b,../secret.png,x,1", "/c,/d,one.png,y,0"]
    (tmp_path / "memes.csv").write_text("\n".join(rows))
    before = set(tmp_path.rglob("*"))
    for command, *more in [
        ("import", "--images", "images"),
        ("labels",),
        ("filter", "--min-captions", "0"),
        ("report",),
    ]:
        assert run(command, "a/b/c", *more).status == 0
    assert {
        path for path in set(tmp_path.rglob("*")) - before if path.is_file() and tmp_path / "a/b/c" not in path.parents
    } == set()
