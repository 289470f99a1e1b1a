import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from memetrics.corpus import lettering
from memetrics.corpus.drawing import draw_meme
from memetrics.corpus.positions import Position
from memetrics.storage.errors import RowError

BLUE = Image.new("RGB", (300, 300), "blue")
PANELS = [Position(0, 0, 0.5, 0.5), Position(0.5, 0, 0.5, 0.5), Position(0.5, 0.5, 0.5, 0.5)]
SCRIPTS = {
    "Chinese": "猫狗",
    "Japanese": "ねこ",
    "Korean": "고양",
    "Hindi": "कम",
    "Bengali": "কম",
    "Tamil": "கம",
    "Thai": "แม",
    "Arabic": "قط",
    "Hebrew": "חת",
    "Amharic": "ድመ",
    "Russian": "жд",
    "emoji": "😂🐈",
}


def pixels(boxes, positions=()):
    return np.asarray(draw_meme(BLUE, boxes, positions).image)


def lettered_quarters(meme):
    is_written = (meme[:600] != (0, 0, 255)).any(axis=2)
    return [bool(is_written[y : y + 300, x : x + 300].any()) for y in (0, 300) for x in (0, 300)]


def ink(meme):
    """How much is written below the picture."""
    return (255 - meme[600:].mean(axis=2)).sum()


@pytest.mark.parametrize(
    ("boxes", "quarters"),
    [([], [0, 0, 0, 0]), (["left"], [1, 0, 0, 0]), (["", "right"], [0, 1, 0, 0]), (["a", "", "c", " "], [1, 0, 0, 1])],
)
def test_each_box_goes_to_its_own_position(boxes, quarters):
    meme = pixels(boxes, PANELS)
    assert (len(meme), lettered_quarters(meme)) == (600, quarters)


@pytest.mark.parametrize(
    ("boxes", "positions"),
    [(["top", "bottom"], []), (["a", "b", "c", "d"], PANELS), (["a", "word " * 300], PANELS), (["w" * 90], PANELS)],
    ids=["no positions", "too few positions", "no room", "a word too wide"],
)
def test_without_a_place_for_every_box_the_picture_stays_clear_and_all_of_them_go_below(boxes, positions):
    drawing = draw_meme(BLUE, boxes, positions)
    meme = np.asarray(drawing.image)
    assert not any(lettered_quarters(meme))
    assert drawing.picture_share == 600 / len(meme) < 1
    np.testing.assert_array_equal(meme, pixels(boxes))


@pytest.mark.parametrize("piece", ["word ", "w", "x-" + "a" * 60, "猫", "a\u00a0"])
def test_no_text_is_cut(piece):
    short, long = (pixels([piece * (length // len(piece))]) for length in (310, 2790))
    assert ink(long) / ink(short) == pytest.approx(9, rel=0.03)
    assert (long[600:, [0, -1]] == 255).all()


@pytest.mark.parametrize("text", ["word " * 30_000, "a\n" * 3000], ids=["words", "lines"])
def test_a_caption_too_long_to_draw_is_refused_and_not_cut(text):
    with pytest.raises(RowError, match="too long to draw"):
        pixels([text])


@pytest.mark.parametrize("letters", SCRIPTS.values(), ids=SCRIPTS)
def test_each_script_has_its_letters_on_a_machine_with_no_fonts(letters, monkeypatch):
    packaged = lettering._fonts(packaged_only=True)
    monkeypatch.setattr(lettering, "_fonts", lambda **_: packaged)
    first, second, empty_box, other_empty_box = (pixels([each]).tobytes() for each in (*letters, "\u0378", "\u0379"))
    assert empty_box == other_empty_box
    assert len({first, second, empty_box}) == 3


def test_letters_join_and_a_line_runs_in_its_own_direction():
    def written_columns(text):
        return np.flatnonzero((pixels([text])[600:] < 128).any(axis=(0, 2)))

    assert np.diff(written_columns("سسسس")).max() == 1  # no gap between them
    dots_first = np.diff(written_columns("سسسس . . ."))
    assert dots_first[:40].max() > 1 == dots_first[-40:].max()


def test_a_turned_box_stays_on_the_picture():
    meme = pixels(["a long line from side to side"], [Position(0, 0, 1, 0.3, angle=30)])
    is_written = (meme != (0, 0, 255)).any(axis=2)
    assert (len(meme), is_written.any(), is_written[0].any()) == (600, True, False)


def test_markup_stays_text():
    assert ink(pixels(['#hide[secret] #read("x") $a$ // b'])) > 3 * ink(pixels(["secret"]))


@settings(max_examples=40)
@given(
    st.lists(st.text(st.characters(codec="utf-8"), max_size=30), max_size=4), st.integers(1, 900), st.integers(1, 900)
)
def test_any_text_on_any_picture_can_be_drawn(boxes, width, height):
    for positions in ([], PANELS):
        assert draw_meme(BLUE.resize((width, height)), boxes, positions).jpeg().startswith(b"\xff\xd8")
