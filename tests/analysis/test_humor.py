import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression

from memetrics.analysis.humor.folds import grouped_folds, split
from memetrics.analysis.humor.heads import fit_linear, fit_mlp
from memetrics.analysis.humor.results import summarize, template_interval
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


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    x = rng.normal(3, 2, (600, 8)).astype(np.float32)
    return x, np.arange(600) % 10


def test_the_split_is_eight_one_one_and_scaled_by_training_rows_alone(problem):
    x, folds = problem
    data = split(x, folds, folds, 9)
    assert (set(data.train_y), set(data.validation_y), len(data.test_x)) == (set(range(1, 9)), {0}, 60)
    train = x[(folds > 0) & (folds < 9)]
    np.testing.assert_allclose(data.test_x, (x[folds == 9] - train.mean(0)) / train.std(0), atol=1e-4)


def test_the_mlp_learns_what_no_line_can_and_repeats_with_its_seed(problem):
    x, folds = problem
    y = ((x[:, 0] > 3) ^ (x[:, 1] > 3)).astype(np.int64)
    data = split(x[:, :2], y, folds, 0)
    fit = fit_mlp(data, seed=0, epochs=10, batch_size=32)
    assert np.mean((fit.probabilities > 0.5) == y[folds == 0]) > 0.85
    # Stopping at the chosen epoch must give the very predictions that were kept.
    np.testing.assert_array_equal(fit_mlp(data, 0, int(fit.chosen), 32).probabilities, fit.probabilities)
    assert not np.array_equal(fit_mlp(data, 1, int(fit.chosen), 32).probabilities, fit.probabilities)


def test_the_linear_head_is_logistic_regression_at_the_penalty_it_reports(problem):
    x, folds = problem
    data = split(x, (x[:, 0] + x[:, 1] > 7).astype(np.int64), folds, 0)
    fit = fit_linear(data)
    expected = LogisticRegression(C=fit.chosen, tol=1e-8).fit(data.train_x, data.train_y)
    np.testing.assert_allclose(fit.probabilities, expected.predict_proba(data.test_x)[:, 1], atol=0.01)
    assert fit.validation_accuracy > 0.9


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
    results = summarize(predictions(right, labels))
    per_fold = [right["good"][np.arange(1000) // 10 % 10 == fold].mean() for fold in range(10)] * 2
    good = results.models["good"]
    assert (good.accuracy, good.stderr, good.fits) == pytest.approx((np.mean(per_fold), stats.sem(per_fold), 20))
    per_template = right["good"].reshape(100, 10).mean(axis=1)
    assert good.interval == pytest.approx(
        stats.t.interval(0.95, 99, per_template.mean(), stats.sem(per_template)), abs=0.003
    )
    assert (results.majority, good.shuffled) == pytest.approx((0.6, 0.6))
    assert (good.verdict, results.models["lazy"].verdict) == ("better than chance", "no better than chance")
    [difference] = results.differences
    assert (difference.difference, difference.verdict) == (pytest.approx(right["good"].mean() - 0.6), "good is better")


def test_more_seeds_do_not_narrow_the_interval():
    labels = np.arange(200) % 2
    right = {"model": np.random.default_rng(0).random(200) < 0.55}
    few, many = (summarize(predictions(right, labels, seeds)).models["model"] for seeds in (1, 8))
    assert many.stderr < few.stderr / 2
    assert many.interval == pytest.approx(few.interval)


def test_the_interval_widens_when_a_templates_memes_agree():
    groups = pd.Series(np.arange(400) // 20)
    clumped, mixed = (np.ptp(template_interval(values % 2, groups)) for values in (groups, pd.Series(range(400)) // 3))
    assert clumped > 4 * mixed
