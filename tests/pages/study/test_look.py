"""Where a meme's text is drawn, and that a study keeps it there."""

import random

import numpy as np
import pytest
from PIL import Image

from memetrics import jobs
from memetrics.corpus.changes import add_memes
from memetrics.corpus.drawing import ZOOMED_WIDTH, meme_drawing, with_text_beneath
from memetrics.corpus.schema import table_of
from memetrics.corpus.shown import memes_by_id
from memetrics.features import open_features
from memetrics.pages.study.memes import Memes
from memetrics.results.studies.store import Study
from tests.support.data import WORDS, encoded, import_rows
from tests.support.study import Server, Visitor

BLUE = (0, 0, 255)
CAPTIONS = {
    "both": {"upper": "top text", "lower": "bottom text"},
    "lower": {"lower": "bottom text"},
    "lone": {"upper": "the caption of a cartoon"},
    "long": {"upper": "word " * 200, "lower": "the end"},
}


@pytest.fixture
def blue_memes(workspace, tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/blue.png").write_bytes(encoded(Image.new("RGB", (300, 300), BLUE)))
    rows = [{"meme_id": name, "image": "blue.png", **boxes} for name, boxes in CAPTIONS.items()]
    import_rows(workspace, None, tmp_path / "source", rows)
    return workspace


def lettered_thirds(image):
    is_written = (np.asarray(image) != BLUE).any(axis=2)
    return [bool(third.any()) for third in np.array_split(is_written[: image.width], 3)]


def place_in_the_middle(workspace, tmp_path):
    (tmp_path / "boxes.csv").write_text("template,x,y,width,height\n*,0,0.4,0.5,0.2\n*,0.5,0.4,0.5,0.2\n")
    jobs.add_positions(workspace, jobs.PositionsSettings(file=tmp_path / "boxes.csv"))


def test_upper_and_lower_go_on_the_picture_unless_the_user_says_otherwise(blue_memes, tmp_path):
    features = open_features(blue_memes.url)
    assert features.picture("both").size == (600, 600)
    assert lettered_thirds(features.picture("both")) == [True, False, True]
    assert lettered_thirds(features.picture("lower")) == [False, False, True]
    assert lettered_thirds(features.picture("lone")) == lettered_thirds(features.picture("long")) == [False] * 3

    (tmp_path / "none.csv").write_text("template,x,y,width,height\n*,,,,\n")
    jobs.add_positions(blue_memes, jobs.PositionsSettings(file=tmp_path / "none.csv"))
    assert open_features(blue_memes.url).picture("both").height > 600


def test_measuring_agrees_with_drawing(workspace, tmp_path):
    rng = random.Random(0)
    rows = [
        {
            "meme_id": f"m{words}",
            "image": f"t{words % 3}.png",
            "upper": "a",
            "lower": " ".join(rng.choices(WORDS, k=words)),
        }
        for words in range(10, 200, 13)
    ]
    import_rows(workspace, None, tmp_path / "source", rows)
    memes = memes_by_id(workspace, [row["meme_id"] for row in rows])
    drawn = sorted(key for key, meme in memes.items() if meme_drawing(workspace, meme, ZOOMED_WIDTH).is_text_beneath)
    assert 0 < len(drawn) < len(rows)
    assert with_text_beneath(workspace, memes.values()) == drawn


def test_design_and_the_page_say_whose_text_goes_beneath(blue_memes, tmp_path):
    summary = jobs.design_study(blue_memes, jobs.DesignSettings(study="pilot"))
    assert summary.text_beneath == ["lone", "long"]
    assert "For 2 of the memes, annotators will see the text BENEATH the picture" in str(summary)
    with Server(tmp_path, blue_memes) as server:
        visitor = Visitor(server, server.link("Invitation 1")).start()
        for _ in CAPTIONS:
            assert ("shown beneath its picture" in visitor.page) == ("bottom text" not in visitor.page)
            visitor.answer()


def test_a_study_keeps_the_look_that_it_began_with(blue_memes, tmp_path):
    def shown(study):
        return Memes(Study(blue_memes, study)).picture("both").jpeg

    for name in ("begun", "waiting"):
        jobs.design_study(blue_memes, jobs.DesignSettings(study=name))
    jobs.export_study(blue_memes, jobs.ExportSettings(study="begun", images=False))
    at_first = shown("begun")
    place_in_the_middle(blue_memes, tmp_path)
    assert shown("begun") == at_first != shown("waiting")

    blank = memes_by_id(blue_memes, ["both"])["both"]["template_id"]
    add_memes(blue_memes, table_of([{"meme_id": "both", "rendered_id": blank}]))  # as `fetch` does
    assert shown("begun") == at_first
