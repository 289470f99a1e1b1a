import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from memetrics.analysis.memetics.comparison import compare
from memetrics.analysis.memetics.layout import find_layout
from memetrics.analysis.memetics.picture import Picture
from memetrics.analysis.memetics.protocol import VERDICTS
from memetrics.analysis.memetics.retrieval import ImageIndex, Signature
from memetrics.analysis.memetics.text import letters
from memetrics.analysis.memetics.trends import same_texts
from memetrics.features.descriptions.keypoints import find_keypoints
from memetrics.jobs import IdentifySettings, identify, verify
from tests.support.cli import memetrics
from tests.support.scenes import REPOSTS, scene, with_sticker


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


def test_a_damaged_description_is_found_and_made_again(judged, cached, cluster):
    key = cached.keys("descriptions")[-1]
    cached.write(key, cached.read(key)[:-9])
    options = ["-w", cached.url, "--scheduler", cluster.client.scheduler.address]
    assert "memetrics verify" in memetrics("identify", judged.folder, *options).json["error"]
    assert [problem.key for problem in verify(cached, cluster=cluster).problems] == [key]
    memetrics("verify", "--repair", *options)
    again = memetrics("identify", judged.folder, *options).json
    assert (again["counts"], 0 < again["described"] <= 16) == (judged.summary.counts, True)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [(["nowhere"], "no folder"), (["."], "holds no images"), ([], "No workspace"), ([".", "--set", "a"], "not both")],
)
def test_mistakes_are_named(tmp_path, monkeypatch, arguments, advice):
    monkeypatch.chdir(tmp_path)
    outcome = memetrics("identify", *arguments)
    assert (outcome.status, advice in outcome.stderr) == (2, True)


def compared(*images):
    pictures = [np.asarray(image) for image in images]
    pictures = [Picture(each, [], find_keypoints(each, np.zeros(each.shape[:2], bool))) for each in pictures]
    return compare(*(part for picture in pictures for part in (picture, find_layout(picture))))


def test_a_pasted_face_is_novel():
    assert compared(scene(20), with_sticker(scene(20), scene(22, (110, 110)), (150, 100))).novelty.other_imagery


def test_a_second_view_of_one_subject_is_not_the_same_picture():
    """Seen from elsewhere, near things shift against far ones."""
    first = np.asarray(scene(20))
    rows, columns = np.indices(first.shape[:2])
    shifts = np.asarray(
        Image.fromarray(np.random.default_rng(0).uniform(-14, 14, (2, 8, 10)).astype("f")[0]).resize((400, 320))
    )
    second = first[(rows + shifts[::-1]).astype(int).clip(0, 319), (columns + shifts).astype(int).clip(0, 399)]
    assert compared(first, second) is None


def test_the_approximate_index_finds_a_small_shared_element():
    rng = np.random.default_rng(0)
    centres = rng.integers(0, 120, (300, 128))
    descriptors = (centres[rng.integers(300, size=(120, 500))] + rng.integers(0, 30, (120, 500, 128))).astype(np.uint8)
    descriptors[7, :25] = descriptors[110, :25] + rng.integers(0, 6, (25, 128))
    signatures = [Signature(rng.standard_normal((1, 16), np.float32), each) for each in descriptors]
    shortlist = ImageIndex(signatures).shortlist(signatures[7], 2)
    assert (110 in shortlist, len(shortlist) <= 4) == (True, True)


def test_texts_match_through_dropped_spaces_but_not_by_a_stock_phrase():
    texts = [
        "One does not simply walk into Mordor",
        "0NEDOES NOT SIMPLYWALK INTOM0RDOR!",
        "one does not simply forget the keys at home",
    ]
    assert same_texts(list(map(letters, [*texts, "oh no", "oh no"])), range(5)) == {0: [1], 1: [0]}
