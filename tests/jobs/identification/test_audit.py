import shutil

import pandas as pd
import pytest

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
from tests.support.browser import browser_page, faults_of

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
    assert verdict_of(one, corrections=tmp_path / "back.csv") == verdict_of(one) == ["CM", "CM"]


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
