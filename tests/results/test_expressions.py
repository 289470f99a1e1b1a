"""Expressions over memes, against pandas."""

import operator

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memetrics.corpus.labels import write_labels
from memetrics.corpus.schema import FINISHED, MEME, table_of
from memetrics.jobs import InputError
from memetrics.results.expressions.engine import engine
from memetrics.results.expressions.evaluation import matching_memes
from memetrics.storage.parquet import parquet_bytes
from tests.support.cli import memetrics
from tests.support.known_memes import CLASSES, T, build, build_with_leaks, ids_where, stored


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return build_with_leaks(tmp_path_factory.mktemp("known"))


CONDITIONS = {
    "template == 't0' -- a comment": T.template == "t0",
    "template = 'it''s'": T.template == "it's",
    "template IS NULL": T.template.isna(),
    "meme_id = '007'": T.meme_id == "007",
    "caption ILIKE 'one c%'": (T.upper == "One") & (T.lower == "cat"),
    "upper(lower) = 'DOG' AND upper = boxes[1] AND source_upper = 'x'": T.lower == "dog",
    "len(list_filter(boxes, lambda box: box = 'two')) > 0": T.upper == "two",
    "NOT finished AND NOT synthetic": ~T.finished,
    "NOT Votes > 10": T.votes <= 10,
    "votes > avg(votes) OVER ()": T.votes > T.votes.mean(),
    "year in [2019, 2020]": T.number.isin([2019, 2020]),
    "year > 2019": T.number > 2019,
    "year = '2019' OR year = 2020 OR year = 'unknown'": T.year.isin(["2019", "2020", "unknown"]).mask(T.year.isna()),
    "year BETWEEN 1000 AND 2020 AND year LIKE '%9'": T.number == 2019,
    "coalesce(year, 0) < 1000": T.number.fillna(0) < 1000,
    "width > height": T.width.astype(float) > T.height.astype(float),
    "width / height > 1.2": T.width.astype(float) / T.height.astype(float) > 1.2,
    "code = '007'": T.code == "007",
    "code = '7' AND \"posted by\" = 'me'": T.code == "7",
    "TRY_CAST(code AS DOUBLE) = 7": T.code != "70",
    "labels.topic.label IN ('cat', 'sea-lion')": T.topic != "dog",
    "labels.topic.split = 'train' AND sets.memes": (T.split == "train") & T.verdict.isin(["CM", "MI"]),
    "split = 'test' AND NOT leaked": (T.split == "test") & ~T.leaked,
    'labels."is.funny".label = 1': T.funny == 1,
    "labels.\"is.funny\".label = '0'": T.funny == 0,
    "score <= -0.5": T.score <= -0.5,
    "verdicts.memes.verdict <> 'nMM' AND confidence > 0.5 AND family = 'f'": (T.verdict != "nMM")
    & (T.confidence > 0.5),
    "predictions.first.class = 1": T.probability > 0.5,
    'predictions.first.class <> labels."is.funny".label': (T.probability > 0.5) != (T.funny == 1),
    "probability < 0.3": T.probability < 0.3,
    'predictions.second."probability_sea-lion" > 0.7 AND probability_cat = 0': T.probability > 0.7,
    'sets."best-1" AND NOT memes': T.best & ~T.verdict.isin(["CM", "MI"]),
    '"best-1"': T.best,
}


@pytest.mark.parametrize("where", CONDITIONS)
def test_an_expression_chooses_what_pandas_does(known, where):
    assert sorted(matching_memes(known, where).ids.to_pylist()) == ids_where(CONDITIONS[where]) != []


ORDERS = {"<": operator.lt, ">=": operator.ge, "=": operator.eq, "!=": operator.ne}
VALUES = [
    ("votes", T.votes, range(20)),
    ("year", T.number, [999, 2019, 2020.5]),
    ("year", T.year, ["2019", "unknown"]),
    ("labels.topic.label", T.topic, CLASSES),
    ('labels."is.funny".label', T.funny, [0, 1]),
    ("verdict", T.verdict, ["CM", "TS"]),
    ("predictions.first.probability", T.probability, [0.3, 0.6]),
    ('sets."best-1"', T.best, [True, False]),
]
COMPARISONS = [
    (f"{name} {sign} {value!r}", compare(column, value).astype("boolean"))
    for name, column, values in VALUES
    for value in values[:3]
    for sign, compare in ORDERS.items()
]


def combined(parts):
    return st.one_of(
        st.builds(lambda a: (f"NOT ({a[0]})", ~a[1]), parts),
        st.builds(lambda a, b: (f"({a[0]}) AND ({b[0]})", a[1] & b[1]), parts, parts),
        st.builds(lambda a, b: (f"({a[0]}) OR ({b[0]})", a[1] | b[1]), parts, parts),
    )


