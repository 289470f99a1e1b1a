import io
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memetrics.corpus.sources.entries import ReadOptions
from memetrics.corpus.sources.table import read_table
from memetrics.storage.errors import InputError, RowError
from memetrics.storage.files import find_file
from memetrics.storage.tables import Dialect, open_table
from memetrics.storage.tables.numbers import parse_count, parse_number
from tests.support.files import as_bytes


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "table").write_bytes(as_bytes(content))
        return find_file(str(tmp_path / "table"))

    return write


def scores(file, **dialect):
    table = open_table(file, {"score": ["score"]}, dialect=Dialect(**dialect))
    mark = table.decimal_mark([table.sampled("score")])
    return [parse_number(row.cells["score"], "score", mark) for row in table.rows]


def memes(file, field):
    return [entry.get("_problem") or entry[field] for entry in read_table(file, ReadOptions()).entries]


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def column(*cells, delimiter="\t"):
    return "\n".join([f"id{delimiter}score", *(f"x{delimiter}{cell}" for cell in cells)])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12,345", "0.5"], [12345, 0.5]),
        (["12,345", "0,5"], [12.345, 0.5]),
        (["1.200", "1.200.000"], [1200, 1200000]),
        (["1.200", "0.125"], [1.2, 0.125]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1 200", "1'200.5", "1.2k", "\N{MINUS SIGN}3", "1e-2", ".5"], [1200, 1200.5, 1200, -3, 0.01, 0.5]),
    ],
)
def test_a_column_settles_its_numbers(write, cells, expected):
    assert scores(write(column(*cells))) == expected


@pytest.mark.parametrize(
    "text",
    [column("1,200"), column("1.200", "980"), column("1.200", "0,5", "0.5"), column("1.200", "3.400", delimiter=";")],
)
def test_a_column_that_leaves_it_open_asks(write, text):
    with pytest.raises(InputError, match="--decimal"):
        scores(write(text))
    assert {scores(write(text), decimal=mark)[0] for mark in ("point", "comma")} == {1.2, 1200}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([{"score": 1.234}, {"score": 980}]),
        pd.DataFrame({"score": [1.234, 980]}).to_parquet(),
        workbook(["score"], [1.234], [980]),
    ],
    ids=["JSON", "Parquet", "xlsx"],
)
def test_a_stored_number_is_never_open(write, content):
    assert scores(write(content)) == scores(write(content), decimal="comma") == [1.234, 980]


def test_a_fraction_is_no_count_where_its_column_or_its_type_shows_it(write):
    assert "not a whole number" in memes(write("caption,votes\na,1.125\nb,2.5\n"), "votes")[0]
    assert "not a whole number" in memes(write('[{"caption": "a", "votes": 1.125}]'), "votes")[0]
    assert memes(write("caption,votes\na,1.200\nb,1.5k\n"), "votes") == [1200, 1500]
    assert memes(write("caption;votes\na;1.125\nb;1,5 M\nc;2m\n"), "votes") == [1125, 1_500_000, 2_000_000]


@given(st.text("0129.,' -ekM", max_size=9), st.sampled_from([None, "point", "comma"]))
def test_a_count_and_a_score_never_read_one_cell_in_two_ways(text, mark):
    try:
        readings = parse_count(text, "count", mark), parse_number(text, "score", mark)
    except RowError:
        return
    assert readings[0] == pytest.approx(readings[1])


@given(st.decimals(-(10**9), 10**9, places=3), st.sampled_from([",.", ".,", " ,", "'."]))
def test_what_a_locale_writes_reads_back(number, signs):
    text = f"{number:,}".translate(str.maketrans(",.", signs))
    assert parse_number(text, "score", "point" if signs[1] == "." else "comma") == float(number)


LONG = 1294030472427835001
FRAME = pd.DataFrame({"id": [float(LONG), 7], "caption": "a"})


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_csv(),
        FRAME.to_csv(float_format="%.1f"),
        FRAME.to_json(orient="records"),
        FRAME.to_parquet(),
        FRAME.assign(id=pd.array([2**24 + 3, 7], "float32")).to_parquet(),
        workbook(["id", "caption"], [1234567890123450, "a"], [7, "a"]),
        "id,caption\n1.294030472427835E18,a\n7,a\n",
        "id,caption\n1E+18,a\n7,a\n",
    ],
    ids=["CSV", "CSV in full", "JSON", "Parquet", "float32", "xlsx", "Java", "no point"],
)
def test_an_id_that_a_float_rounded_is_rejected(write, content):
    rounded, small = memes(write(content), "meme_id")
    assert ("rounded the id" in rounded, small) == (True, "7")


def test_an_id_with_more_zero_decimals_is_rejected_if_rounded_and_else_kept_as_typed(write):
    rounded, small = memes(write(FRAME.to_csv(float_format="%f")), "meme_id")
    assert ("rounded the id" in rounded, small) == (True, "7.000000")


def test_long_ids_are_whole_unless_they_all_end_in_zeros(write):
    exact = pd.DataFrame({"id": [LONG, LONG + 999], "caption": "a"})
    for content in (exact.to_csv(), exact.to_json(), exact.to_parquet()):
        assert memes(write(content), "meme_id") == [str(LONG), str(LONG + 999)]
    with pytest.raises(InputError, match="all end in zeros"):
        memes(write("id,caption\n1294030472427830000,a\n1394030472427840000,b\n"), "meme_id")
