import shutil
from datetime import UTC, datetime

import pandas as pd
import pytest
from selenium.webdriver.support.select import Select

from memetrics.analysis.memetics.shares import shares_of
from memetrics.analysis.memetics.verdicts import VERDICTS
from memetrics.jobs import (
    AuditSettings,
    IdentifySettings,
    ImportSettings,
    InputError,
    SetSettings,
    audit,
    identify,
    import_memes,
    make_set,
)
from memetrics.jobs.identification.audit import draw_sample
from tests.support.browser import browser_page, faults_of, firefox
from tests.support.servers import wait_for

ODD_NAME = "=<img src=x onerror=alert(1)>.png"


@pytest.fixture
def datasets(judged, tmp_path):
    files = {"a/images/deep/one.png": "CM-1", f"a/images/{ODD_NAME}": "nMM-text", "b/images/deep/one.png": "CM-2"}
    for name, case in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(judged.folder / f"{case}.png", tmp_path / name)
    return {"folders": [tmp_path / "a/images", tmp_path / "b/images"], "out": tmp_path / "audit"}


def test_the_gallery_filters_and_its_corrections_win(datasets, cached, cluster, tmp_path):
    first = audit(cached, AuditSettings(**datasets), cluster)
    assert {name: each.shares["memes"].share for name, each in first.datasets.items()} == {
        "a/images": 0.5,
        "b/images": 1,
    }
    with browser_page() as page:
        page.goto(f"file://{first.report}")
        assert page.locator(".framed i").count() == 4
        page.locator("[data-filter=verdict]").select_option("nMM")
        page.locator("figure:visible select").select_option("MT")
        audit(cached, AuditSettings(**datasets), cluster)  # writes the page again, before anything was saved
        page.reload()
        assert page.locator("figure.changed select").input_value() == "MT"
        assert faults_of(page) == []
        with page.expect_download() as download:
            page.get_by_text("Save corrections").click()
        download.value.save_as(tmp_path / "corrections.csv")
    second = audit(cached, AuditSettings(**datasets, corrections=tmp_path / "corrections.csv"), cluster)
    assert second.datasets["a/images"].shares["memes"].share == 1
    row = pd.read_csv(tmp_path / "audit/verdicts.csv", index_col="file").loc[f"'{ODD_NAME}"]
    assert (row["verdict"], row["corrected_from"]) == ("MT", "nMM")
    assert audit(cached, AuditSettings(**datasets), cluster).datasets == second.datasets


class InChromium:
    """The few things that a person does on the audit's page."""

    def __init__(self, first_tab, folder):
        self._tabs = [first_tab, first_tab.context.new_page()]
        self._folder = folder

    def open(self, tab, path):
        self._page = self._tabs[tab]
        if path:
            self._page.goto(f"file://{path}")

    def choose(self, menu, verdict):
        self._page.locator(menu).select_option(verdict)

    def evaluate(self, expression):
        return self._page.evaluate(expression)

    def save(self, name):
        with self._page.expect_download() as download:
            self._page.get_by_text("Save corrections").click()
        download.value.save_as(self._folder / name)


class InFirefox:
    def __init__(self, browser, folder):
        browser.switch_to.new_window("tab")
        self._browser = browser
        self._folder = folder

    def open(self, tab, path):
        self._browser.switch_to.window(self._browser.window_handles[tab])
        if path:
            self._browser.get(f"file://{path}")

    def choose(self, menu, verdict):
        Select(self._browser.find_element("css selector", menu)).select_by_visible_text(verdict)

    def evaluate(self, expression):
        return self._browser.execute_script(f"return {expression}")

    def save(self, name):
        self._browser.find_element("id", "save").click()
        file = self._folder / "corrections.csv"
        wait_for(lambda: file.exists() and file.stat().st_size, 30)
        file.rename(self._folder / name)


@pytest.fixture(params=["chromium", "firefox"])
def person(request, tmp_path):
    if request.param == "chromium":
        with browser_page() as page:
            yield InChromium(page, tmp_path)
    else:
        with firefox(downloads=tmp_path) as browser:
            yield InFirefox(browser, tmp_path)


def test_the_latest_choice_counts_through_saves_reruns_and_tabs(person, datasets, cached, cluster, judged, tmp_path):
    shutil.copy(judged.folder / "nMM-text.png", tmp_path / "b/images" / ODD_NAME)
    in_a, in_b = (f"[data-dataset='{name}/images'][data-automatic=nMM] select" for name in "ab")
    other = "[data-dataset='a/images'][data-automatic=CM] select"
    report = tmp_path / "audit/audit.html"

    def rerun(file=None):
        summary = audit(cached, AuditSettings(**datasets, corrections=file and tmp_path / file), cluster)
        table = pd.read_csv(tmp_path / "audit/verdicts.csv").sort_values(["file", "dataset"])
        return table["verdict"].tolist(), any("passed over" in note for note in summary.notes)

    def shown(menu):
        return person.evaluate(f'document.querySelector("{menu}").value')

    assert rerun() == (["nMM", "nMM", "CM", "CM"], False)
    for tab in (1, 0):
        person.open(tab, report)
    roles = person.evaluate("[...document.querySelectorAll('[data-automatic=CM] .role')].map(each => each.innerText)")
    assert roles == ["Judged", "Evidence"] * 2
    person.choose(in_a, "MT")
    person.save("first.csv")
    person.choose(in_a, "TS")
    assert rerun("first.csv") == (["MT", "MT", "CM", "CM"], False)
    person.open(0, report)
    assert (shown(in_a), shown(in_b)) == ("TS", "TS")
    person.choose("[data-filter=verdict]", "TS")
    assert person.evaluate("document.querySelectorAll('figure:not([hidden])').length") == 2

    person.open(1, None)
    person.choose(other, "FM")
    person.open(0, None)
    person.save("second.csv")
    assert rerun("second.csv") == (["TS", "TS", "FM", "CM"], False)
    assert rerun("first.csv") == (["TS", "TS", "FM", "CM"], True)

    person.open(1, report)
    person.choose(in_b, "nMM")
    person.save("third.csv")
    assert rerun("third.csv") == (["nMM", "nMM", "FM", "CM"], False)


