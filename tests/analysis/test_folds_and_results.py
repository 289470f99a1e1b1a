import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from memetrics.analysis.learning.folds import grouped_folds, subsample
from memetrics.analysis.learning.resampling import template_interval
from memetrics.analysis.learning.results import score_recipes
from memetrics.storage.errors import InputError


@given(st.lists(st.integers(1, 30), min_size=10, max_size=60))
def test_folds_keep_templates_whole_and_differ_by_less_than_one(sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    folds = grouped_folds(groups, 10)
    assert all(len(set(folds[groups == group])) == 1 for group in range(len(sizes)))
    loads = np.bincount(folds, minlength=10)
    assert loads.min() > 0
    assert loads.max() - loads.min() <= max(sizes)


def test_too_few_templates_name_the_option():
    with pytest.raises(InputError, match="--folds"):
        grouped_folds(np.array(list("aabbc")), 10)


def test_untested_memes_join_their_templates_fold_and_move_no_other():
    groups, tested = np.arange(300) % 17, np.arange(300) % 17 * (np.arange(300) % 3) > 0
    folds = grouped_folds(groups, 5, tested)
    np.testing.assert_array_equal(folds[tested], grouped_folds(groups[tested], 5))
    assert len(set(zip(groups, folds, strict=True))) == 17


def test_subsamples_are_nested_and_leave_no_fold_without_a_class():
    folds, has_class = np.arange(400) % 10, np.arange(400) < 10
    eighth, half, whole = (subsample(folds, has_class, share) for share in (0.125, 0.5, 1))
    assert (eighth.sum(), half.sum(), whole.sum()) == (60, 210, 400)
    assert half[eighth].all()
    assert eighth[has_class].all()


def predictions(right_by_recipe, labels, seeds=2):
    memes = pd.DataFrame({"label": labels}).assign(
        meme_id=lambda f: f.index.astype(str),
        group=lambda f: (f.index // 10).astype(str),
        fold=lambda f: f.index // 10 % 10,
    )
    frames = []
    for recipe, right in right_by_recipe.items():
        own = memes.assign(recipe=recipe, probability=np.where(right, labels, 1 - labels))
        frames += [own.assign(seed=seed, shuffled=False) for seed in range(seeds)]
        frames.append(own.assign(seed=0, shuffled=True, probability=1.0))
    return pd.concat(frames, ignore_index=True)


def test_results_against_scipy():
    rng = np.random.default_rng(0)
    labels = (np.arange(1000) % 5 < 3).astype(int)
    right = {"lazy": labels == 1, "good": rng.random(1000) < 0.8}
    results = score_recipes(predictions(right, labels))
    per_fold = [right["good"][np.arange(1000) // 10 % 10 == fold].mean() for fold in range(10)] * 2
    good = results.models["good"]
    assert (good.accuracy, good.stderr, good.fits) == pytest.approx((np.mean(per_fold), stats.sem(per_fold), 20))
    per_template = right["good"].reshape(100, 10).mean(axis=1)
    assert good.interval == pytest.approx(
        stats.t.interval(0.95, 99, per_template.mean(), stats.sem(per_template)), abs=0.003
    )
    assert (results.majority, good.shuffled) == pytest.approx((0.6, 0.6))
    assert good.verdict == "better than chance"
    assert results.models["lazy"].verdict == "a constant model, no better than chance"
    [difference] = results.differences
    assert difference.difference == pytest.approx(right["good"].mean() - 0.6)
    assert difference.verdict == "good is better; lazy is a constant model"


def test_more_seeds_do_not_narrow_the_interval():
    labels = np.arange(200) % 2
    right = {"model": np.random.default_rng(0).random(200) < 0.55}
    few, many = (score_recipes(predictions(right, labels, seeds)).models["model"] for seeds in (1, 8))
    assert many.stderr < few.stderr / 2
    assert many.interval == pytest.approx(few.interval)


def test_the_interval_widens_when_a_templates_memes_agree():
    groups = pd.Series(np.arange(400) // 20)
    clumped, mixed = (np.ptp(template_interval(values % 2, groups)) for values in (groups, pd.Series(range(400)) // 3))
    assert clumped > 4 * mixed
