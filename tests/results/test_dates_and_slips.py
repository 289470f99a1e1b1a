"""Conditions on dates, and conditions as people mistype them."""

from datetime import date, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memetrics import jobs
from memetrics.results.expressions.dates import as_dates
from memetrics.results.expressions.evaluation import matching_memes
from tests.support.data import import_rows

MEMES = [
    {"id": "a", "text": "it's one", "template": "Doge", "votes": 5, "label": 0, "at": "2019-9-3", "on": "03/09/2019"},
    {"id": "b", "text": "two", "template": "Cat", "votes": 1500, "label": 1, "at": "2019-10-01", "on": "01/10/2019"},
    {"id": "c", "text": "a \u201cb\u201d", "template": "Cat", "votes": 200, "label": 1, "at": "unknown", "on": ""},
]


@pytest.fixture(scope="module")
def matches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conditions")
    workspace = jobs.Workspace(folder / "workspace")
    import_rows(workspace, None, folder, [meme | {"posted": meme["at"], "day": meme["on"]} for meme in MEMES])
    jobs.add_labels(workspace, jobs.LabelsSettings(file=folder / "memes.csv", name="humor"))
    return lambda where: "".join(sorted(matching_memes(workspace, where).ids.to_pylist()))


FORMS = [
    "%Y-%m-%d",
    "%Y/%m/%d 00:00",
    "%d/%m/%Y",
    "%d.%m.%y",
    "%m/%d/%Y",
    "%d %b %Y",
    "%B %d, %Y",
    "%Y-%m-%dT00:00:00Z",
]


@given(st.lists(st.dates(date(2000, 1, 1), date(2030, 1, 1)), max_size=5), st.sampled_from(FORMS))
def test_a_column_in_any_usual_form_gives_its_dates(days, form):
    days = [*days, date(2019, 7, 31)]  # which shows the order of day and month
    texts = pa.chunked_array([[day.strftime(form) for day in days]])
    assert as_dates("posted", texts).to_pylist() == [datetime(day.year, day.month, day.day) for day in days]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("posted < '2019-10-01'", "a"),
        ("posted = '2019-09-03'", "a"),
        ("posted BETWEEN '2019-09-04' AND '2020-01-01'", "b"),
        ("posted >= DATE '2019-09-04'", "b"),
        ("month(posted) = 9", "a"),
        ("posted = 'unknown'", "c"),
        ("day LIKE '%/2019'", "ab"),
        ("caption = 'a \u201cb\u201d'", "c"),
        ("votes IN (5,200)", "ac"),
        ("humor", "abc"),
        ("labels.humor.label = 1", "bc"),
    ],
)
def test_what_a_condition_matches(matches, where, expected):
    assert matches(where) == expected


def test_day_and_month_that_could_be_swapped_are_refused_with_a_way_to_say_which(matches):
    with pytest.raises(jobs.InputError, match="day and month could be swapped") as refusal:
        matches("day >= '2019-09-15'")
    advice = str(refusal.value).partition("compare ")[2].partition(" in its place")[0]
    assert matches(f"{advice} >= '2019-09-15'") == "b"


@pytest.mark.parametrize(
    "written",
    [
        ("1563184800", "1568109600"),
        ("20190715", "20190910"),
        ("2019-07", "2019-09"),
        ("15/Jul/2019", "10/Sep/2019"),
        ("1/7/2019 3:00 PM", "10/9/2019 11:30 AM"),
        ("19-07-15", "19-09-10"),
    ],
)
def test_the_advice_on_a_form_that_is_not_read_works_when_pasted(workspace, tmp_path, written):
    import_rows(workspace, None, tmp_path, [{"id": n, "text": n, "posted": each} for n, each in enumerate(written)])
    with pytest.raises(jobs.InputError) as refusal:
        matching_memes(workspace, "posted >= '2019-09-01'")
    advice = str(refusal.value).partition("compare ")[2].partition(" in its place")[0]
    assert matching_memes(workspace, f"{advice} >= '2019-09-01'").ids.to_pylist() == ["1"]


@pytest.mark.parametrize("where", ["posted > '01/09/19'", "posted > 2019"])
def test_a_typed_date_must_be_whole_with_its_year_first(matches, where):
    with pytest.raises(jobs.InputError, match="with its year first"):
        matches(where)


@pytest.mark.parametrize("where", ["humor = 1", "humor <> 0", "humor > 0.5", "humor IN (1)", "humor = 'funny'"])
def test_the_set_of_some_labels_is_not_compared_as_if_it_were_their_class(matches, where):
    with pytest.raises(jobs.InputError, match=r"write labels\.humor\.label in its place"):
        matches(where)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("template = \u2018Doge\u2019", "a"),
        ("template = \u201cDoge\u201d", "a"),
        ("caption = \u2018it\u2019s two\u2019 OR votes = 200", "c"),
        ("\u201ctemplate\u201d = \u201cCat\u201d", "bc"),
        ("WHERE votes > 100", "bc"),
        ("WHERE(votes > 100)", "bc"),
        ("posted > 2019-09-15", "b"),
        ("votes > 1,000", "b"),
        ("votes BETWEEN 100 AND 1,000,000", "bc"),
        ("where template = \u2018Cat\u2019 and votes < 1,000", "c"),
    ],
)
def test_a_slip_gets_advice_that_works_when_pasted(matches, where, expected):
    with pytest.raises(jobs.InputError) as refusal:
        matches(where)
    assert matches(str(refusal.value).partition("Write: ")[2]) == expected
