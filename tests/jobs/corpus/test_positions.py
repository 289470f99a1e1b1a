import numpy as np
import pytest
from PIL import Image

from memetrics.corpus.positions import TOP_AND_BOTTOM
from memetrics.corpus.shown import memes_by_id
from memetrics.features import open_features
from memetrics.jobs import InputError, PositionsSettings, add_positions
from tests.support.data import import_rows, meme_rows

DEFAULT = list(TOP_AND_BOTTOM)
HEAD = "template,x,y,width,height"
SIDE_BY_SIDE = [(0, 0, 0.5, 0.25, 0, "outlined"), (0.5, 0.5, 0.5, 0.5, 0, "outlined")]


@pytest.fixture
def place(workspace, cluster, tmp_path):
    (tmp_path / "source").mkdir()
    for number, colour in enumerate(["blue", "red"]):
        Image.new("RGB", (400, 200), colour).save(tmp_path / f"source/t{number}.png")
    import_rows(workspace, cluster, tmp_path / "source", meme_rows(2, 1))

    def place(text, **settings):
        (tmp_path / "boxes.csv").write_text(text)
        return add_positions(workspace, PositionsSettings(file=tmp_path / "boxes.csv", **settings))

    return place


def positions(workspace):
    return [list(meme["positions"]) for meme in memes_by_id(workspace, ["m0-0", "m1-0"]).values()]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (f"{HEAD}\nt0,0,0,0.5,0.25\nt0,0.5,0.5,0.5,0.5", {}),
        (f"{HEAD}\nt0,0,0,200,50\nt0,200,100,200,100", {}),
        (f"{HEAD}\nt0,0,0%,50%,25 %\nt0,50%,50%,50%,50%", {}),
        (f"{HEAD}\nt0,0,0,50,25\nt0,50,50,50,50", {"unit": "percent"}),
        ("Template;Box;Left;Top;W;H\nT0;2;0,5;0,5;0,5;0,5\nT0;1;0;0;0,5;0,25", {}),
        (f"box,{HEAD}\n1,t0,0.5,0.5,0.5,0.5\n0,t0,0,0,0.5,0.25", {}),
    ],
)
def test_every_way_to_write_two_boxes_gives_the_same(workspace, place, text, settings):
    assert place(text, **settings).boxes == 2
    assert positions(workspace) == [SIDE_BY_SIDE, DEFAULT]


def test_positions_move_the_caption_and_can_be_taken_back(workspace, place):
    def picture():
        return np.asarray(open_features(workspace.url).picture("m0-0"))

    assert place(f"{HEAD}\nt0,0,0,0.5,0.25\nt0,0.5,0.5,0.5,0.5\nother,0,0,1,1").unknown == ["other"]
    is_written = (picture() != (0, 0, 255)).any(axis=2)
    assert (len(is_written), is_written[:75, :300].any(), is_written[150:, 300:].any()) == (300, True, True)
    assert not is_written[80:145].any()

    place(f"{HEAD},style,angle\n*,0,0,1,1,Plain,-10")
    assert positions(workspace) == [SIDE_BY_SIDE, [(0, 0, 1, 1, -10, "plain")]]
    place(f"{HEAD}\nt0,,,,")
    assert list(map(len, positions(workspace))) == [0, 1]
    assert len(picture()) > 300  # its text is beneath


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{HEAD}\nt0,0,0,50,25", "percent or pixels"),
        (f"{HEAD}\nt0,0,0,50%,120", "Use one unit"),
        (f"{HEAD}\nt0,300,0,200,50", "line 2: the box does not lie on its picture, which is 400 by 200"),
        (f"{HEAD}\nt0,0,0,1,0.2\nt1,10,10,380,100", "line 2: this box is in shares"),
        (f"{HEAD}\nt0,0,0,0,1", "does not lie"),
        (f"{HEAD}\n*,0,0,200,50", "table of shares"),
        (f"{HEAD}\nt0,0,0,1,", "line 2: height is empty"),
        (f"{HEAD},style\nt0,0,0,1,1,outline", "not outlined or plain"),
        (f"{HEAD}\nt0,0,0,1.200,150", "thousands or decimals"),
        (f"{HEAD},box\nt0,0,0,1,1,1\nt0,0,0,1,1,3", "line 3: this should be box 2"),
        (f"{HEAD}\nt00,0,0,1,1", "Did you mean 't0'"),
        ("template,x,y\nt0,0,0", "lacks 'width', 'height'"),
        (HEAD, "no rows"),
    ],
)
def test_a_doubtful_table_is_refused_and_stores_nothing(workspace, place, text, cause):
    with pytest.raises(InputError, match=cause):
        place(text)
    assert positions(workspace) == [DEFAULT, DEFAULT]
