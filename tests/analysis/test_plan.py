"""The plan of folds, the choice of splits and the matching of classes, on tables alone."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from memetrics.analysis.learning.folds import Fold
from memetrics.analysis.learning.heads import HEADS
from memetrics.results.training import batches, defaults
from memetrics.results.training.class_matching import match_classes
from memetrics.results.training.plan import Labels, plan_folds
from memetrics.results.training.splits import memes_to_test, memes_to_train
from memetrics.storage.errors import InputError

ROWS = np.arange(120)
TEMPLATE = ROWS // 4
LABELS = Labels("humor", ["dull", "funny"])
SPLIT = np.repeat(["train", "dev", "test"], [80, 20, 20])
NO_DEV = np.where(SPLIT == "dev", "train", SPLIT)


def memes(label=ROWS % 2, score=None, **columns):
    """120 memes on 30 templates. A meme's id is its row's number."""
    return pa.table(
        {
            "meme_id": ROWS,
            "group": pa.array(TEMPLATE.astype(str)).dictionary_encode(),
            "label": pa.array(label, pa.int16()),
            "score": pa.nulls(120, pa.float64()) if score is None else score,
            "copy": ROWS,
            "finished_image": np.zeros(120, np.uint64),
        }
        | columns
    )


def roles(plan, fold):
    """Returns the rows that a fit trains on, tunes on and is tested on."""
    ids = plan.memes["meme_id"].to_numpy()
    number = plan.memes["fold"].to_numpy()
    tuning = set(ids[number == fold.tuning])
    test = set(ids[number == fold.test])
    return set(ids) - tuning - test, tuning, test


def rows_of(name, split=SPLIT):
    return set(ROWS[split == name])


def test_each_meme_is_tested_once_by_a_fit_that_saw_nothing_of_its_template():
    plan = plan_folds(memes(), LABELS, HEADS["linear"], folds=5)
    tested = []
    for fold in plan.folds:
        parts = roles(plan, fold)
        assert [len(part) for part in parts] == [72, 24, 24]
        assert sum(len(set(TEMPLATE[list(part)])) for part in parts) == 30
        tested += parts[2]
    assert sorted(tested) == list(ROWS)


def test_a_model_to_save_is_one_fit_that_is_tuned_on_a_tenth_and_tested_on_nothing():
    plan = plan_folds(memes(), LABELS, HEADS["linear"], folds=None)
    assert plan.folds == [Fold(test=None, tuning=0)]
    assert [len(part) for part in roles(plan, plan.folds[0])] == [108, 12, 0]


def test_official_splits_are_followed_and_labels_are_shuffled_within_each():
    plan = plan_folds(memes(split=SPLIT), LABELS, HEADS["linear"], folds=5)
    [fold] = plan.folds
    assert roles(plan, fold) == (rows_of("train"), rows_of("dev"), rows_of("test"))
    assert plan.learnt_from == 80
    stand_in = plan.memes["stand_in"].to_numpy()
    assert sorted(stand_in) == list(ROWS) != list(stand_in)
    assert list(SPLIT[stand_in]) == list(SPLIT)


def test_without_a_validation_split_a_part_of_training_tunes():
    plan = plan_folds(memes(split=NO_DEV), LABELS, HEADS["linear"], folds=5)
    training, tuning, test = roles(plan, plan.folds[0])
    assert training | tuning == rows_of("train", NO_DEV)
    assert (len(tuning), test) == (12, rows_of("test"))


@pytest.mark.parametrize(("folds", "used"), [(5, ["train", "test"]), (None, ["train"])])
def test_a_head_on_scores_is_not_given_the_validation_split(folds, used):
    plan = plan_folds(memes(split=SPLIT), LABELS, HEADS["regression"], folds)
    assert plan.memes["meme_id"].to_pylist() == list(ROWS[np.isin(SPLIT, used)])


def test_a_train_set_limits_training_and_moves_no_test_meme():
    everything = plan_folds(memes(), LABELS, HEADS["linear"], folds=5)
    limited = plan_folds(memes(teaches=ROWS % 4 < 2), LABELS, HEADS["linear"], folds=5)
    assert limited.memes["fold"] == everything.memes["fold"]
    assert limited.learnt_from == 60
    by_splits = plan_folds(memes(teaches=ROWS < 40, split=SPLIT), LABELS, HEADS["linear"], folds=5)
    assert roles(by_splits, by_splits.folds[0]) == (set(range(40)), rows_of("dev"), rows_of("test"))


@pytest.mark.parametrize(
    ("table", "head", "message"),
    [
        (memes(np.ones(120, int)), "linear", "All 120 usable memes are class funny in 'humor'"),
        (memes((ROWS < 100) * (ROWS % 2), split=SPLIT), "linear", "of the split 'test' are class dull"),
        (memes(TEMPLATE % 2), "ranking", "would learn nothing"),
        (memes(weight=np.zeros(120)), "regression", "the weight 0"),
        (memes(teaches=ROWS < 4), "linear", "Some folds have no meme"),
    ],
)
def test_memes_that_can_teach_nothing_are_refused(table, head, message):
    with pytest.raises(InputError, match=message):
        plan_folds(table, LABELS, HEADS[head], folds=5)


def test_batches_hold_whole_templates_of_one_fold(monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_ROWS", 10)
    plan = plan_folds(memes(), LABELS, HEADS["ranking"], folds=5)
    table, sizes = batches.cut_into_batches(plan, HEADS["ranking"])
    assert sizes == {fold: [8, 8, 8] for fold in range(5)}
    ids = table["meme_id"].to_numpy()
    assert list(plan.memes["fold"].to_numpy()[ids]) == list(np.repeat(range(5), 24))
    assert [len(set(TEMPLATE[batch])) for batch in ids.reshape(15, 8)] == [2] * 15


@pytest.mark.parametrize(
    ("split", "inside_train", "kept"),
    [(None, False, {"train", "dev", "test"}), (None, True, {"train"}), ("validation", False, {"train", "dev"})],
)
def test_cv_keeps_the_splits_that_it_needs(split, inside_train, kept):
    table, _ = memes_to_test(memes(split=SPLIT), "humor", split=split, inside_train=inside_train)
    assert set(table["split"].to_pylist()) == kept


def test_train_counts_the_memes_that_it_leaves_out():
    table = memes(split=[*SPLIT[:-5], *[None] * 5])
    assert memes_to_train(table, "humor", HEADS["linear"])[1] == {"of the split 'test'": 15, "in no split": 5}
    assert memes_to_train(table, "humor", HEADS["ranking"])[1]["of the split 'dev'"] == 20


@pytest.mark.parametrize(
    ("table", "finished", "heads"),
    [
        (memes(), [], ("mlp", "ranking")),
        (memes(split=SPLIT), [], ("ranking", "ranking")),
        (memes(TEMPLATE % 2), [], ("mlp", "linear")),
        (memes(TEMPLATE % 2, score=TEMPLATE * 1.0), [], ("mlp", "regression")),
        (memes(TEMPLATE % 2), ROWS, ("fusion", "fusion")),
        (memes(TEMPLATE % 2, weight=np.ones(120)), ROWS, ("regression", "regression")),
    ],
)
def test_the_default_heads_follow_from_the_labels(table, finished, heads):
    cache = SimpleNamespace(finished=pa.array(finished, pa.int64()))
    assert (defaults.head_to_test(cache, table, 2), defaults.head_to_train(cache, table, 2)) == heads


def test_classes_match_by_name_whatever_their_case_and_order_and_merge_by_a_map():
    matrix = match_classes(["Safe", "mild", "severe"], ["bad", "safe"], {"mild": "bad", "severe": "bad"})
    assert matrix.tolist() == [[0, 1], [1, 0], [1, 0]]


def test_classes_of_other_names_are_never_paired_by_guess():
    with pytest.raises(InputError, match="--map 'not funny=CLASS' --map funny=CLASS"):
        match_classes(["not funny", "funny"], ["0", "1"], {})
