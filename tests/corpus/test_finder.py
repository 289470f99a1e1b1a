import unicodedata

import pytest

from memetrics.corpus.sources.entries import Source
from memetrics.corpus.sources.finder import finder_for
from tests.support.files import write_folder

NFD = unicodedata.normalize("NFD", "été")


@pytest.mark.parametrize(
    ("files", "images", "expected"),
    [
        (["img/train/1.jpg"], "img", {"test/1.jpg": None, "train/1.jpg": 0, "1.jpg": 0, "1": 0, "./TRAIN/1.JPG": 0}),
        (["img/train/1.jpg", "test/1.jpg"], "img", {"test/1.jpg": 1, "img/train/1.jpg": 0}),
        (["img/a/1.jpg", "img/b/1.jpg"], "img", {"1.jpg": None, "1": None, r"C:\old\b\1.jpg": 1, "c/1.jpg": None}),
        (["img/x/a/1.jpg", "img/y/a/1.jpg"], "img", {"a/1.jpg": None, "x/a/1.jpg": 0, "z/a/1.jpg": None}),
        (["img/1.jpg"], "img", {"/home/old/1.jpg": 0, "1.jpg": 0}),
        (["img/1.jpg"], "img", {"cats/1.jpg": None, "dogs/1.jpg": None}),
        (["cats/1.jpg"], "cats", {"/old/cats/1.jpg": 0, "/old/dogs/1.jpg": None}),
        (["img/1.jpg"], "img", {"img/1.jpg": 0, "/old/img/1.jpg": 0, "other/1.jpg": None}),
        (["train/1.jpg"], "train", {"test/1.jpg": None}),
        (["cats/1.jpg", "dogs/2.jpg"], "cats", {"dogs/1.jpg": None}),
        (["img/1.jpg", "img/dogs/2.jpg"], "img", {"dogs/1.jpg": None}),
        (["img/1.jpg", "img/a/1.jpg"], "img", {"1.jpg": 0, "/old/img/1.jpg": 0}),
        (["img/1.jpg", "img/a/1.jpg"], "img", {"other/1.jpg": None}),
        (["img/a.jpg", "img/A.jpg"], "img", {"a.jpg": 0, "A.jpg": 1, "a.JPG": None}),
        (["img/1.jpg", "img/1.png"], "img", {"1": None, "1.png": 1, "1.gif": None}),
        ([f"img/{NFD}/{NFD}.jpg"], "img", {"été/été.jpg": 0, "ÉTÉ.jpg": 0}),
        ([f"{NFD}.jpg", "é/é.jpg"], None, {"été.jpg": 0, unicodedata.normalize("NFD", "é/é.jpg"): 1}),
        (["../outside.jpg", "img/1.jpg"], "img", {"../outside.jpg": None, "a\0b": None, "é" * 200: None, "..": None}),
    ],
)
def test_which_file_a_path_means(tmp_path, files, images, expected):
    (folder := tmp_path / "table").mkdir()
    write_folder(folder, dict.fromkeys(files, b""))
    finder = finder_for(Source("a table", []), images and str(folder / images))
    found = {path: file and file.url for path, file in finder.by_paths(str(folder), expected).items()}
    assert found == {path: None if place is None else str(folder / files[place]) for path, place in expected.items()}


def test_a_template_finds_its_file_in_either_spelling(tmp_path):
    finder = finder_for(Source("a table", []), str(write_folder(tmp_path, {f"{NFD}-chaud.jpg": b""})))
    assert finder.by_template("Été Chaud").name == f"{NFD}-chaud.jpg"
