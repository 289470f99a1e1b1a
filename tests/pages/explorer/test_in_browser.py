import re
from urllib.parse import urlencode, urlsplit

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from memetrics import jobs
from tests.support.browser import DESK, PHONE, browser_page, faults_of
from tests.support.explorer import CLASSES, ODD_ID, Explorer
from tests.support.servers import is_listening, wait_for


def test_no_page_has_a_fault_on_a_desk_or_a_phone(explorer):
    meme = f"meme?{urlencode({'id': ODD_ID})}"
    with browser_page() as page:
        for path in ("", "?where=wrong", "?like=m0-0", meme, "models", "matrix?of=first/tone", "jobs"):
            page.goto(explorer.url + path)
            expect(page.get_by_text("Searching.")).to_have_count(0, timeout=60_000)
            assert faults_of(page) == [], path


def test_the_report_has_no_fault_either_and_leads_with_its_finding(filled, tmp_path):
    copy = jobs.Workspace(tmp_path / "copy")
    for key in ["memetrics.json", *(key for folder in filled.folders("") for key in filled.keys(folder))]:
        copy.write(key, filled.read(key))
    jobs.design_study(copy, jobs.DesignSettings(study="pilot"))
    jobs.simulate_study(copy, jobs.SimulateSettings(study="pilot"))
    jobs.analyze_judgments(copy, jobs.AnalyzeSettings(study="pilot", splits=5, shuffles=99))
    with browser_page(viewport=PHONE) as page:
        page.goto(f"file://{jobs.write_report(copy).report}")
        assert re.match(r"plain\+minilm .* tone.* chance", page.locator("main p").first.inner_text())
        assert page.evaluate("[...document.querySelectorAll('.scroll')].every(box => box.scrollWidth <= 360)")
        # A figure drawn for this width is hardly scaled down, so its text keeps its size.
        assert page.evaluate("[...document.querySelectorAll('.plot')].every(plot => plot.naturalWidth < 400)")
        for table in page.locator("table").all():
            assert len(headers := table.locator("th").all_text_contents()) == len(set(headers))
        assert faults_of(page) == []

        expect(page.get_by_text("Content warning")).to_be_visible()
        assert page.locator("nav a").all_inner_texts() == page.locator("main > h2").all_inner_texts()
        meaning = page.locator("dt:has-text('plain+minilm') + dd").inner_text()
        assert meaning.startswith("Text only: it never sees the picture.")
        assert "48 memes have a class: 16 are 'dry'" in page.locator("dt:has-text('tone') + dd").inner_text()
        explained = page.locator(":is(h2, h3, :is(h2, h3) + p) + .how + :is(.scroll, picture)")
        assert explained.count() == page.locator(".scroll, picture").count() > 10


def test_from_a_search_to_a_zoomed_meme_by_keyboard_alone(explorer):
    with browser_page(viewport=DESK) as page:
        page.goto(explorer.url)
        with page.expect_navigation():
            page.keyboard.press("]")
        page.keyboard.press("/")
        page.keyboard.type("onerror")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert page.url == f"{explorer.url}?q=onerror"

        def tab_to(selector):
            for _ in range(30):
                page.keyboard.press("Tab")
                if page.locator(f"{selector}:focus").count():
                    return page.keyboard.press("Enter")
            pytest.fail(f"Tab never reached {selector}")

        with page.expect_navigation():
            tab_to(".gallery a")
        small = page.locator(".framed").bounding_box()["width"]
        tab_to(".framed")
        assert page.locator(".framed").bounding_box()["width"] > small
        page.keyboard.press("Escape")
        assert page.locator(".framed").bounding_box()["width"] == small


