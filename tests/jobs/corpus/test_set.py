"""`set` and its expressions, against pandas."""

import operator

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memetrics.corpus.labels import read_labels, write_labels
from memetrics.corpus.memes import add_memes
from memetrics.corpus.predictions import keep_predictions
from memetrics.corpus.schema import FINISHED, MEME, table_of
from memetrics.corpus.sets import read_set, write_set
from memetrics.jobs import InputError, SetSettings, Workspace, make_set, run_job
from memetrics.results.expressions.engine import engine
from memetrics.results.expressions.evaluation import matching_memes
from memetrics.results.leakage import save_leaks
from memetrics.results.verdicts import save_verdicts
from memetrics.storage.parquet import parquet_bytes, read_note
from tests.support.cli import memetrics

CLASSES = ["cat", "dog", "sea-lion"]


def truth(count=120):
    """Returns all that the workspace is to know, a row for each meme."""
    rng = np.random.default_rng(0)

    def some(values, missing=0.0):
        return pd.Series(rng.choice(values, count)).convert_dtypes().mask(rng.random(count) < missing)

    frame = pd.DataFrame(
        {
            "meme_id": [f"{number:03}" for number in range(count)],
            "template": some(["t0", "t1", "it's"], 0.1),
            "upper": some(["One", "two"]),
            "lower": some(["cat", "dog"]),
            "votes": some(range(20), 0.2),
            "finished": some([True, False]),
            "year": some(["999", "2019", "2020", "2021", "unknown"], 0.1),
            "code": some(["007", "7", "70"]),
            "width": some(["9", "10.5", "100"]),
            "height": some(["20", "8"]),
            "topic": some(CLASSES, 0.2),
            "split": some(["train", "dev", "test"]),
            "funny": some([0, 1], 0.3),
            "score": some(np.linspace(-1, 1, 10)),
            "verdict": some(["CM", "MI", "nMM"], 0.1),
            "confidence": some([0.25, 0.75]),
            "probability": some(np.linspace(0.05, 0.95, 10), 0.4),
            "best": some([True, False]),
        }
    )
    return frame.assign(
        number=pd.to_numeric(frame["year"], errors="coerce"), leaked=(frame["split"] == "test") & frame["best"]
    )


T = truth()


