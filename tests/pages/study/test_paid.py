"""What a paid study rests on: consent, codes, usable answers and the list to pay. The annotators are simulated."""

import re
import sqlite3
from contextlib import closing

from memetrics.jobs import AnalyzeSettings, RemoveSettings, analyze_judgments, remove, run_job
from memetrics.results.studies.terms import terms_key
from tests.support.servers import wait_for
from tests.support.study import PID, Server, Visitor, stopped

CODE = ("--completion-code", "C1A2B3")


def stored(tmp_path, workspace):
    """All the bytes of the server's files and of the workspace."""
    files = [*tmp_path.glob("pilot.sqlite*"), *(path for path in (tmp_path / "workspace").rglob("*") if path.is_file())]
    return b"".join(file.read_bytes() for file in files)


def owners(server, page):
    return Visitor(server, server.link("Progress").replace("progress", page)).page


def test_the_code_and_the_terms_outlast_a_restart_and_whoever_finished_always_sees_the_code(study, tmp_path):
    (tmp_path / "consent.txt").write_text("Our own words.")
    options = [*CODE, "--consent", "consent.txt", "--invitations", 2, "--attention-checks", 1]
    with Server(tmp_path, study.workspace, *options) as server:
        invited = Visitor(server, server.link("Invitation 1")).start()
        assert "C1A2B3" not in invited.answer().page
        assert "C1A2B3" in invited.finish().page
        assert "prolific.com" not in invited.page
        assert "C1A2B3" in invited.start().page  # and while they do another
        stopped(server)
    with Server(tmp_path, study.workspace, port=server.port) as server:
        assert "C1A2B3" in Visitor(server, server.link("Invitation 1")).page
        newcomer = server.participant()
        assert "Our own words." in newcomer.page
        assert "Screen 1 of 16" in newcomer.start().page
        stopped(server)
    with Server(tmp_path, study.workspace, "--completion-code", "", port=server.port):
        assert server.participant("another").status == 403


def test_a_code_given_because_no_task_was_free_stays_when_one_is(study, tmp_path):
    with Server(tmp_path, study.workspace, *CODE, "--tasks-each", 3, "--invitations", 2) as server:
        for number in (1, 2):
            Visitor(server, server.link(f"Invitation {number}")).start()
        participant = server.participant().start().finish()
        assert "C1A2B3" not in participant.page
        assert "C1A2B3" in participant.start().finish().page
        stopped(server)
    with Server(tmp_path, study.workspace, "--idle-minutes", 0.0001) as server:
        later = server.participant().page
        assert ("C1A2B3" in later, "Start the next task" in later) == (True, True)
        assert owners(server, "to-pay.csv") == f"{PID}\n"


def test_nothing_is_stored_until_consent_and_one_can_decline(study, tmp_path):
    with Server(tmp_path, study.workspace, *CODE) as server:
        visitor = server.participant()
        assert visitor.open("start", other="field").screen is None
        assert "return your submission" in visitor.open("decline", consent="on").page
        assert visitor.open("task").status == 403
        assert PID.encode() not in stored(tmp_path, study.workspace)
        assert PID not in owners(server, "progress")

        assert server.participant().start().screen  # they change their mind
        assert PID.encode() in stored(tmp_path, study.workspace)


def test_tasks_that_fail_a_check_or_come_too_fast_go_to_someone_else_and_are_still_paid(study, tmp_path):
    with Server(tmp_path, study.workspace, *CODE, "--attention-checks", 1, min_seconds=0.0001) as server:
        careless = server.participant("careless").start().finish(reads_checks=False)
        server.participant("hasty").start().finish(seconds=0)
        server.participant("careful").start().finish()
        server.participant("absent").start()
        assert "C1A2B3" in careless.page
        progress = owners(server, "progress")
        assert "has 3 of the 12 usable judgments" in progress
        counts = dict(re.findall(r"<dt>(.*?)</dt><dd>(\d+)", progress))
        assert counts == {
            "Tasks still open": "3",
            "Being answered now": "1",
            "Answered too fast": "1",
            "Failed a check": "1",
        }
        assert owners(server, "to-pay.csv") == "careless\nhasty\ncareful\n"
        assert "absent,study1,session1,False,0" in owners(server, "annotators.csv")
        assert [Visitor(server, file).status for file in ("to-pay.csv", "annotators.csv")] == [403, 403]
        assert stopped(server)["open_tasks"] == 3
    assert sorted(each.tuple_id for each in study.records()) == [0, 0, 0, 1, 1, 1, 2, 2, 2]  # and none is lost
    settings = AnalyzeSettings(study="pilot", min_annotators=1, splits=2, shuffles=99)
    left_out = analyze_judgments(study.workspace, settings).left_out  # by the study's own limit
    assert left_out == {"judgments made too fast": 3, "judgments that failed an attention check": 3}


