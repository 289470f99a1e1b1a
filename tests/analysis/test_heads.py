from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from memetrics.analysis.learning.folds import NO_CLASS, Examples
from memetrics.analysis.learning.heads import HEADS
from memetrics.analysis.learning.heads.calibration import calibration
from memetrics.analysis.learning.heads.fitting import Head
from memetrics.analysis.learning.heads.ridge import Sampled, fit_ridge, targets_of
from memetrics.analysis.learning.heads.sums import Sums
from memetrics.analysis.learning.phrases import WIDTH, phrase_buckets

RNG = np.random.default_rng(0)
X, UNSEEN = RNG.normal(3, 2, (2, 600, 8)).astype(np.float32)
NOISE = RNG.normal(size=600)
GROUPS = np.arange(600) % 30
VALIDATION = GROUPS < 5


def examples(score, x=X, unclassified=0):
    centred = score - np.median(score)
    return Examples(x, np.where(abs(centred) < unclassified, NO_CLASS, centred > 0), score, GROUPS)


def fit_any(name, data, widths, weights=None, phrases_at=None):
    if not HEADS[name].on_scores:
        return Head(name, epochs=4).fit(data, VALIDATION, widths)
    weights, sums, samples = np.ones(600) if weights is None else weights, [], []
    for rows in (data.group % 4 == fold for fold in range(4)):
        own, classed = data[rows], data[rows & data.has_class]
        templates = own.group if HEADS[name].within_templates else None
        sums.append(Sums.of(own.x, targets_of(own.label, own.score, own.classes), weights[rows], templates, phrases_at))
        samples.append(Sampled(classed.x, classed.label, classed.group, weights[rows & data.has_class]))
    return fit_ridge(sums, samples, widths)


def assert_on_one_line(ours, theirs, tolerance=1e-5):
    assert np.corrcoef(ours, theirs)[0, 1] > 1 - tolerance


@pytest.mark.parametrize("bfloat16", [False, pytest.param(True, marks=pytest.mark.soak)])  # slow where it is emulated
def test_the_mlp_learns_what_no_line_can_and_repeats_with_its_seed(bfloat16):
    data = Examples(X[:, :2], ((X[:, 0] > 3) ^ (X[:, 1] > 3)).astype(int), NOISE, GROUPS)

    def predictions(seed, epochs):
        fit = Head("mlp", seed, epochs, 32, bfloat16).fit(data, VALIDATION, [2])
        return fit.network.probabilities(UNSEEN[:, :2])[:, 1], fit.chosen["epoch"]

    first, epoch = predictions(0, 8)
    assert np.mean((first > 0.5) == (UNSEEN[:, 0] > 3) ^ (UNSEEN[:, 1] > 3)) > 0.85
    # Stopping at the chosen epoch must give the very predictions that were kept.
    np.testing.assert_array_equal(predictions(0, epoch)[0], first)
    assert not np.array_equal(predictions(1, 1)[0], predictions(0, 1)[0])


def test_the_linear_head_decides_as_logistic_regression_scaled_by_the_training_rows_alone():
    x = np.where(VALIDATION[:, None], X * np.arange(1, 9, dtype="f"), X)
    data = examples(x[:, 0] + x[:, 1], x)
    fit = Head("linear").fit(data, VALIDATION, [8])
    scaler = StandardScaler().fit(x[~VALIDATION])
    model = LogisticRegression(C=fit.chosen["C"], tol=1e-8).fit(
        scaler.transform(x[~VALIDATION]), data.label[~VALIDATION]
    )
    ours, theirs = fit.network.logits(UNSEEN), model.decision_function(scaler.transform(UNSEEN))
    np.testing.assert_allclose(ours / ours.std(), theirs / theirs.std(), atol=0.01)


def test_regression_is_ridge_at_the_likeliest_penalty():
    score = 0.1 * X[:, 0] + NOISE
    fit = fit_any("regression", examples(score), [8])
    scaler = StandardScaler().fit(X)
    model = BayesianRidge().fit(scaler.transform(X), score)
    assert fit.chosen["penalty 0"] == pytest.approx(model.lambda_ / model.alpha_, rel=0.02)
    assert_on_one_line(fit.network.logits(UNSEEN), model.predict(scaler.transform(UNSEEN)))