def rows_of(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def build(workspace, frame=T):
    memes = [
        {key: row[key] for key in ("meme_id", "template", "votes", "year", "code", "width", "height")}
        | {"boxes": [row["upper"], row["lower"]], FINISHED: row["finished"] or None, "Posted by": "me", "upper": "x"}
        for row in rows_of(frame)
    ]
    add_memes(workspace, table_of([{"meme_id": frame["meme_id"][frame["votes"].idxmax()], "votes": 99}]))  # revised
    add_memes(workspace, table_of(memes))
    ids = frame["meme_id"].tolist()
    topics = pa.array([row["topic"] and CLASSES.index(row["topic"]) for row in rows_of(frame)], pa.int16())
    no_scores, splits = pa.nulls(len(ids), pa.float64()), frame["split"].tolist()
    labels = pa.table({"meme_id": ids, "label": topics, "score": no_scores, "split": splits})
    write_labels(workspace, "topic", labels, classes=CLASSES)
    write_labels(workspace, "is.funny", pa.table({"meme_id": ids, "label": frame["funny"], "score": frame["score"]}))
    verdicts = frame[["meme_id", "verdict", "confidence"]].rename(columns={"meme_id": "file"}).assign(family="f")
    save_verdicts(workspace, "memes", rows_of(verdicts))
    known = frame[["meme_id", "probability"]].dropna()
    binary = known.assign(**{"class": np.where(known["probability"] > 0.5, "1", "0")})
    keep_predictions(workspace, "first", "w", pa.Table.from_pylist(rows_of(binary)))
    many = known.rename(columns={"probability": "probability_sea-lion"}).assign(probability_cat=0, **{"class": "cat"})
    keep_predictions(workspace, "second", "w", pa.Table.from_pylist(rows_of(many)))
    write_set(workspace, "best-1", pa.array(frame["meme_id"][frame["best"]].tolist()))
    return workspace


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    (workspace := Workspace(tmp_path_factory.mktemp("sets"))).initialize()
    leaks = pa.table({"meme_id": T["meme_id"][T["leaked"]].tolist()})
    save_leaks(build(workspace), read_labels(workspace, "topic"), "topic", leaks)
    return workspace


def ids_where(mask):
    return T["meme_id"][mask.fillna(False)].tolist()


def stored(workspace):
    return {key: workspace.read(key) for folder in workspace.folders("") for key in workspace.keys(folder)}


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
    "predictions.third.class = 'cat'": "`memetrics predict`",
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
    workspace.write("memes/000000.parquet", parquet_bytes(old))
    write_labels(workspace, "h", pa.table({"meme_id": ["a", "b"], "label": [0, 1], "score": [0.0, 1.0]}))
    for where in ["label = 'y'", "labels.h.label = 1 AND NOT finished", f'"a.b" = {2**60 + 1}']:
        assert matching_memes(workspace, where).ids.to_pylist() == ["b"]


def test_leaks_must_have_been_looked_for(workspace):
    with pytest.raises(InputError, match="memetrics leakage --labels topic"):
        matching_memes(build(workspace), "NOT labels.topic.leaked")


def test_a_set_is_narrowed_counted_and_says_how_it_was_made(workspace):
    outcome = memetrics("set", "liked", "--where", "votes > 5", "--set", "best-1", "-w", build(workspace).url)
    expected, undecided = ids_where(T.best & (T.votes > 5)), (T.best & T.votes.isna()).sum()
    assert outcome.json == {"name": "liked", "memes": len(expected), "matched": len(expected), "undecided": undecided}
    assert sorted(read_set(workspace, "liked").to_pylist()) == expected
    assert read_note(workspace, "sets/liked.parquet")["settings"].items() >= {("where", "votes > 5"), ("set", "best-1")}
    assert make_set(workspace, SetSettings(name="liked")).memes == len(T)


def test_a_sample_depends_on_its_seed_alone_and_favours_no_meme(workspace):
    def drawn(where, seed):
        make_set(where, SetSettings(name="some", where="split = 'train'", sample=20, seed=seed))
        return read_set(where, "some").to_pylist()

    (other := workspace.below("other")).initialize()
    assert drawn(build(workspace), 1) == drawn(build(other, T[::-1].reset_index()), 1) != drawn(workspace, 2)
    samples, train = [drawn(workspace, seed) for seed in range(40)], ids_where(T.split == "train")
    assert {len(set(sample)) for sample in samples} == {20}
    shares = pd.Series(np.concatenate(samples)).value_counts() / len(samples)
    assert shares.to_dict() == pytest.approx(dict.fromkeys(train, 20 / len(train)), abs=0.3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("new --sample 121", "from 120 memes"),
        ("new --sample 2 --sample-like memes", "not both"),
        ("new --sample-like mems", "Sets come from `memetrics set`"),
        ("new --sample-like nothing", "'nothing' is empty"),
        ("new --set nothing --where year>1", "'nothing' is empty"),
        ("topic", "belongs to the labels"),
        ("memes", "belongs to the identifications"),
    ],
)
def test_a_set_that_cannot_be_made_is_refused(known, arguments, message):
    write_set(known, "nothing", pa.array([], pa.string()))
    before, outcome = stored(known), memetrics("set", *arguments.split(), "-w", known.url)
    assert (outcome.status, stored(known)) == (2, before)
    assert message in outcome.json["error"]


def test_labels_cannot_take_a_made_sets_name(workspace, tmp_path):
    (tmp_path / "labels.csv").write_text("id,label\n007,1\n")
    make_set(build(workspace), SetSettings(name="mine"))
    assert memetrics("labels", tmp_path / "labels.csv", "--name", "mine", "-w", workspace.url).status == 2
    assert len(read_set(workspace, "mine")) == len(T)


JOB = """
[[steps]]
run = "set"
name = "true-memes"
where = "labels.topic.split = 'train' AND sets.memes"

[[steps]]
run = "set"
name = "random-1"
where = '''{}'''
sample_like = "true-memes"
seed = 1
"""


def test_a_job_draws_a_random_set_of_the_true_memes_size(workspace, tmp_path):
    (tmp_path / "job.toml").write_text(JOB.format("labels.topic.split = 'train'"))
    run_job(tmp_path / "job.toml", build(workspace))
    true, random = (set(read_set(workspace, name).to_pylist()) for name in ("true-memes", "random-1"))
    assert true == set(ids_where((T.split == "train") & T.verdict.isin(["CM", "MI"]))) != random
    assert len(random) == len(true)
    assert random < set(ids_where(T.split == "train"))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("votes >", "syntax error"),
        ("sets.true-memes", "double quotes"),
        ('sets."true-meme"', "Did you mean 'true-memes'"),
        ("labels.topics.label = 1", "Did you mean 'topic'"),
        ("verdicts.other.verdict = 'CM'", "No earlier step"),
    ],
)
def test_the_job_check_reads_expressions(known, tmp_path, where, message):
    (tmp_path / "job.toml").write_text(JOB.format(where))
    with pytest.raises(InputError, match=rf"Step 2 \(set\).*{message}"):
        run_job(tmp_path / "job.toml", known, dry_run=True)
