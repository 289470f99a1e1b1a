import csv
import gzip
import io
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from memetrics.storage.errors import InputError, RowError
from memetrics.storage.tables import csv_text, open_table, read_sheet
from memetrics.storage.tables.numbers import parse_count, parse_number
from memetrics.storage.tables.values import parse_flag, parse_id

FIELDS = {"id": ("meme_id", "id"), "caption": ("caption", "text")}
ROWS = [{"id": "007", "caption": "NA"}, {"id": "7", "caption": "null"}, {"id": "x", "caption": 'a, "b";\tc\nnext é'}]


def read(path, data=None, chosen=None):
    if data is not None:
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
    table = open_table(str(path), FIELDS, chosen)
    return table, list(table.rows)


def delimited(rows, delimiter=",", line_end="\r\n"):
    text = io.StringIO()
    writer = csv.DictWriter(text, ["id", "caption"], delimiter=delimiter, lineterminator=line_end)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for cells in (["Survey"], [], ["id", "caption"], *(list(row.values()) for row in rows)):
        sheet.append(cells)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


FORMS = {
    "csv": delimited(ROWS),
    "tsv in UTF-16": delimited(ROWS, "\t").encode("utf-16"),
    "semicolons in Windows-1252": delimited(ROWS, ";").encode("cp1252"),
    "a mark and old Mac line ends": delimited(ROWS, line_end="\r\n").replace("\r\n", "\r").encode("utf-8-sig"),
    "a title and empty rows": "Memes, batch 2\n,\n\n" + delimited(ROWS) + ",\n\n",
    "a sep line": "sep=;\n" + delimited(ROWS, ";"),
    "two files joined": delimited(ROWS[:1]) + delimited(ROWS[1:]),
    "gzip": gzip.compress(delimited(ROWS).encode()),
    "JSON Lines": "\n".join(map(json.dumps, ROWS)),
    "a JSON array": json.dumps(ROWS),
    "Parquet": pd.DataFrame(ROWS).to_parquet(),
    "xlsx": workbook(ROWS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_text(tmp_path, form):
    _, rows = read(tmp_path / "misnamed.dat", FORMS[form])
    assert [row.cells for row in rows] == ROWS
    assert not any(row.problem for row in rows)


cell = st.text(st.sampled_from("ab ,;\t|\"'\né€\u2028"), min_size=1).map(str.strip).filter(bool)


@given(
    rows=st.lists(st.fixed_dictionaries({"id": cell, "caption": cell}), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_the_csv_module_writes_reads_back(tmp_path_factory, rows, delimiter, encoding):
    # In a TSV, a cell whose every line is a whole row is taken for stray quotes.
    assume(delimiter != "\t" or not any({*"\t\n"} <= {*"".join(row.values())} for row in rows))
    _, found = read(tmp_path_factory.getbasetemp() / "t.csv", delimited(rows, delimiter).encode(encoding))
    assert [row.cells for row in found] == rows


def test_rows_know_their_line_and_a_stray_quote_swallows_nothing(tmp_path):
    text = 'id,caption\n1,"two\nlines"\n\n2,"unclosed\n3,fine\n4,too,many\n5\n6,"hi" she said\n'
    _, rows = read(tmp_path / "t.csv", text)
    assert [(row.line, row.cells.get("caption"), bool(row.problem)) for row in rows] == [
        (2, "two\nlines", False),
        (5, '"unclosed', False),
        (6, "fine", False),
        (7, "too", True),
        (8, None, False),
        (9, '"hi" she said', False),
    ]


def test_a_bad_json_line_costs_one_row(tmp_path):
    _, rows = read(tmp_path / "t.jsonl", '{"id": 12.0}\n{oops\n[1]\n{"id": "b"}\n')
    assert [row.cells.get("id") for row in rows if not row.problem] == ["12", "b"]
    assert [row.line for row in rows if row.problem] == [2, 3]


def test_headers_match_in_any_case_and_the_users_choice_wins(tmp_path):
    path = tmp_path / "t.csv"
    table, _ = read(path, " Meme ID ,TEXT,Words\n1,a,b\n")
    assert table.columns == {"id": "Meme ID", "caption": "TEXT"}
    assert read(path, chosen={"caption": "words", "id": ""})[0].columns == {"caption": "Words"}


@pytest.mark.parametrize(
    ("data", "chosen", "message"),
    [
        ("", None, "is empty"),
        ("id,caption\n1,a\n", {"caption": "captoin"}, "Did you mean 'caption'"),
        ("id,caption\n1,a\n", {"captoin": "caption"}, "unknown field"),
        ("id,caption,caption\n1,a,b\n", None, "several columns"),
        (b"id,caption\n1,\xc3\xa9\n2,\xff\n", None, "line 3"),
        (b"PK\x03\x04 cut short", None, "damaged"),
        (b"PAR1 cut short", None, "damaged"),
        (b"\xd0\xcf\x11\xe0", None, "xlsx"),
    ],
)
def test_unreadable_tables_name_their_cause(tmp_path, data, chosen, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.csv", data, chosen)


def test_values_as_spreadsheets_spell_them():
    assert [parse_id(text) for text in ("007", "12.0", "1e5", "1.50")] == ["007", "12", "1e5", "1.50"]
    counts = ["1,234", "1.234", "1 234 567", "12.0", "-3", "N/A", "1e+05", "1,234E+03"]
    assert [parse_count(text, "votes") for text in counts] == [1234, 1234, 1234567, 12, -3, None, 100_000, 1234]
    assert [parse_number(text, "score") for text in ("0,5", "-0.25", "1e-2", "")] == [0.5, -0.25, 0.01, None]
    assert [parse_flag(text, "label") for text in ("YES", "False", "1.0", "")] == [True, False, True, None]


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (parse_count, "1.5"),
        (parse_count, "9" * 30),
        (parse_count, "1.25E+01"),
        (parse_number, "inf"),
        (parse_number, "1,23.5"),
        (parse_flag, "2"),
    ],
)
def test_doubtful_values_are_refused(parse, text):
    with pytest.raises(RowError):
        parse(text, "field")


@pytest.mark.parametrize(("text", "advice"), [("1.23457E+11", "as text"), ("#N/A", "formula"), ("#REF!", "formula")])
def test_an_id_that_a_spreadsheet_spoilt_is_refused(text, advice):
    with pytest.raises(RowError, match=advice):
        parse_id(text)


def test_a_caption_that_reads_like_a_header_is_a_caption(tmp_path):
    table, rows = read(tmp_path / "t.csv", "meme_id,words\n1,a\nid,text\n3,c\n")
    assert (table.headers, len(rows)) == (["meme_id", "words"], 3)


def test_parquet_text_stored_as_bytes(tmp_path):
    _, [row] = read(tmp_path / "t.parquet", pd.DataFrame([{"id": b"007", "caption": "é".encode()}]).to_parquet())
    assert row.cells == {"id": "007", "caption": "é"}


def test_two_sheets_that_fit_are_refused(tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(workbook(ROWS)))
    book.copy_worksheet(book.worksheets[1])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        read(tmp_path / "t.xlsx")


@given(st.lists(st.text("'=+-@ ,\"\n1.a", max_size=6).map(str.strip).filter(bool), min_size=1, max_size=8))
def test_a_written_csv_holds_no_formula_and_reads_back_exactly(tmp_path_factory, cells):
    text = csv_text(["meme_id", "caption"], enumerate(cells))
    for _, cell in csv.reader(io.StringIO(text)):
        assert cell[0] not in "=@+-" or cell[1:].replace(".", "", 1).isdigit()
    path = tmp_path_factory.mktemp("written") / "table.csv"
    path.write_text(text)
    assert [row.cells["caption"] for row in read_sheet(str(path), ["meme_id", "caption"]).rows] == cells


@pytest.mark.parametrize("text", ["1,200.5", "1.200,5", "1 200.5", "1\N{NO-BREAK SPACE}200,5", "1'200.5", "1200,5"])
def test_numbers_may_group_their_thousands(text):
    assert parse_number(text, "the time") == 1200.5
