"""The study as participants meet it: from Prolific, behind a proxy, on a poor connection, and in Firefox."""

import pytest
from playwright.sync_api import expect
from selenium.webdriver import ActionChains, Keys

from tests.support.browser import PHONE, browser_page, faults_of, firefox
from tests.support.proxy import https_proxy
from tests.support.servers import free_ports, wait_for
from tests.support.study import PID, Server, stopped

# As docs.prolific.com gives them, in "The study object" and "Reviewing submissions and rewards".
PLACEHOLDERS = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
RETURN_ADDRESS = "https://app.prolific.com/submissions/complete?cc=C1A2B3"


@pytest.mark.parametrize("strips_prefix", [True, False])
def test_from_prolific_and_back_under_a_path_behind_an_https_proxy(study, tmp_path, strips_prefix):
    public = f"https://127.0.0.1:{(port := free_ports(1))}/lab/memes"
    with (
        Server(tmp_path, study.workspace, "--completion-code", "C1A2B3", "--public-url", f"{public}/") as server,
        https_proxy(tmp_path, port, "/lab/memes", server.url + "/" * strips_prefix),
        browser_page(ignore_https_errors=True, viewport=PHONE) as page,
    ):

        def check():
            assert page.url.startswith(public)
            assert not strips_prefix or faults_of(page) == []

        assert server.link("Prolific").endswith(PLACEHOLDERS)
        page.goto(server.prolific_link())
        check()
        page.get_by_text("I do not agree").click()
        check()
        assert page.context.cookies() == []

        page.goto(server.prolific_link())
        page.get_by_text("I am an adult").click()
        page.get_by_role("button", name="Start").click()
        [cookie] = page.context.cookies()
        assert (cookie["secure"], cookie["path"], PID in cookie["value"]) == (True, "/lab/memes", False)
        for step in range(15):
            expect(page.locator("#next")).to_be_enabled()
            if step in (0, 12):
                check()
            page.keyboard.type("1w")
            with page.expect_navigation():
                page.keyboard.press("Enter")
        check()
        assert page.get_by_text("Return to Prolific").get_attribute("href") == RETURN_ADDRESS

        page.goto(server.link("Progress"))
        check()
        with page.expect_download() as download:
            page.get_by_text("Ids to approve").click()
        assert download.value.path().read_text() == f"{PID}\n"


def test_a_blocked_picture_cannot_be_answered_until_a_retry_brings_it(study, tmp_path):
    with Server(tmp_path, study.workspace) as server, browser_page(expected_errors=["ERR_FAILED"]) as page:
        page.goto(server.link("Invitation 1"))
        page.get_by_text("I am an adult").click()
        page.route("**/picture?*", lambda route: route.abort())
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_text("A picture has not loaded")).to_be_visible()
        page.keyboard.press("1")
        assert page.locator("label input:enabled, #next:enabled, :checked").count() == 0

        page.unroute("**/picture?*")
        page.get_by_text("Try again").click()
        page.get_by_text("Yes").click()
        page.get_by_title("Zoom").click()
        assert page.locator(":popover-open img").is_visible()
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Next").click()
        expect(page).to_have_title("Screen 2 of 15")


def test_a_whole_task_in_firefox(study, tmp_path):
    with Server(tmp_path, study.workspace, "--completion-code", "C1A2B3") as server, firefox() as browser:

        def shows(step):
            is_ready = "document.readyState == 'complete' && !document.querySelector('#next:disabled')"
            return browser.execute_script(f"return {is_ready} && document.title") == f"Screen {step} of 15"

        browser.get(server.prolific_link())
        browser.find_element("name", "consent").click()
        browser.find_element("css selector", "button").click()
        wait_for(lambda: shows(1), 30)
        picture = browser.find_element("css selector", ".framed")
        small = picture.size["height"]
        picture.click()
        assert picture.size["height"] > small
        ActionChains(browser).send_keys(Keys.ESCAPE).perform()
        for step in range(1, 16):
            wait_for(lambda step=step: shows(step), 30)
            ActionChains(browser).send_keys("2r", Keys.ENTER).perform()
        has_ended = "return document.body?.innerText.includes('Your completion code is')"  # no body between two pages
        wait_for(lambda: browser.execute_script(has_ended), 30)
        stopped(server)
    records = study.records()
    assert [(each.best, each.worst, each.understanding) for each in records] == [(1, 3, ["not_understood"] * 4)] * 3
    assert len(set(records[0].question_seconds[:2])) == 2  # the page timed them, where the server would halve its time
