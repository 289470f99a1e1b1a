"""Every command, run where it cannot work. `memetrics` lets any traceback through, which fails the test."""

import pytest

from memetrics.jobs import STEPS, Workspace
from tests.support.cli import memetrics
from tests.support.data import picture

COMMANDS = {
    "import": "memes.csv",
    "scrape": "imgflip --base-url http://127.0.0.1:9 --retries 0",
    "fetch": "",
    "filter": "",
    "labels": "memes.csv --name humor",
    "embed": "--encoder minilm",
    "cv": "--labels humor",
    "train": "--labels humor --name first",
    "predict": "first --out scores.csv",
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
    "report": "",
    "status": "",
    "verify": "",
}
MAKE_A_WORKSPACE = {"import", "scrape", "audit"}
NEED_NO_MEMES = {"experiments", "report", "status", "verify"}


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
    assert COMMANDS.keys() == {*STEPS, "bws serve"}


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


@pytest.mark.parametrize("marker", [b"", b"[]", b"{}", b'{"format_version": "1"}'])
def test_a_spoilt_marker_is_named(run, workspace, marker):
    workspace.write("memetrics.json", marker)
    assert "memetrics.json" in run("status", workspace.url).json["error"]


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
