"""Every `memetrics` command that the manual shows is understood, and those that can run on this machine alone do.

A page's commands run in their order, in a copy of one small project. A new example is picked up by itself. If it
needs a file or a name that the project lacks, add that in `project.py`.
"""

import shutil
from dataclasses import dataclass, replace
from unittest.mock import patch

import pytest

from memetrics import jobs
from memetrics.jobs import cli
from memetrics.jobs.steps import STEPS, Step
from memetrics.results.summary import Summary
from tests.manual.examples import Example, examples_in
from tests.manual.project import build_project
from tests.manual.small_models import small_models
from tests.support.cli import memetrics
from tests.support.data import ROOT

PAGES = {page.name: examples_in(page.read_text()) for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PAGES = {name: examples for name, examples in PAGES.items() if examples}

REACH_SITES = {"scrape", "fetch"}
SERVERS = {"explore", "bws serve"}
START_WORKERS = {"demo", "submit"}
PLACEHOLDERS = {"COMMAND": ["status"], "NAME": ["humor"], "[NAME…]": []}
# When an example runs, these options are added to a command, or to an option, that it has. The last value counts.
QUICKER = {
    "cv": ["--seeds", "1", "--epochs", "2", "--folds", "3", "--no-learning-curve"],
    "bws analyze": ["--splits", "5", "--shuffles", "99"],
    "suggest": ["--candidates", "16"],
    "--items": ["--items", "40"],
    "--sample": ["--sample", "24"],
}


@dataclass(frozen=True)
class Parsed(Summary):
    def __str__(self):
        return "parsed"


def can_run(example):
    if example.command in REACH_SITES | SERVERS | START_WORKERS:
        return False
    words = [*example.arguments, *example.environment.values()]
    return not any("://" in word or word.startswith(("--web", "--scheduler", "--workers")) for word in words)


def filled_in(example, job="ID"):
    """Returns the example with values in place of the manual's placeholders."""
    values = PLACEHOLDERS | {"ID": [job]}
    arguments = [value for word in example.arguments for value in values.get(word, [word])]
    if arguments == ["run"]:  # where the text only names the command
        arguments.append("job.toml")
    return replace(example, arguments=arguments)


def parse(example):
    """Has the real command line check the example, and stops before any work."""
    if example.command in {*STEPS, *SERVERS}:
        no_work = patch.object(Step, "__call__", return_value=Parsed())  # which is called with checked settings
    else:
        no_work = patch.object(cli, "_conclude")
    with no_work:
        return memetrics(*example.arguments, as_json=False)


def run(example):
    quicker = [option for word in {example.command, *example.arguments} for option in QUICKER.get(word, [])]
    with patch.dict("os.environ", {"MEMETRICS_WORKSPACE": "my-memes"} | example.environment):
        outcome = memetrics(*example.arguments, *quicker, as_json=False)
    assert outcome.status == 0, f"{example}\n{outcome.stdout}{outcome.stderr}"


def answer_the_study(served):
    """Has simulated annotators do what the visitors of `bws serve` would, since the next commands need answers."""
    study = served.arguments[served.arguments.index("--study") + 1]
    if jobs.status("my-memes").studies[study].open_tasks:
        jobs.simulate_study("my-memes", jobs.SimulateSettings(study=study))


@pytest.fixture(scope="module")
def project(tmp_path_factory, tiny_clip, tiny_siglip, tiny_vilt):
    # The small models are in place only in this process, so no work may go to workers.
    with (
        small_models(tmp_path_factory.mktemp("models"), siglip=tiny_siglip, vilt=tiny_vilt),
        patch.object(jobs.Cluster, "is_worth_using", return_value=False),
        patch.object(jobs.Cluster, "connect", side_effect=AssertionError("an example started a cluster")),
    ):
        yield build_project(tmp_path_factory.mktemp("project"), tiny_clip)


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_commands_are_understood(page, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")  # which has the heads that the manual names
    for example in map(filled_in, PAGES[page]):
        outcome = parse(example)
        assert outcome.status == 0, f"{example}\n{outcome.stderr}"


@pytest.mark.parametrize("page", [page for page in PAGES if any(map(can_run, PAGES[page]))])
def test_a_pages_commands_run(page, project, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "project", symlinks=True))
    job = jobs.list_jobs("my-memes").jobs[0].job
    for example in PAGES[page]:
        if can_run(example):
            run(filled_in(example, job))
        elif example.command == "bws serve":
            answer_the_study(example)


@pytest.mark.parametrize(
    "line",
    [
        "scrape imgflip --template-count 3",
        "scrape imgflip --templates 0",
        "bws serve --consent consent.txt",
        "submit job.toml --cluster tcp://scheduler:8786",
        "exlpore",
    ],
)
def test_a_wrong_command_is_noticed_without_running_it(line):
    assert parse(Example(line.split(), {})).status == 2


def test_examples_are_found_in_blocks_and_in_text():
    page = """Try `memetrics status`, as `memetrics` does.

```sh
export MEMETRICS_WORKSPACE=w   # a comment
pip install memetrics
memetrics set a \\
    --where "b = 'c # d'" && .venv/bin/memetrics report
```

```text
memetrics is no command here
```
"""
    exported = {"MEMETRICS_WORKSPACE": "w"}
    assert examples_in(page) == [
        Example(["set", "a", "--where", "b = 'c # d'"], exported),
        Example(["report"], exported),
        Example(["status"], exported),
    ]