def test_on_a_phone_filter_export_and_search_by_a_picture(explorer, filled, tmp_path):
    Image.open(filled.url_of("../source/t4.png")).save(tmp_path / "mine.jpg", quality=95)
    (tmp_path / "notes.jpg").write_text("not a picture")
    with browser_page(viewport=PHONE, has_touch=True, expected_errors=["400"]) as page:
        page.goto(explorer.url)
        page.get_by_text("Filters and order").tap()
        page.get_by_label("tone label").select_option(CLASSES[1])
        page.get_by_label("Sort by").select_option("votes")
        page.get_by_role("button", name="Show").tap()
        with page.expect_download() as download:
            page.get_by_text("Export as CSV").tap()
        exported = pd.read_csv(download.value.path())
        assert (set(exported["labels.tone.label"]), exported["votes"].is_monotonic_decreasing) == ({CLASSES[1]}, True)

        def upload(name):
            page.get_by_text("Search by a picture").tap()
            page.get_by_label("The picture", exact=True).set_input_files(tmp_path / name)
            with page.expect_navigation(timeout=120_000):
                page.get_by_role("button", name="Find").tap()

        page.get_by_text("Filters and order").tap()
        page.locator("[name=order]").select_option("lowest")
        page.get_by_role("button", name="Show").tap()
        expect(page.locator("#in-force")).to_have_text(f"tone label: {CLASSES[1]} lowest first: votes")
        page.get_by_text("Filters and order").tap()
        page.get_by_label("Where").fill("template <> 't0'")  # and it is not sent
        upload("mine.jpg")
        assert page.locator(".gallery li").count() == 5  # one for each template
        assert "t4" in page.locator(".gallery li").first.inner_text()
        assert faults_of(page) == []
        upload("notes.jpg")
        assert "not an image" in page.get_by_role("alert").inner_text()


def test_on_a_phone_the_form_and_its_messages_agree_with_the_results(explorer):
    with browser_page(viewport=PHONE) as page:

        def search(**fields):
            page.locator("#filters").evaluate("details => details.open = true")
            for name, value in fields.items():
                field = page.locator(f"[role=search] [name={name}]")
                (field.select_option if name in ("by", "sort") else field.fill)(value)
            with page.expect_navigation(timeout=120_000):
                page.get_by_role("button", name="Show").click()

        page.goto(explorer.url)
        search(sort="rating")
        search(where="vots > 1")
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
        page.go_back()
        expect(page.get_by_label("Where")).to_have_value("")
        expect(page.get_by_label("Sort by")).to_have_value("rating")

        search(q="coffee", by="minilm")
        cosines = [float(each) for each in page.locator(".fact:has-text('cosine') b").all_inner_texts()]
        assert cosines == sorted(cosines, reverse=True)
        assert "coffee" in page.locator(".gallery li").first.inner_text()


def test_the_jobs_page_says_when_it_is_no_longer_live(memes, tmp_path):
    with browser_page(expected_errors=["ERR_CONNECTION_REFUSED"]) as page:
        with Explorer(tmp_path, memes.url) as explorer:
            page.goto(f"{explorer.url}jobs")
        expect(page.get_by_role("alert")).to_contain_text("may be out of date", timeout=30_000)


def test_a_picture_that_cannot_be_drawn_gives_way_to_the_reason(memes, tmp_path):
    memes.delete(memes.keys("images")[0])
    with Explorer(tmp_path, memes.url) as explorer, browser_page(expected_errors=["404"]) as page:
        page.goto(explorer.url)
        expect(page.get_by_text("run memetrics verify")).to_have_count(4)


@pytest.mark.atlas
def test_the_real_atlas_takes_the_memes_and_shows_their_pictures(filled, tmp_path):
    with Explorer(tmp_path, filled.url, "--atlas", "minilm", XDG_CACHE_HOME=str(tmp_path)) as explorer:
        address = explorer.page().css("header nav a")[-1].attributes["href"]
        wait_for(lambda: is_listening(urlsplit(address).port), seconds=400, pause=0.5)
        with browser_page(viewport=DESK, expected_errors=["WebGPU"]) as page:
            page.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), lambda route: route.abort())
            page.goto(address)
            expect(page.get_by_text("48 points").first).to_be_visible(timeout=60_000)
            page.wait_for_function(f"() => document.querySelector('img[src^=\"{explorer.url}\"]')?.naturalWidth")
