"""A command that a message suggests works when it is pasted."""

import ast
import re
import shlex

import pytest

from memetrics.results.pasting import json_with_workspace, with_workspace
from tests.manual.examples import Example
from tests.manual.test_shell_examples import parse
from tests.support.cli import memetrics
from tests.support.data import ROOT, import_rows, meme_rows, write_csv

PACKAGES = ("analysis", "cluster", "corpus", "features", "jobs", "pages", "results", "storage")


def messages_in(file):
    """Yields a module's strings, without its docstrings. What an f-string fills in is `x`."""
    tree = ast.parse(file.read_text())
    passed_over = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            passed_over.update(node.values)
            yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in passed_over:
            yield node.value


def test_every_command_that_the_source_spells_out_is_whole_and_takes_a_workspace():
    files = [file for package in PACKAGES for file in (ROOT / package).rglob("*.py")]
    hints = {hint for file in files for text in messages_in(file) for hint in re.findall("`memetrics [^`]+`", text)}
    assert len(hints) > 20
    broken = {}
    for hint in hints - {"`memetrics x`", "`memetrics embed --encoder x`"}:
        arguments = shlex.split(with_workspace(hint, "my memes").strip("`").replace("{name}", "x"))[1:]
        outcome = parse(Example(arguments, {}))
        if outcome.status or "-w" not in arguments:
            broken[hint] = outcome.stderr
    assert broken == {}


def test_a_caption_that_looks_like_a_hint_is_left_alone():
    summary = {"caption": "`memetrics status`", "notes": ["Run `memetrics status`."]}
    assert json_with_workspace(summary, "w") == summary | {"notes": ["Run `memetrics status -w w`."]}


@pytest.fixture
def spaced(tmp_path):
    """The arguments that name a workspace whose path needs quotes."""
    rows = [row | {"label": row["votes"] % 2} for row in meme_rows(6, 4)]
    import_rows(tmp_path / "my memes", None, tmp_path, rows)
    return "-w", tmp_path / "my memes"


def paste(command):
    outcome = memetrics(*shlex.split(command)[1:])
    assert outcome.status == 0, outcome.stderr
    return outcome.json


def test_the_hint_in_a_refusal_runs_in_the_same_workspace(spaced):
    message = memetrics("set", "some", "--where", "sets.nothing", *spaced, as_json=False).stderr
    assert paste(re.search("`(memetrics .*?)`", message)[1])["memes"] == 24


def test_the_command_for_a_stale_result_renews_it(spaced, tmp_path):
    memetrics("labels", tmp_path / "memes.csv", "--name", "humor", *spaced)
    options = ["--labels", "humor", "--model", "plain", "--head", "linear", *spaced]
    memetrics("cv", *options, "--folds", 3, "--no-learning-curve")
    memetrics("train", *options, "--name", "first")
    others = [{"id": row["meme_id"], "label": row["votes"] // 2} for row in meme_rows(6, 4)]
    memetrics("labels", write_csv(tmp_path / "others.csv", others), "--name", "humor", *spaced)
    stale = memetrics("status", *spaced).json["stale"]
    assert sorted(each["kind"] for each in stale) == ["experiment", "model"]
    for each in stale:
        paste(each["command"])
    assert memetrics("status", *spaced).json["stale"] == []
