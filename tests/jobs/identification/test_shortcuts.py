"""What identify leaves out to save time changes no verdict. All images are synthetic."""

import shutil

import pandas as pd

from memetrics.jobs import IdentifySettings, identify
from tests.support.scenes import macro, recompressed, scene

CAPTIONS = ["i like cats", "dogs are good", "what about mice", "birds can sing", "frogs jump high", "snails are slow"]


def verdicts(workspace, cluster, folder, **settings):
    out = folder.parent / "verdicts.csv"
    identify(workspace, IdentifySettings(folder=folder, out=out, **settings), cluster)
    return pd.read_csv(out, index_col="file", keep_default_na=False)


def test_memes_on_one_template_are_judged_unread_and_read_when_that_is_needed(workspace, cluster, tmp_path):
    (folder := tmp_path / "images").mkdir()
    for caption in CAPTIONS:
        meme = macro(scene(3), caption)
        meme.save(folder / f"{caption}.png")
        recompressed(meme, 60).save(folder / f"{caption} again.png")
    rows = verdicts(workspace, cluster, folder)
    assert (set(rows["verdict"]), set(rows["copies"]), rows["family"].nunique()) == ({"CM"}, {1}, 1)
    unread = rows.index[rows["text"] == "…"]
    assert len(unread) > len(rows) / 2

    (alone := tmp_path / "alone").mkdir()
    shutil.copy(folder / unread[0], alone)
    [(verdict, text)] = verdicts(workspace, cluster, alone)[["verdict", "text"]].to_numpy()
    assert (verdict, unread[0].startswith(text.lower())) == ("nMIT", True)


def test_one_beginning_on_three_pictures_is_no_trend(workspace, cluster, tmp_path):
    (folder := tmp_path / "images").mkdir()
    endings = ["the bus has left without you", "your code compiles first try", "there is pizza in the fridge"]
    for seed, ending in enumerate(endings):
        macro(scene(13 + seed), "that awkward moment when", ending).save(folder / f"{seed}.png")
    rows = verdicts(workspace, cluster, folder)
    assert list(rows["verdict"]) == ["nMIT"] * 3


def test_images_in_several_indexes_get_the_verdicts_of_one(judged, cached, cluster, monkeypatch):
    monkeypatch.setattr("memetrics.jobs.identification.protocol.search._IMAGES_PER_INDEX", 8)
    assert identify(cached, IdentifySettings(folder=judged.folder), cluster).counts == judged.summary.counts