def test_ranking_is_ridge_on_every_pair_within_a_template():
    score = X[:, 0] + NOISE + 5 * GROUPS
    fit = fit_any("ranking", examples(score), [8])
    scaler = StandardScaler().fit(X)
    first, second = np.transpose([pair for n in range(30) for pair in combinations(np.flatnonzero(n == GROUPS), 2)])
    x = scaler.transform(X)
    model = Ridge(20 * fit.chosen["penalty 0"], fit_intercept=False).fit(
        x[first] - x[second], score[first] - score[second]
    )
    assert_on_one_line(fit.network.logits(UNSEEN), model.predict(scaler.transform(UNSEEN)))


@pytest.mark.parametrize("name", ["regression", "ranking"])
def test_weights_are_those_of_weighted_ridge_even_far_from_zero(name):
    weights = np.random.default_rng(1).choice([0, 1, 9.0], 600)
    x, score = X + 1000 + GROUPS[:, None].astype("f"), np.where(weights > 1, X[:, 0], X[:, 1]) + NOISE + 50
    fit = fit_any(name, examples(score, x), [8], weights)
    scaler, kish = StandardScaler().fit(x, sample_weight=weights), weights * weights.sum() / (weights @ weights)
    levels = 1e5 * np.eye(30)[GROUPS] * (name == "ranking")  # so large that the penalty leaves them free
    model = Ridge(fit.chosen["penalty 0"], solver="svd").fit(np.hstack([scaler.transform(x), levels]), score, kish)
    assert_on_one_line(fit.network.logits(UNSEEN), scaler.transform(UNSEEN) @ model.coef_[:8])


@pytest.mark.parametrize("name", ["regression", "ranking"])
def test_phrases_tell_words_and_their_order_beside_the_other_features(name):
    rng, words = np.random.default_rng(0), ["man", "bites", "dog", "old", "cat", "pun"]

    def memes(x):
        texts = [" ".join(rng.choice(words, 5)) for _ in x]
        worth = [2 * ("man bites" in text) - 2 * ("bites man" in text) + ("pun" in text) for text in texts]
        return np.hstack([x, phrase_buckets([[text] for text in texts])]), 0.3 * x[:, 0] + worth

    (x, score), (unseen, truth) = memes(X), memes(UNSEEN)
    fit = fit_any(name, examples(100 + score + 0.3 * NOISE, x), [8, WIDTH], phrases_at=8)
    assert np.corrcoef(fit.network.logits(unseen), truth)[0, 1] > 0.85 > 0.6 > np.corrcoef(unseen[:, 0], truth)[0, 1]
    assert np.mean((fit.network.logits(unseen) > 0) == (truth > np.median(score))) > 0.8
    assert not fit_any(name, examples(NOISE, x), [8, WIDTH], phrases_at=8).has_learnt


def test_one_telling_number_does_not_drown_among_hundreds():
    x = np.hstack([X[:, :1], RNG.normal(size=(600, 300)).astype("f")])
    unseen = np.hstack([UNSEEN[:, :1], RNG.normal(size=(600, 300)).astype("f")])
    apart, together = (
        np.corrcoef(
            fit_any("regression", examples(X[:, 0] + 4 * NOISE, x), widths).network.logits(unseen),
            UNSEEN[:, 0],
        )[0, 1]
        for widths in ([1, 300], [301])
    )
    assert together < 0.8 < 0.95 < apart


def test_memes_without_a_class_still_teach():
    score = X[:, 0] + NOISE
    data = examples(score, unclassified=2)
    assert data.has_class.mean() < 0.5
    fits = [fit_any("regression", each, [8]) for each in (data, examples(score))]
    assert_on_one_line(*(fit.network.logits(UNSEEN) for fit in fits))


def test_calibration_recovers_the_true_probabilities():
    rng = np.random.default_rng(0)
    truth = expit(rng.normal(size=20_000))
    labels = (rng.random(len(truth)) < truth).astype(int)
    assert calibration(50 * logit(truth) + 25, labels, shift=True) == pytest.approx((0.02, -0.5), rel=0.08)
    assert calibration(50 * logit(truth), labels, shift=False) == pytest.approx((0.02, 0), rel=0.08)
    assert calibration(-logit(truth), labels, shift=False)[0] > 0


def three_classes(x):
    return np.argmax(x[:, :3], axis=1)


