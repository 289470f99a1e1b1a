"""Text comes through as it was typed, however its file encoded, quoted or wrapped it."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memetrics.corpus.sources.boxes import boxes_of_caption, parse_boxes
from memetrics.jobs import ImportSettings
from memetrics.storage.errors import InputError, RowError
from memetrics.storage.tables import read_sheet
from tests.storage.tables.test_numbers import workbook
from tests.support.files import as_bytes


def rows_of(folder, content, encoding=None):
    (folder / "table").write_bytes(as_bytes(content))
    rows = list(read_sheet(str(folder / "table"), ["id", "caption", "boxes"], encoding).rows)
    assert not any(row.problem for row in rows)
    return [row.cells for row in rows]


def captions(folder, content, encoding=None):
    return [cells["caption"] for cells in rows_of(folder, content, encoding)]


@pytest.mark.parametrize(
    ("encoding", "caption"),
    {
        "cp1252": "it\u2019s a naïve café\xa0€3",
        "cp1250": "když přijde pondělí",
        "cp1251": "когда наступил понедельник",
        "cp1253": "όταν έρθει η Δευτέρα",
        "cp1255": "כשמגיע יום שני",
        "cp1256": "عندما يأتي يوم الاثنين",
        "cp874": "เมื่อวันจันทร์มาถึง",
        "shift_jis": "月曜日が来たとき",
        "gbk": "当星期一来临的时候",
        "big5": "當星期一來臨的時候",
        "cp949": "월요일이 왔을 때",
    }.items(),
)
def test_the_encodings_that_spreadsheets_save(tmp_path, encoding, caption):
    assert captions(tmp_path, f"id,caption\r\n1,{caption}\r\n".encode(encoding)) == [caption]


@pytest.mark.parametrize(
    ("locale", "encoding", "caption"),
    [
        ("cs_CZ.UTF-8", "cp1250", "když přijde pondělí"),
        ("pl_PL.UTF-8", "cp1250", "ZNOWU PONIEDZIAŁEK JUŻ"),
        ("tr_TR.UTF-8", "cp1254", "pazartesi geldiğinde \u0131ş\u0131k söner"),
        ("fr_FR.UTF-8", "cp1252", "DÉJÀ LUNDI"),
        ("en_IN.UTF-8", "cp1252", "naïve"),
        ("ru_RU.UTF-8", "cp1252", "naïve"),
        ("en_US.UTF-8", "cp1250", "Kiedy przyszedł poniedziałek a człowiek się nie obudził"),
        ("C.UTF-8", "cp1252", "IT\u2019S A CAFÉ"),
        ("cs_CZ.UTF-8", "cp1251", "КОГДА НАСТУПИЛ ПОНЕДЕЛЬНИК"),
    ],
)
def test_latin_code_pages_wherever_the_user_is(tmp_path, monkeypatch, locale, encoding, caption):
    monkeypatch.setenv("LC_ALL", locale)
    assert captions(tmp_path, f"id,caption\r\n1,{caption}\r\n".encode(encoding)) == [caption]


@pytest.mark.parametrize("encoding", ["utf-32", "utf-16-le", "utf-16-be"])
def test_wide_text_that_no_spreadsheet_saves_needs_its_encoding_named(tmp_path, encoding):
    content = "id,caption\n1,café\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        captions(tmp_path, content)
    assert captions(tmp_path, content, encoding) == ["café"]


def test_a_caption_cannot_name_the_files_encoding(tmp_path):
    caption = "<meta charset=windows-1251> café"
    assert captions(tmp_path, f"id,caption\n1,{caption}\n") == [caption]


def test_a_guess_is_told_and_an_encoding_settles_it(tmp_path):
    assert captions(tmp_path, "id,caption\n1,größe\n".encode("cp850"), "cp850") == ["größe"]
    assert "--encoding" in read_sheet(str(tmp_path / "table"), ["id"]).notes[0]
    with pytest.raises(InputError, match="line 2: this is not utf-8"):
        captions(tmp_path, "id,caption\n1,größe\n".encode("cp850"), "utf-8")
    for name in ("klingon", "hex"):
        with pytest.raises(ValueError, match="no encoding"):
            ImportSettings(source="t.csv", encoding=name)


def test_a_guess_quotes_the_first_words_that_depend_on_it(tmp_path):
    captions(tmp_path, "id,caption\n1,plain\n2,когда so наступил\n3,понедельник опять\n".encode("cp1251"))
    assert "as cp1251 ('когда', 'наступил', 'понедельник')." in read_sheet(str(tmp_path / "table"), ["id"]).notes[0]


def test_utf8_that_shows_late_is_utf8(tmp_path):
    assert captions(tmp_path, "id,caption\n" + "1,plain words\n" * 30_000 + "2,é\n")[-1] == "é"


def test_excels_escapes(tmp_path):
    typed = ["a_x000D_\nb", "tab_x0009_bed", "_xD83D__xDE00_", "photo_x1234_final"]
    assert captions(tmp_path, workbook(["caption"], *zip(typed))) == ["a\nb", "tab\tbed", "😀", "photo_x1234_final"]


TYPED = ['she said "hi", twice', '5"', r"C:\new\memes", 'two\n"lines"']


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("escaping", [{}, {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL}])
def test_quotes_that_are_doubled_or_escaped(tmp_path, delimiter, escaping):
    typed = [*TYPED, "ends in \\", json.dumps(['a "b"'])]
    csv.writer(text := io.StringIO(), delimiter=delimiter, **escaping).writerows([("id", "caption"), *enumerate(typed)])
    assert captions(tmp_path, text.getvalue()) == typed


def test_backslashes_that_escape_only_quotes(tmp_path):
    lines = ['"{}","{}"'.format(n, caption.replace('"', '\\"')) for n, caption in enumerate(TYPED)]
    assert captions(tmp_path, "\n".join(["id,caption", *lines])) == TYPED


@pytest.mark.parametrize(
    "typed",
    [['"so', "fine", 'just 2"', "d"], ['"so', '"whole"', '"a" b'], ['"so', 'just ""2"', "d"], [r'["a \"b\" c"]', "d"]],
)
def test_a_tsv_without_quoting(tmp_path, typed):
    assert captions(tmp_path, "id\tcaption\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(typed))) == typed


RECORDS = [{"id": "007", "caption": "owl"}, {"id": "m2", "caption": "gö"}]
FRAME = pd.DataFrame(RECORDS)
SHAPES = {
    **{orient: FRAME.to_json(orient=orient) for orient in ("records", "columns", "index", "split")},
    **{f"{orient} by id": FRAME.set_index("id").to_json(orient=orient) for orient in ("columns", "index", "split")},
    "table": FRAME.to_json(orient="table", index=False, indent=2),
    "values": json.dumps([list(FRAME), *FRAME.to_numpy().tolist()]),
    "lists": json.dumps(FRAME.to_dict("list")),
    "wrapped": json.dumps({"id": "all", "tags": [{"name": "x"}], "data": RECORDS}),
    "wrapped twice": json.dumps({"success": True, "data": {"memes": RECORDS}}, indent=1),
    "wrapped with fields": json.dumps({"id": "all", "caption": "all", "boxes": 2, "memes": RECORDS}),
    "only wrapped twice": json.dumps({"data": {"memes": RECORDS}}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_shapes_of_json(tmp_path, shape):
    assert rows_of(tmp_path, SHAPES[shape]) == RECORDS


@pytest.mark.parametrize("indent", [None, 2])
def test_a_lone_record_is_one_row(tmp_path, indent):
    record = {"id": "a", "caption": "owl", "objects": [{"id": 1}, {"id": 2}]}
    assert captions(tmp_path, json.dumps(record, indent=indent)) == ["owl"]
    assert captions(tmp_path, json.dumps({"caption": "owl", "boxes": RECORDS}, indent=indent)) == ["owl"]


def test_ids_that_pandas_keeps_as_a_range(tmp_path):
    frame = pd.DataFrame({"caption": ["a", "b"]}, pd.RangeIndex(101, 300, 104, name="id"))
    assert [cells["id"] for cells in rows_of(tmp_path, frame.to_parquet())] == ["101", "205"]


def test_two_lists_that_fit_are_refused(tmp_path):
    with pytest.raises(InputError, match="'train', 'test'"):
        rows_of(tmp_path, json.dumps({"train": RECORDS, "test": RECORDS}))


@given(st.lists(st.text("ab '\",\\[]é\n", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=4))
def test_boxes_as_json_python_and_numpy_write_them(boxes):
    objects = json.dumps([{"text": box, "x": 1} for box in boxes])
    for cell in (json.dumps(boxes), str(boxes), str(tuple(boxes)), str(np.array(boxes, object))):
        assert parse_boxes(cell) == boxes_of_caption(cell) == parse_boxes(objects) == boxes


def test_brackets_alone_make_no_list():
    for caption in ("[laughs]", "[1]", "[]", "('tis true)"):
        assert boxes_of_caption(caption) == [caption]
    assert parse_boxes("[nan, np.str_('nan np.str_')]") == ["", "nan np.str_"]
    for cell in ("['a' ... 'z']", "[10, 20, 30, 40]"):
        with pytest.raises(RowError, match="not a list of texts"):
            parse_boxes(cell)
