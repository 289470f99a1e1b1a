import shutil

import pandas as pd
from PIL import Image, ImageOps

from memetrics.jobs import IdentifySettings, identify
from tests.support.report import Page
from tests.support.scenes import macro, recompressed, scene


def test_a_mirrored_template_is_a_relative_and_a_mirrored_repost_a_copy(judged, cached, cluster, tmp_path):
    (folder := tmp_path / "images").mkdir()
    for name in ("CM-1.png", "reposts/identical.png", "MI-1.png"):
        shutil.copy(judged.folder / name, folder)
    macro(ImageOps.mirror(scene(3)), "the other way", "is better").save(folder / "recaptioned.png")
    recompressed(ImageOps.mirror(Image.open(folder / "identical.png")), 50).save(folder / "reposted.png")
    ImageOps.mirror(Image.open(folder / "MI-1.png")).save(folder / "MI-reposted.png")
    identify(cached, IdentifySettings(folder=folder, out=tmp_path / "out.csv", report=tmp_path / "out.html"), cluster)

    rows = pd.read_csv(tmp_path / "out.csv", index_col="file", keep_default_na=False, dtype=str)
    evidence = rows[["verdict", "relatives", "mirrored", "copies"]].T.to_dict("list")
    assert evidence["CM-1.png"] == ["CM", "recaptioned.png", "True", "0"]
    assert evidence["recaptioned.png"] == ["CM", "CM-1.png", "True", "0"]
    assert evidence["identical.png"] == evidence["MI-1.png"] == ["nMIT", "", "", "1"]
    assert evidence["reposted.png"][1:] == evidence["MI-reposted.png"][1:] == ["", "", "1"]
    assert Page(tmp_path / "out.html").text.count("Mirrored.") == 2
