import re

from memetrics.jobs import DesignSettings, EmbedSettings, design_study, embed
from memetrics.results.studies.store import Study
from tests.support.browser import browser_page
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
            for word in ("two", "three", SCRIPT):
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
    assert scores[0]["anchors"] == 'two:1 three:1 script>alert("x")</script:1'

    assert "Lower --min-seconds" in memetrics("bws", "analyze", *study).json["error"]
    memetrics("bws", "analyze", *study, "--min-seconds", 0, "--min-annotators", 1, "--save-labels", "humor")
    embed(workspace, EmbedSettings(encoders=[f"clip={tiny_clip}"], set="humor"), cluster)
    options = ["--folds", 3, "--seeds", 1, "--epochs", 1, "--scheduler", cluster.client.scheduler.address]
    outcome = memetrics("cv", "--labels", "humor", "--model", "clip", "-w", workspace.url, *options)
    assert outcome.json["memes"] == 6
