"""The annotators here are simulated."""

import json
import random
import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPException

import pytest

from memetrics.jobs import DesignSettings, design_study
from memetrics.results.studies.screens import checked_seconds
from memetrics.results.studies.store import Record, Study
from tests.support.data import import_rows, meme_rows
from tests.support.servers import wait_for
from tests.support.study import Server, Visitor, stopped


def test_links_outlast_a_move_and_tasks_answered_elsewhere_are_not_offered(study, tmp_path):
    with Server(tmp_path, study.workspace) as first:
        assert Visitor(first, first.link("Progress")).status == 200
        stopped(first)
    (tmp_path / "elsewhere").mkdir()
    with Server(tmp_path / "elsewhere", study.workspace, port=first.port) as server:
        assert server.link("Invitation 1") == first.link("Invitation 1")
        study.add_records(
            [
                Record(judgment_id=str(each.tuple_id), tuple_id=each.tuple_id, items=each.items, best=0, worst=1)
                for each in study.tuples
            ]
        )
        wait_for(lambda: re.search(r"still open\D*0", Visitor(server, server.link("Progress")).page))
        late = Visitor(server, server.link("Invitation 1")).start()
        assert (late.status, late.screen) == (200, None)


def test_one_annotator_cannot_spoil_their_own_answers_or_touch_anothers(study, tmp_path):
    (tmp_path / "consent.txt").write_text("We <b>keep</b> your answers.")
    with Server(tmp_path, study.workspace, "--invitations", 2, "--consent", "consent.txt") as server:
        ann, bob = (Visitor(server, server.link(f"Invitation {number}")) for number in (1, 2))
        assert "We &lt;b&gt;keep" in ann.page
        assert ann.open("start", other="field").screen is None  # no consent, no task
        first = ann.start().screen

        for path in ("task", "join?key=guess", "progress", "progress?token=%C3%A9", "picture"):
            assert Visitor(server, path).status == 403
        assert bob.start().open(f"picture?screen={first}&place=0").status == 404
        bob.answer(screen=first)
        assert ann.open("task").screen == first

        assert [ann.answer(**bad).status for bad in ({"understanding": "x"}, {"anchor": 99})] == [422, 422]
        second = ann.answer().screen
        assert ann.answer(screen=first, understanding="not_english").screen == second  # a double submit
        assert Visitor(server, server.link("Invitation 1")).screen == second  # on another device
        assert ann.open("answer", screen="x" * 20_000).status == 413

        for _ in range(11):
            ann.open("task").answer()
        assert ann.answer(best=1, worst=1).status == 422
        assert "Thank you" in ann.finish(seconds=600).page
        wait_for(study.records)  # while the server runs
        assert "has 3 of the 12 usable" in Visitor(server, server.link("Progress")).page
        assert stopped(server)["open_tasks"] == 3
    records = study.records()
    assert [(each.best, each.worst, each.understanding) for each in records] == [(0, 3, ["understood"] * 4)] * 3
    assert max(seconds for each in records for seconds in each.question_seconds) < 600


def test_claimed_times_are_cut_to_the_servers_clock():
    assert checked_seconds(["2", "6"], 2, elapsed=10) == [2, 6]
    assert checked_seconds(["20", "60"], 2, elapsed=4) == [1, 3]
    for claimed in ([], ["nan", "1"], ["-5", "1"], ["soon", "1"]):
        assert checked_seconds(claimed, 2, elapsed=4) == [2, 2]


def test_prolifics_participants_get_one_task_and_the_code_and_stay_pseudonymous(study, tmp_path):
    with Server(tmp_path, study.workspace, "--completion-code", "C0DE", "--attention-checks", 1) as server:
        careful, careless = server.participant("pid1", "s1").start(), server.participant("pid2", "s2").start()
        assert server.participant("pid1", "guess").status == 403
        careful.finish()
        careless.finish(reads_checks=False)
        assert "complete?cc=C0DE" in careful.page
        assert (careful.start().status, careful.screen) == (200, None)
        stopped(server)
    by_task = {each.tuple_id // 3: each.failed_check for each in study.records()}
    assert by_task == {0: False, 1: True}
    assert "pid1" not in repr(study.records())


def test_an_abandoned_task_returns_to_the_pool(study, tmp_path):
    with Server(tmp_path, study.workspace, "--invitations", 2, "--idle-minutes", 0.01) as server:
        Visitor(server, server.link("Invitation 1")).start().answer()
        time.sleep(0.7)
        Visitor(server, server.link("Invitation 2")).start().finish()
        stopped(server)
    assert sorted(each.tuple_id for each in study.records()) == [0, 1, 2]


@pytest.mark.parametrize("people", [24, pytest.param(100, marks=pytest.mark.soak)])
def test_many_annotators_lose_no_acknowledged_answer_when_the_server_is_killed(workspace, cluster, tmp_path, people):
    import_rows(workspace, cluster, tmp_path / "source", meme_rows(4, people // 2))
    design_study(workspace, DesignSettings(study="pilot"))
    options, acknowledged = ("--invitations", people, "--tasks-each", 1), {}

    def annotate(server, number):
        rng = random.Random(f"{number}-{len(acknowledged)}")
        try:
            visitor = Visitor(server, server.link(f"Invitation {number}")).start()
            while screen := visitor.screen:
                best, worst = rng.sample(range(4), 2)
                said = {"understanding": rng.choice(["understood", "not_understood"]), "best": best, "worst": worst}
                assert screen not in acknowledged, "an answered screen came back"
                assert visitor.answer(**said).status == 200
                acknowledged[screen] = said
        except (OSError, HTTPException):
            return False
        return True

    with ThreadPoolExecutor(people) as pool:
        with Server(tmp_path, workspace, *options) as server:
            sittings = pool.map(annotate, [server] * people, range(1, people + 1))
            wait_for(lambda: len(acknowledged) > 15 * people / 2)
        assert not all(list(sittings))
        with Server(tmp_path, workspace, *options, port=server.port) as server:
            assert all(pool.map(annotate, [server] * people, range(1, people + 1)))
            assert (stopped(server)["judgments"], server.json["progress"]["open_tasks"]) == (3 * people, 0)

    with closing(sqlite3.connect(tmp_path / "pilot.sqlite")) as database:
        stored = {f"{each}-{step}": json.loads(text) for each, step, text in database.execute("SELECT * FROM answers")}
    assert len(stored) == 15 * people
    for screen, said in acknowledged.items():
        assignment, step, _ = screen.split("-")
        asked = ["understanding"] if int(step) < 12 else ["best", "worst"]
        assert [stored[f"{assignment}-{step}"][name] for name in asked] == [said[name] for name in asked]
    records = Study(workspace, "pilot").records()
    assert len(records) == 3 * people
    for record in records:
        answer = stored[f"{record.assignment}-{12 + record.tuple_id % 3}"]
        assert (record.best, record.worst) == (answer["best"], answer["worst"])