@given(st.recursive(st.integers(0, len(COMPARISONS) - 1).map(lambda n: COMPARISONS[n]), combined, max_leaves=6))
def test_any_combination_follows_three_valued_logic(known, case):
    where, expected = case
    matches = matching_memes(known, where)
    assert (sorted(matches.ids.to_pylist()), matches.undecided) == (ids_where(expected), expected.isna().sum())


MISTAKES = {
    "": "is empty",
    "votes >": "syntax error",
    "votes > 1 finished": "'finished' left over",
    "true; DROP TABLE memes": "more than one statement",
    "true FROM memes": "FROM clause",
    "true, false": "single expression",
    "true) OR (true": "syntax error",
    "EXISTS (SELECT 1)": "subquery",
    "votes = 1 OR 2": "x IN (a, b)",
    "votes + 1": "not true or false",
    "1" + " + 1" * 900 + " > 0": "nests too deeply",
    "vots > 1": "Did you mean 'votes'?",
    "label.topic.split = 'train'": "Did you mean 'labels'?",
    "lenght(caption) > 1": "lenght",
    'template = "t0"': "single quotes: 't0'",
    'template = "memes"': "'single quotes'",
    "sets.best-1": 'write sets."best-1"',
    "sets.true-memes": 'write sets."true-memes"',
    "labels.v1.2.label = 1": 'write labels."v1.2"',
    "best-1": 'write "best-1"',
    "predictions.second.probability_sea-lion > 0.5": "double quotes",
    "sets.meme": "Did you mean 'memes'?",
    "labels.topics.label = 'cat'": "Did you mean 'topic'?",
    "labels.topic = 'cat'": "Choose from 'label'",
    'labels."is.funny".split IS NULL': "no field 'split'",
    "predictions.third.class = 'cat'": "the commands predict, evaluate and ask",
    "label = 1": "could mean 'labels.is.funny.label', 'labels.topic.label'",
    "labels.topic.label <> 'cats'": "Did you mean 'cat'?",
    "labels.topic.label = 1": "Choose from 'cat', 'dog'",
    'labels."is.funny".label IN (1, 2)': "never '2'",
    "split = 'validation' OR true": "Choose from 'dev', 'test', 'train'",
    "verdict not in ['MI', 'meme']": "never 'meme'",
    "verdict != 'cm'": "Did you mean 'CM'?",
    "predictions.second.class != 'cow'": "never 'cow'",
    "code = 7": "such as '007'",
    "meme_id = 7": "'single quotes'",
    "caption > 3": "holds text",
    "votes > 1000": f"Left out {T.votes.isna().sum()} memes",
}


@pytest.mark.parametrize("where", MISTAKES, ids=lambda where: where[:50])
def test_a_bad_expression_is_explained_and_changes_nothing(known, where):
    before = stored(known)
    outcome = memetrics("set", "best-1", "--where", where, "-w", known.url)
    assert outcome.status == 2
    assert MISTAKES[where] in outcome.json["error"]
    assert stored(known) == before


def test_neither_an_expression_nor_its_engine_reads_a_file_or_a_variable(known, tmp_path):
    (file := tmp_path / "mine.csv").write_text("meme_id\n007\n")
    mine = pa.table({"meme_id": ["007"]})  # noqa: F841
    with pytest.raises(InputError, match="subquery"):
        matching_memes(known, f"meme_id IN (SELECT meme_id FROM read_csv('{file}'))")
    assert duckdb.connect().sql(f"FROM read_csv('{file}')").fetchall() == [("007",)]
    for statement, cause in [
        (f"FROM read_csv('{file}')", "disabled"),
        (f"COPY (SELECT 1) TO '{tmp_path}/out.csv'", "disabled"),
        ("FROM mine", "does not exist"),
        ("SET autoload_known_extensions = true", "locked"),
    ]:
        with pytest.raises(InputError, match=cause), engine("") as database:
            database.execute(statement).fetchall()
    assert list(tmp_path.iterdir()) == [file]
    settings = ["enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions"]
    assert len(matching_memes(known, " OR ".join(f"current_setting('{each}')" for each in settings)).ids) == 0


def test_a_sources_column_wins_over_a_bare_name_and_long_numbers_stay_exact(workspace):
    rows = [{"meme_id": "a", "label": "x", "a.b": str(2**60)}, {"meme_id": "b", "label": "y", "a.b": str(2**60 + 1)}]
    old = table_of(rows, pa.schema([field for field in MEME if field.name != FINISHED]))
    workspace.write("memes/000000-000000000000.parquet", parquet_bytes(old))
    write_labels(workspace, "h", pa.table({"meme_id": ["a", "b"], "label": [0, 1], "score": [0.0, 1.0]}))
    for where in ["label = 'y'", "labels.h.label = 1 AND NOT finished", f'"a.b" = {2**60 + 1}']:
        assert matching_memes(workspace, where).ids.to_pylist() == ["b"]


def test_leaks_must_have_been_looked_for(workspace):
    with pytest.raises(InputError, match="memetrics leakage --labels topic"):
        matching_memes(build(workspace), "NOT labels.topic.leaked")
