"""A running server follows corrections, removals and erasures."""

from contextlib import closing

from memetrics import jobs
from memetrics.jobs.studies.syncing import Syncer
from memetrics.pages.study.memes import Memes
from memetrics.pages.study.site import Site
from memetrics.results.studies.database import Database
from memetrics.results.studies.desk import Desk
from memetrics.results.studies.store import Study
from memetrics.results.studies.terms import Terms
from tests.support.data import import_rows
from tests.support.servers import wait_for
from tests.support.study import Server, Visitor, stopped
from tests.support.traces import contents, holders

IDS = [f"m{number}" for number in range(8)]


def caption_all(workspace, folder, word, **settings):
    rows = [{"meme_id": each, "image": "blank.png", "caption": f"{word} {each}"} for each in IDS]
    import_rows(workspace, None, folder / "source", rows, **settings)


def design(workspace, folder):
    caption_all(workspace, folder, "zebra")
    jobs.design_study(workspace, jobs.DesignSettings(study="pilot", per_item=3))
    return Study(workspace, "pilot")


def test_corrected_words_are_neither_shown_nor_stored_again(workspace, tmp_path):
    study = design(workspace, tmp_path)
    with Server(tmp_path, workspace) as server:
        visitor = Visitor(server, server.link("Invitation 1")).start().answer()  # which marks "zebra"
        old_screen = visitor.screen
        picture = visitor.open(f"picture?screen={old_screen}&place=0").page
        caption_all(workspace, tmp_path, "mended", replace=True)
        wait_for(lambda: "zebra" not in visitor.open("task").page)
        new_screen = visitor.screen
        assert "mended" in visitor.page
        assert visitor.open(f"picture?screen={new_screen}&place=0").page != picture
        assert visitor.answer(screen=old_screen).screen == new_screen  # it was about other words

        jobs.compact(workspace)
        visitor.finish()
        wait_for(study.records)
        stopped(server)
    assert {word for record in study.records() for words in record.anchors for word in words} == {"mended"}
    assert [key for key in holders(contents(tmp_path), "zebra") if not key.startswith("source/")] == []


def test_a_stopped_servers_database_is_erased_or_named(workspace, tmp_path):
    study = design(workspace, tmp_path)
    with Server(tmp_path, workspace) as server:
        Visitor(server, server.link("Invitation 1")).start().finish()
        wait_for(study.records)
        stopped(server)
    database = tmp_path / "pilot.sqlite"
    elsewhere = database.with_name("on another machine")
    elsewhere.write_bytes(database.read_bytes())
    assert b"zebra" in database.read_bytes()

    caption_all(workspace, tmp_path, "mended", replace=True)
    assert jobs.compact(workspace).notes == []
    assert holders(contents(tmp_path), "zebra") == [elsewhere.name]

    database.unlink()
    caption_all(workspace, tmp_path, "again", replace=True)
    assert "pilot.sqlite, is not on this machine" in str(jobs.compact(workspace))
    with Server(tmp_path, workspace, "--database", elsewhere) as server:
        assert Visitor(server, server.link("Invitation 1")).status == 200
        stopped(server)
    assert holders(contents(tmp_path), "zebra") == []


def test_memes_that_were_removed_when_it_started_can_return(workspace, tmp_path):
    design(workspace, tmp_path)
    jobs.remove(workspace, jobs.RemoveSettings(ids=IDS[1:]))
    with Server(tmp_path, workspace) as server:
        visitor = Visitor(server, server.link("Invitation 1")).start()
        assert visitor.screen is None
        jobs.remove(workspace, jobs.RemoveSettings(undo=True))
        wait_for(lambda: visitor.start().screen or visitor.status != 200)
        statuses = set()
        for _ in range(30):
            if not visitor.screen:
                break
            screen = visitor.screen
            statuses.add(visitor.open(f"picture?screen={screen}&place=0").status)
            statuses.add(visitor.answer(screen=screen).status)
        assert statuses == {200}
        assert stopped(server)["judgments"] > 0


def test_memes_that_return_in_the_middle_of_a_sync_are_read_before_their_tasks_open(workspace, tmp_path):
    design(workspace, tmp_path)
    jobs.remove(workspace, jobs.RemoveSettings(ids=IDS[1:]))
    study = Study(workspace, "pilot")
    with closing(Database(tmp_path / "pilot.sqlite", study.plan.salt)) as database:
        desk = Desk(database, study, Terms("pilot.sqlite"), idle_minutes=30)
        site = Site(study, Memes(study), desk, "http://127.0.0.1", "token", "key")
        syncer = Syncer(site, database)
        syncer.copy_answers = lambda: jobs.remove(workspace, jobs.RemoveSettings(undo=True))
        with syncer.running():
            pass  # it syncs once before it looks whether to stop
        assert desk.tally().open > 0
        assert [site.memes.words(each) for each in IDS] == [["zebra", each] for each in IDS]
