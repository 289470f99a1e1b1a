import shutil

import numpy as np
import pandas as pd
import pytest

from memetrics.analysis.memetics.verdicts import VERDICTS
from memetrics.jobs import IdentifySettings, identify, verify
from tests.support.cli import memetrics
from tests.support.scenes import REPOSTS, scene


@pytest.mark.parametrize("verdict", VERDICTS)
def test_each_constructed_case_gets_its_verdict(judged, verdict):
    own = judged.rows["verdict"].filter(regex=f"^{verdict}-")
    assert len(own) >= 2
    assert own.to_dict() == dict.fromkeys(own.index, verdict)


@pytest.mark.parametrize("kind", [*REPOSTS, "same-bytes"])
def test_each_kind_of_copy_stays_a_copy(judged, kind):
    row = judged.rows.loc[f"reposts/{kind}.png"]
    # With more copies than a first shortlist holds, the count also shows that the search went on.
    assert (row["verdict"], row["relatives"], int(row["copies"])) == ("nMIT", "", len(REPOSTS))


def test_a_verdict_comes_with_its_evidence(judged):
    rows = judged.rows
    assert rows.loc["CM-1.png", ["step", "relatives", "novel"]].tolist() == ["1", "CM-2.png", "text: I LIKE CATS"]
    assert rows.loc[["TS-panel-1.png", "MI-1.png", "TS-sticker-1.png", "MT-1.png"], "step"].tolist() == list("4567")
    region = np.array(rows.loc["TS-sticker-1.png", "region"].split(), float) * [400, 320, 400, 320]
    assert region == pytest.approx([30, 100, 200, 270], abs=15)
    assert set(rows.loc["MT-1.png", "relatives"].split(" | ")) == {"MT-2.png", "MT-3.png"}
    assert rows.loc["broken.jpg", ["verdict", "problem"]].tolist() == ["", "it is a web page, not an image"]
    assert f"no relative in these {len(rows) - 1} references" in str(judged.summary)


def test_families_hold_the_images_that_share_an_element(judged):
    members = pd.read_csv(judged.root / "families.csv").groupby("family")["file"].agg(sorted).tolist()
    pairs = [[f"{name}-1.png", f"{name}-2.png"] for name in ("CM", "FM", "MI", "TS-panel", "TS-sticker")]
    assert sorted(members) == [*pairs, sorted(judged.rows.filter(like="reposts/", axis=0).index)]


def test_another_folder_serves_as_reference_and_only_new_images_are_described(judged, cached, cluster, tmp_path):
    (tmp_path / "new").mkdir()
    shutil.copy(judged.folder / "MI-1.png", tmp_path / "new/renamed.png")
    (tmp_path / "blanks").mkdir()
    scene(7).save(tmp_path / "blanks/blank.webp")
    alone = identify(cached, IdentifySettings(folder=tmp_path / "new"), cluster)
    beside = identify(cached, IdentifySettings(folder=tmp_path / "new", references=[tmp_path / "blanks"]), cluster)
    assert (alone.counts["nMIT"], alone.described, beside.counts["MI"], beside.described) == (1, 0, 1, 1)


def test_a_damaged_description_is_found_and_made_again(judged, cached, cluster, tmp_path):
    (folder := tmp_path / "images").mkdir()
    shutil.copy(judged.folder / "MI-1.png", folder)
    scene(7).save(folder / "blank.png")
    known, first = set(cached.keys("descriptions")), identify(cached, IdentifySettings(folder=folder), cluster)
    [key] = set(cached.keys("descriptions")) - known
    cached.write(key, cached.read(key)[:-9])
    options = ["-w", cached.url, "--scheduler", cluster.client.scheduler.address]
    assert "memetrics verify" in memetrics("identify", folder, *options).json["error"]
    assert [problem.key for problem in verify(cached, cluster=cluster).problems] == [key]
    memetrics("verify", "--repair", *options)
    again = memetrics("identify", folder, *options).json
    assert (again["counts"], again["counts"]["MI"] > 0, again["described"]) == (first.counts, True, 1)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [(["nowhere"], "no folder"), (["."], "holds no images"), ([], "No workspace"), ([".", "--set", "a"], "not both")],
)
def test_mistakes_are_named(tmp_path, monkeypatch, arguments, advice):
    monkeypatch.chdir(tmp_path)
    outcome = memetrics("identify", *arguments)
    assert (outcome.status, advice in outcome.stderr) == (2, True)