@pytest.mark.parametrize("head", [Head("linear"), Head("mlp", epochs=4, batch_size=32)], ids=lambda head: head.name)
def test_the_heads_on_classes_find_the_probabilities_of_more_than_two(head):
    drawn = three_classes(X + np.random.default_rng(0).gumbel(size=X.shape))  # which draws from the softmax
    fit = head.fit(Examples(X, drawn, NOISE, GROUPS, classes=3), VALIDATION, [8])
    assert np.abs(fit.network.probabilities(UNSEEN) - softmax(UNSEEN[:, :3], axis=1)).mean() < 0.07


@pytest.mark.parametrize(("seen", "classes"), [([0], 2), ([1], 2), ([1], 3), ([0, 2], 3), ([0, 1, 3], 4)])
def test_the_linear_head_never_answers_a_class_that_it_has_not_seen(seen, classes):
    def labels(x):
        return np.array(seen)[np.argmax(x[:, : len(seen)], axis=1)]

    fit = Head("linear").fit(Examples(X, labels(X), NOISE, GROUPS, classes), VALIDATION, [8])
    probabilities = fit.network.probabilities(UNSEEN)
    assert (probabilities.shape[1], sorted(set(probabilities.argmax(axis=1)))) == (classes, seen)
    assert np.mean(probabilities.argmax(axis=1) == labels(UNSEEN)) > 0.85


@pytest.mark.parametrize("name", HEADS)
def test_every_head_learns_three_classes_and_admits_to_noise(name):
    def fit(labels):
        return fit_any(name, Examples(X, labels, NOISE, GROUPS, classes=3), [4, 4])

    learnt = fit(three_classes(X))
    assert np.mean(learnt.network.probabilities(UNSEEN).argmax(axis=1) == three_classes(UNSEEN)) > 0.8
    assert (learnt.has_learnt, fit(np.random.default_rng(0).permutation(three_classes(X))).has_learnt) == (True, False)


def test_a_class_that_only_validation_has_leaves_the_probabilities_alone():
    labels = (X[:, 0] + NOISE > 3).astype(int)
    odd = np.where(np.arange(600) == 0, 2, labels)
    usual, with_odd = (Head("linear").fit(Examples(X, y, NOISE, GROUPS, 3), VALIDATION, [8]) for y in (labels, odd))
    np.testing.assert_allclose(with_odd.network.probabilities(UNSEEN), usual.network.probabilities(UNSEEN), atol=0.03)


def test_regression_on_three_classes_is_one_ridge_for_each():
    fit = fit_any("regression", Examples(X, three_classes(X), NOISE, GROUPS, classes=3), [8])
    scaler = StandardScaler().fit(X)
    model = Ridge(fit.chosen["penalty 0"]).fit(scaler.transform(X), np.eye(3)[three_classes(X)])
    assert_on_one_line(fit.network.logits(UNSEEN).ravel(), model.predict(scaler.transform(UNSEEN)).ravel())


def test_fusion_learns_how_a_picture_changes_what_a_text_means():
    def agree(x):
        return (x[:, 0] > 3) == (x[:, 4] > 3)

    data = Examples(X, agree(X).astype(int), NOISE, GROUPS)
    accuracies = []
    for pictures in ([True, False, False], [True, True, False]):  # the second puts both numbers on the picture's side
        fit = Head("fusion").fit(data, VALIDATION, [4, 2, 2], pictures)
        accuracies.append(np.mean((fit.network.logits(UNSEEN) >= 0) == agree(UNSEEN)))
    assert accuracies[1] < 0.6 < 0.85 < accuracies[0]


def test_fusion_answers_a_rare_class_from_where_its_weight_says():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 1)).astype("f")
    labels = (rng.random(3000) < expit(2 * x[:, 0] - 3)).astype(int)
    data = Examples(np.tile(x, 32), labels, labels, np.arange(3000))
    line = np.linspace(0, 3, 301)
    logits = Head("fusion", epochs=5).fit(data, np.arange(3000) < 500, [32]).network.logits(np.tile(line[:, None], 32))
    weighted_boundary = (3 + logit(labels.mean()) / 2) / 2  # 1.02; without weights 1.5, and with equal classes 0.55
    assert line[np.argmax(logits >= 0)] == pytest.approx(weighted_boundary, abs=0.2)