def test_peoples_verdicts_last_and_reach_the_workspaces_memes_apart_from_the_machines(
    datasets, cached, cluster, tmp_path
):
    def verdict_of(file, **changes):
        audit(cached, AuditSettings(**datasets | changes), cluster)
        table = pd.read_csv(changes.get("out", datasets["out"]) / "verdicts.csv", index_col=["dataset", "file"])
        return table.loc[file, ["verdict", "machine_verdict"]].tolist()

    one, table = ("b/images", "deep/one.png"), tmp_path / "audit/verdicts.csv"
    assert verdict_of(one) == ["CM", "CM"]
    table.write_text(table.read_text().replace("b/images,deep/one.png,CM", "b/images,deep/one.png,TS"))
    assert verdict_of(one) == verdict_of(one, out=tmp_path / "elsewhere") == ["TS", "CM"]
    assert verdict_of(("a/images", "deep/one.png")) == ["CM", "CM"]

    import_memes(cached, ImportSettings(source=tmp_path / "b/images", finished=True), cluster)
    identify(cached, IdentifySettings(fill=False), cluster)
    where = "verdict = 'TS' AND verdicts.memes.person = 'TS' AND verdicts.memes.machine = 'nMIT'"
    assert make_set(cached, SetSettings(name="corrected", where=where)).memes == 1

    (tmp_path / "back.csv").write_text("dataset,file,verdict\nb/images,deep/one.png,CM")
    table.write_text(table.read_text().replace("b/images,deep/one.png,TS", "b/images,deep/one.png,MI"))
    with pytest.raises(InputError, match=r"edited to MI .* and is CM"):
        verdict_of(one, corrections=tmp_path / "back.csv")
    assert verdict_of(one) == ["MI", "CM"]
    # The other folder's table and its own corrections still say TS, and are older.
    assert verdict_of(one, out=tmp_path / "elsewhere") == ["MI", "CM"]
    assert verdict_of(one, corrections=tmp_path / "back.csv") == ["MI", "CM"]  # as is this file
    (tmp_path / "back.csv").touch()  # and saving it again decides nothing anew
    assert verdict_of(one, corrections=tmp_path / "back.csv") == ["MI", "CM"]
    table.write_text(table.read_text().replace("b/images,deep/one.png,MI", "b/images,deep/one.png,CM"))
    assert verdict_of(one) == ["CM", "CM"]

    now = datetime.now(UTC).isoformat()
    for typed in ("FM", "MT"):  # someone edits the file that the page saved
        (tmp_path / "saved.csv").write_text(f"dataset,file,verdict,decided_at\nb/images,deep/one.png,{typed},{now}")
        assert verdict_of(one, corrections=tmp_path / "saved.csv") == [typed, "CM"]


def test_without_a_workspace_a_correction_lasts_until_its_file_is_another_picture(judged, cluster, tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "corrections.csv").write_text("file,verdict\none.png,MT")

    def verdict_on(case, **settings):
        shutil.copy(judged.folder / f"{case}.png", tmp_path / "images/one.png")
        identify(None, IdentifySettings(folder=tmp_path / "images", out=tmp_path / "out.csv", **settings), cluster)
        return pd.read_csv(tmp_path / "out.csv")["verdict"][0]

    assert verdict_on("nMM-text", corrections=tmp_path / "corrections.csv") == verdict_on("nMM-text") == "MT"
    assert verdict_on("nMM-image") == "nMM"


@pytest.mark.parametrize(
    ("row", "advice"), [("deep/one.png,FM", "dataset column"), ("two.png,FM", "no images"), ("x,meme", "no verdict")]
)
def test_a_correction_that_cannot_be_placed_is_refused(datasets, cached, cluster, tmp_path, row, advice):
    (tmp_path / "corrections.csv").write_text(f"file,verdict\n{row}\n")
    with pytest.raises(InputError, match=f"line 2: .*{advice}"):
        audit(cached, AuditSettings(**datasets, corrections=tmp_path / "corrections.csv"), cluster)


def test_samples_are_seeded_nested_and_without_replacement():
    names = [f"{folder}/{number}.jpg" for folder in "ab" for number in range(150)]
    usual, smaller, other, whole = (
        draw_sample(names, AuditSettings(folders="x", **options))
        for options in ({}, {"sample": 50}, {"seed": 1}, {"sample": 0})
    )
    assert (len(set(usual)), sorted(whole)) == (200, sorted(names))
    assert set(smaller) < set(usual) != set(other)
    assert {name[0] for name in smaller} == {"a", "b"}


def test_intervals_are_wilsons():
    share = shares_of(dict.fromkeys(VERDICTS, 0) | {"CM": 50, "TS": 31, "nMIT": 182})["memes"]
    assert share.interval == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe 1998, for 81 of 263
