import re

from playwright.sync_api import expect

from memetrics.jobs import DesignSettings, EmbedSettings, design_study, embed
from memetrics.results.studies.store import Study
from tests.support.browser import DESK, PHONE, browser_page, faults_of
from tests.support.cli import memetrics
from tests.support.data import import_rows, meme_rows
from tests.support.servers import wait_for
from tests.support.study import Server, Visitor

SCRIPT = '<script>alert("x")</script>'


def test_a_whole_task_by_touch_and_keyboard_becomes_labels_for_cv(workspace, cluster, tmp_path, tiny_clip):
    rows = [row | {"upper": f"{row['meme_id']} two three", "lower": SCRIPT} for row in meme_rows(12, 2)]
    import_rows(workspace, cluster, tmp_path / "source", rows)
    design_study(workspace, DesignSettings(study="pilot", per_item=0.5))
    chosen = {}

    with (
        browser_page(viewport={"width": 360, "height": 740}) as page,
        Server(tmp_path, workspace, min_seconds=None) as server,
    ):

        def submit(pictures):
            assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * pictures
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            with page.expect_navigation():
                page.keyboard.press("Enter")

        page.goto(server.link("Invitation 1"))
        page.get_by_text("I am an adult").click()
        submit(pictures=0)
        for _ in range(12):
            page.keyboard.press("2")
            for word in ("two", "three", "alert"):
                page.get_by_text(word, exact=True).click()
            assert page.locator("[name=anchor]").first.is_disabled()
            submit(pictures=1)
        for _ in range(3):
            for key in "1qq2":  # least on the meme that is most takes the first choice back
                page.keyboard.press(key)
                assert page.locator("[value='0']:checked").count() == 1
            items = re.findall(r"m\d+-\d", " ".join(each.get_attribute("alt") for each in page.locator("img").all()))
            chosen |= dict.fromkeys(items, 0) | {items[1]: 1, items[0]: -1}
            submit(pictures=4)
        assert page.get_by_text("You have finished 1 task").is_visible()
        wait_for(Study(workspace, "pilot").records)
        assert Visitor(server, server.link("Progress")).status == 200

    study = ["--study", "pilot", "-w", workspace.url]
    scores = memetrics("bws", "score", *study).json["scores"]
    assert {row["item"]: row["score"] for row in scores} == chosen
    assert scores[0]["anchors"] == "two:1 three:1 alert:1"

    assert "Lower --min-seconds" in memetrics("bws", "analyze", *study).json["error"]
    memetrics("bws", "analyze", *study, "--min-seconds", 0, "--min-annotators", 1, "--save-labels", "humor")
    embed(workspace, EmbedSettings(encoders=[f"clip={tiny_clip}"], set="humor"), cluster)
    options = ["--folds", 3, "--seeds", 1, "--epochs", 1, "--scheduler", cluster.client.scheduler.address]
    outcome = memetrics("cv", "--labels", "humor", "--model", "clip", "-w", workspace.url, *options)
    assert outcome.json["memes"] == 6


def agree(page):
    page.get_by_text("I am an adult").click()
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#next")).to_be_enabled()


def test_words_in_any_script_and_choices_by_arrow_keys_are_stored_as_they_were_meant(workspace, tmp_path):
    boxes = {"upper": "قال Big Cat مرحبا بك", "lower": "यह नहीं 喜欢苹果"}
    import_rows(workspace, None, tmp_path / "source", [row | boxes for row in meme_rows(1, 4)])
    design_study(workspace, DesignSettings(study="pilot", per_item=0.5))
    with browser_page(viewport=DESK) as page, Server(tmp_path, workspace) as server:
        page.goto(server.link("Invitation 1"))
        agree(page)
        from_the_left = ["بك", "مرحبا", "Big", "Cat", "قال"]
        lefts = [page.get_by_text(word, exact=True).bounding_box()["x"] for word in from_the_left]
        assert lefts == sorted(lefts)
        assert faults_of(page) == []
        for size in (DESK, PHONE):
            page.set_viewport_size(size)
            page.get_by_title("Zoom").click()
            for part in page.locator(":popover-open :is(img, .close)").all():
                expect(part).to_be_in_viewport(ratio=1)
            page.get_by_role("button", name="Close").click()
            expect(page.locator(":popover-open")).to_have_count(0)

        for _ in range(4):
            for text in ("Yes", "नहीं", "苹果"):
                page.locator("label", has_text=text).click()
            with page.expect_navigation():
                page.get_by_role("button", name="Next").click()
        expect(page.locator("#next")).to_be_enabled()
        page.keyboard.type("w1")  # the second is the least, and the first the most
        page.keyboard.press("ArrowRight")
        assert page.locator(":checked").evaluate_all("all => all.map(each => each.name + each.value)") == [
            "worst1",
            "best2",
        ]
        with page.expect_navigation():
            page.keyboard.press("Enter")
        Visitor(server, server.link("Invitation 1")).finish()
        wait_for(Study(workspace, "pilot").records)
    record = Study(workspace, "pilot").records()[0]
    assert (record.best, record.worst, record.anchors) == (2, 1, [["नहीं", "苹果"]] * 4)


def test_two_invitations_in_one_browser_stay_apart_and_the_owner_sees_that_live(study, tmp_path):
    with browser_page(expected_errors=["ERR_CONNECTION_REFUSED", "403"]) as first:
        second, owner = first.context.new_page(), first.context.new_page()
        with Server(tmp_path, study.workspace, "--invitations", 2) as server:
            owner.clock.install()
            owner.goto(server.link("Progress"))
            with owner.expect_download():
                owner.get_by_text("All annotators, as CSV").click()

            first.goto(server.link("Invitation 1"))
            second.goto(server.link("Invitation 2"))
            agree(first)
            second.reload()
            expect(second.get_by_text("This page is for invitation 2")).to_be_visible()
            second.goto(f"{server.url}/task")
            expect(second.get_by_role("alert")).to_contain_text("Open your own link again")

            owner.clock.fast_forward(15_000)
            expect(owner.locator("#annotators td:first-child")).to_have_text(["Invitation 1"])
            expect(owner.get_by_text("All annotators, as CSV")).to_be_focused()
            expect(owner.get_by_role("alert")).to_have_count(0)
        owner.clock.fast_forward(15_000)
        expect(owner.get_by_role("alert")).to_contain_text("The server does not answer. What you see below is from")
        assert faults_of(owner) == []
