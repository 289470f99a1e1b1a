"""The declarations of kinds, and what a new one gets from its own."""

import re

import pytest

from memetrics import jobs
from memetrics.corpus.kind import Input, Kind
from memetrics.features.inputs import as_note, inputs_in
from memetrics.jobs.run import Run
from memetrics.results.kinds import KINDS, top_level_names
from memetrics.results.staleness import present_of
from memetrics.storage.workspace import json_bytes
from tests.support.data import ROOT
from tests.support.ownership import watching_keys


class Remarks(Kind):
    name = "remarks"
    patterns = ("remarks/{name}.json",)
    remedy = "write them again"
    renewed_by = "remark"

    def erase(self, eraser):
        for key in self.keys(eraser.workspace):
            stored = eraser.workspace.read_json(key, dict)
            eraser.workspace.write(key, json_bytes(eraser.erasure.captions.blanked(stored)))

    def inputs(self, workspace, name):
        return inputs_in(workspace.read_json(self.key(name), dict))


@pytest.fixture
def remarks():
    KINDS.append(Remarks())
    yield KINDS[-1]
    KINDS.pop()


def test_one_declaration_gives_a_kind_its_checks_staleness_dependents_and_erasure(memes, remarks):
    jobs.make_set(memes, jobs.SetSettings(name="few", where="votes = 0"))
    caption = present_of(memes).cache.memes["boxes"][0].as_py()
    inputs = present_of(memes).record([Input("set", "few")])
    memes.write(remarks.key("mine"), json_bytes({"on": " ".join(caption), "made_from": as_note(inputs)}))
    assert jobs.status(memes).stale == []

    assert jobs.remove(memes, jobs.RemoveSettings(set="few", ids="m0-0")).dependents == ["the remarks 'mine'"]
    assert [(each.kind, each.why) for each in jobs.status(memes).stale] == [("remarks", "on a set since REMOVED")]
    jobs.compact(memes)
    assert memes.read_json(remarks.key("mine"), dict)["on"] == "(erased)"
    memes.write(remarks.key("mine"), b"{")
    assert [each.remedy for each in jobs.verify(memes).problems] == ["write them again"]


def test_a_step_that_writes_a_key_which_no_kind_owns_is_noticed(workspace, unowned_keys):
    with watching_keys() as unowned, Run("status", workspace, jobs.StatusSettings()) as run:
        run.workspace.write("remarks/mine.json", b"{}")
        run.workspace.delete("remarks/mine.json")
    assert unowned == unowned_keys == {"remarks/mine.json"}
    unowned_keys.clear()


def test_every_kind_is_listed_and_the_manual_has_its_place():
    declared = {kind for kind in Kind.__subclasses__() if kind.__module__.startswith("memetrics.")}
    assert declared == {type(kind) for kind in KINDS}
    layout = (ROOT / "docs/store.md").read_text(encoding="utf-8")
    names = {name.removesuffix(".manifest") for name in top_level_names()}
    assert {name for name in names if not re.search(rf"`{re.escape(name)}[/`]", layout)} == set()
