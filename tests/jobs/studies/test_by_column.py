"""A study that mixes generated memes with people's, answered by simulated annotators."""

import shutil

import pytest

from memetrics import jobs
from tests.support.cli import memetrics
from tests.support.data import import_rows, meme_rows
from tests.support.report import Page

ROWS = [
    row | {"generated_by_model": "<b>writer</b>" * (row["votes"] < 10), "score": row["votes"] - 9.5}
    for row in meme_rows(2, 20)
]


@pytest.fixture(scope="module")
def built(tmp_path_factory, cluster):
    folder = tmp_path_factory.mktemp("by_column")
    workspace = folder / "workspace"
    import_rows(workspace, cluster, folder, ROWS)
    jobs.add_labels(workspace, jobs.LabelsSettings(file=folder / "memes.csv", name="truth"))
    jobs.design_study(workspace, jobs.DesignSettings(study="mixed", set="truth", per_item=3))
    jobs.simulate_study(workspace, jobs.SimulateSettings(study="mixed", truth="truth"))
    return workspace


@pytest.fixture
def workspace(built, tmp_path):
    return jobs.Workspace(shutil.copytree(built, tmp_path / "workspace"))


@pytest.fixture
def answered(workspace):
    return lambda *more, **how: memetrics(
        "bws", "analyze", "--study", "mixed", "--splits", 2, "-w", workspace.url, *more, **how
    )


def test_groups_are_compared_and_the_annotators_marked(workspace, answered):
    found = answered("--by", "generated_by_model").json
    assert {name: each["items"] for name, each in found["groups"].items()} == {"(people)": 20, "<b>writer</b>": 20}
    [difference] = found["differences"]
    assert (difference["first"], difference["interval"][0] > 0, found["simulated"]) == ("(people)", True, True)
    assert "Mean scores by SIMULATED annotators" in answered("--by", "generated_by_model", as_json=False).stdout
    page = Page(jobs.write_report(workspace).report)
    assert ("'(people)' minus '<b>writer</b>'" in page.text, "b" in page.tags) == (True, False)
    assert answered("--by", "template").json["differences"][0]["interval"][0] < 0


@pytest.mark.parametrize(
    ("column", "message"),
    [("generated_by", "Did you mean 'generated_by_model'"), ("meme_id", "have 40 in"), ("truth", "have 1 in")],
)
def test_a_column_that_makes_no_groups_is_refused(answered, column, message):
    outcome = answered("--by", column)
    assert (outcome.status, message in outcome.json["error"]) == (2, True)
