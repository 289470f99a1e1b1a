"""The `set` command."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from memetrics.corpus.sets import read_set, write_set
from memetrics.jobs import InputError, SetSettings, make_set, run_job
from memetrics.storage.parquet import read_note
from tests.support.cli import memetrics
from tests.support.known_memes import T, build, build_with_leaks, ids_where, stored


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return build_with_leaks(tmp_path_factory.mktemp("known"))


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
        ("new --sample-like mems", "Sets come from the commands set"),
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