def test_by_default_too_fast_is_what_the_analysis_leaves_out(study, tmp_path):
    with Server(tmp_path, study.workspace, min_seconds=None) as server:
        visitor = Visitor(server, server.link("Invitation 1"))
        for _ in range(4):
            visitor.start().finish(seconds=600)
        assert "12 judgments failed a check or came within --min-seconds" in stopped(server)["next_step"]
    assert study.reread().min_seconds == AnalyzeSettings(study="pilot").min_seconds
    step = 'run = "bws analyze", study = "pilot", min_seconds = 0, min_annotators = 1, splits = 2, shuffles = 99'
    (tmp_path / "job.toml").write_text(f"steps = [{{ {step} }}]")
    assert run_job(tmp_path / "job.toml", study.workspace).complete  # it waits for nothing that it would use


def test_ids_that_differ_in_case_are_one_person(study, tmp_path):
    with Server(tmp_path, study.workspace, *CODE) as server:
        screen = server.participant(PID).start().answer().screen
        assert server.participant(PID.upper()).screen == screen
        assert server.participant(PID.upper(), "another").status == 403


def test_a_study_that_format_1_served_goes_on(study, tmp_path):
    with Server(tmp_path, study.workspace, *CODE) as server:
        server.participant().start().finish()
        wait_for(study.records)
        stopped(server)
    study.workspace.write(terms_key("pilot"), b'{"database": "%s"}' % bytes(tmp_path / "pilot.sqlite"))
    with closing(sqlite3.connect(tmp_path / "pilot.sqlite")) as database, database:
        database.execute("DROP TABLE completions")
        database.execute("PRAGMA user_version = 1")
        database.execute("INSERT INTO annotators VALUES ('p-1', 'key', NULL, NULL, 'unasked', 'study1', 'session1')")
    assert study.reread().progress().open_tasks == 3
    with Server(tmp_path, study.workspace, *CODE, min_seconds=None) as server:
        assert "C1A2B3" in server.participant().page
        assert owners(server, "to-pay.csv") == f"{PID}\n"
        assert "has 3 of the 12" in owners(server, "progress")
        assert stopped(server)["open_tasks"] == 3
    with closing(sqlite3.connect(tmp_path / "pilot.sqlite")) as database:
        assert database.execute("SELECT prolific_pid FROM annotators WHERE invitation IS NULL").fetchall() == [(PID,)]


def test_without_a_script_the_server_refuses_an_answer_whose_picture_it_never_sent(study, tmp_path):
    with Server(tmp_path, study.workspace) as server:
        visitor = Visitor(server, server.link("Invitation 1")).start()
        screen = visitor.screen
        assert 'name="pictures" value="unchecked"' in visitor.page
        for said in ("unchecked", []):  # the second leaves the field out
            assert (visitor.answer(pictures=said).status, visitor.screen) == (422, screen)
        visitor.open(f"picture?screen={screen}&place=0")
        assert visitor.answer(screen=screen, pictures="unchecked").screen not in (screen, None)


def test_whoever_is_in_a_task_whose_meme_is_removed_keeps_their_work_and_is_paid(study, tmp_path):
    with Server(tmp_path, study.workspace, *CODE) as server:
        participant = server.participant().start()
        for _ in range(14):
            participant.answer()
        assert "Screen 15 of 15" in participant.page
        last_screen = participant.screen
        remove(study.workspace, RemoveSettings(ids=study.tasks()[0][2].items[:1]))
        wait_for(lambda: not participant.open("task").screen)
        participant.answer(screen=last_screen)
        assert "one of its memes was withdrawn" in participant.page
        assert "C1A2B3" in participant.page
        assert owners(server, "to-pay.csv") == f"{PID}\n"

        remove(study.workspace, RemoveSettings(undo=True))
        wait_for(lambda: "<dt>Tasks still open</dt><dd>4" in owners(server, "progress"))  # theirs is not whole
        stopped(server)
    assert sorted(each.tuple_id for each in study.records()) == [0, 1]


def test_whoever_left_after_one_of_two_tasks_was_told_and_is_paid_when_the_study_completes(study, tmp_path):
    with Server(tmp_path, study.workspace, *CODE, "--tasks-each", 2) as server:
        leaver = server.participant("leaver")
        assert "You are asked to do 2 tasks" in leaver.page
        assert "in task 1 of 2" in leaver.start().page
        assert "please do 1 more" in leaver.finish().page
        assert "1 more did some of the 2 tasks" in owners(server, "progress")
        server.participant("second").start().finish().start().finish()
        assert owners(server, "to-pay.csv") == "second\n"
        server.participant("third").start().finish()
        assert owners(server, "to-pay.csv") == "leaver\nsecond\nthird\n"


def test_whoever_had_abandoned_a_withdrawn_task_is_paid_only_if_they_return(study, tmp_path):
    with Server(tmp_path, study.workspace, *CODE, "--idle-minutes", 0.0001) as server:
        participant = server.participant().start().answer()
        remove(study.workspace, RemoveSettings(ids=study.tasks()[0][0].items[:1]))
        wait_for(lambda: "<dt>Tasks still open</dt><dd>4" not in owners(server, "progress"))
        assert owners(server, "to-pay.csv") == ""
        assert "C1A2B3" in participant.open("task").page
        assert owners(server, "to-pay.csv") == f"{PID}\n"
