"""A program written against any release still finds all that it uses."""

from pathlib import Path

import pytest

from memetrics import jobs
from tests.release.surface import surface

RELEASES = sorted(Path(__file__).parent.glob("surface-*.txt"))


def breaks(release):
    """What has gone, and what an old function, command or step newly requires."""
    then, now = set(release.read_text().splitlines()), surface()
    owners = {fact.rpartition(" ")[0] for fact in then}
    gone = {fact for fact in then - now if not fact.startswith("required ")}
    demands = {fact for fact in now - then if fact.startswith("required ")}
    return sorted(gone | {fact for fact in demands if fact.removeprefix("required ").rpartition(" ")[0] in owners})


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_that_was_released_has_gone(release):
    assert breaks(release) == []


def test_a_lost_name_a_moved_parameter_and_a_new_demand_are_noticed(monkeypatch):
    monkeypatch.setattr(jobs, "__all__", [name for name in jobs.__all__ if name != "InputError"])
    monkeypatch.setattr(jobs.Workspace, "below", lambda self, depth, folder: None)
    assert set(breaks(RELEASES[0])) >= {
        "name memetrics.jobs.InputError",
        "parameter memetrics.jobs.Workspace.below folder at 1",
        "required parameter memetrics.jobs.Workspace.below depth",
    }
