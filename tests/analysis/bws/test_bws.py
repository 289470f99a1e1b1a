"""All judgments here are simulated, except those read from the real data."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import combinations, permutations
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from memetrics.analysis.bws import Judgments, Rules, analyze, design_tuples, score
from memetrics.analysis.bws.annotators import review_annotators
from memetrics.analysis.bws.chance import Reliability, Shuffler, p_value, reliability
from memetrics.analysis.bws.judgments import Answer, judgments_of
from memetrics.analysis.bws.logit import fit_logit
from memetrics.analysis.bws.rules import post_process
from memetrics.analysis.bws.scores import Tally
from memetrics.analysis.bws.simulation import choose, recovery
from memetrics.analysis.bws.splits import Splitter, measure
from memetrics.jobs import InputError

QUICK = Rules(splits=10, shuffles=199, min_annotators=1)


@cache
def hasty_design(items, per_item, seed=0):
    """Where pairs must meet twice, the search for a better design gives up soon."""
    with patch("memetrics.analysis.bws.tuples._PATIENCE", 500):
        return design_tuples(items, per_item, seed=seed)


def simulated(items, noise, seed=0, per_item=1.5):
    rng = np.random.default_rng([seed, 7])
    truth, tuples = rng.standard_normal(items), hasty_design(items, per_item)
    choices = choose(tuples, truth, noise, rng)
    answers = [
        Answer(items=[f"{item:05d}" for item in row], best=best, worst=worst, assignment=str(number // 3))
        for number, (row, best, worst) in enumerate(zip(tuples, *choices, strict=True))
    ]
    return judgments_of(answers), truth


def plain_scores(judgments, rows):
    net, shown = Counter(), Counter()
    for row in np.flatnonzero(rows):
        items = judgments.shown[row]
        shown.update(items)
        net[items[judgments.best[row]]] += 1
        net[items[judgments.worst[row]]] -= 1
    return pd.Series({item: net[item] / count for item, count in shown.items()})


@pytest.mark.parametrize("make", [hasty_design, pytest.param(design_tuples, marks=pytest.mark.soak)])
@given(st.integers(4, 60), st.sampled_from([0.5, 1, 1.5, 2.3]), st.integers(0, 99))
def test_designs_are_balanced_and_connected(make, items, per_item, seed):
    tuples = make(items, per_item, seed=seed)
    assert tuples.shape == (np.ceil(per_item * items), 4)
    assert all(len(set(row)) == 4 for row in tuples)
    for part in (tuples.ravel(), *tuples.T):
        assert np.ptp(np.bincount(part, minlength=items)) <= 1
    reached = {0}
    for _ in range(items):
        reached |= {item for row in tuples.tolist() if reached.intersection(row) for item in row}
    assert len(reached) == items


def test_a_design_in_two_islands_is_never_given(monkeypatch):
    islands = [[0, 1, 2, 3], [4, 5, 6, 7]] * 2
    monkeypatch.setattr(
        "memetrics.analysis.bws.tuples._Draft.improve", lambda draft, _: vars(draft).update(tuples=islands)
    )
    with pytest.raises(InputError, match="no connected design"):
        design_tuples(8, 0.5)


@pytest.mark.parametrize("items", [48, 7500])
def test_no_pair_meets_twice_and_a_task_has_twelve_memes(items):
    tuples = design_tuples(items)
    assert set(np.bincount(tuples.ravel())) == {6}
    assert set(Counter(pair for row in tuples.tolist() for pair in combinations(sorted(row), 2)).values()) == {1}
    assert {len(set(task)) for task in tuples.reshape(-1, 12).tolist()} == {12}
    assert np.array_equal(tuples, design_tuples(items))
    assert not np.array_equal(tuples, design_tuples(items, seed=1))


def test_counting_scores_of_tuples_of_any_size():
    scores = score(Judgments.from_choices(["abcd", "abc", "ad"], best="aba", worst="dcd"))
    assert scores["score"].to_dict() == {"a": 2 / 3, "b": 1 / 2, "c": -1 / 2, "d": -1}
    with pytest.raises(InputError, match="Judgment 1 chooses 'x'"):
        Judgments.from_choices(["abc", "abc"], "ax", "bb")


def test_the_logit_is_the_mode_of_its_posterior_written_out_pair_by_pair():
    judgments, _ = simulated(8, 1, per_item=3)

    def loss(utility):
        total = utility @ utility / 2
        for row, best, worst in zip(judgments.shown, judgments.best, judgments.worst, strict=True):
            odds = sum(np.exp(utility[a] - utility[b]) for a, b in permutations(row, 2))
            total += np.log(odds) - utility[row[best]] + utility[row[worst]]
        return total

    mode = optimize.minimize(loss, np.zeros(8)).x
    curvature = [(loss(mode + step) - 2 * loss(mode) + loss(mode - step)) / 1e-6 for step in 1e-3 * np.eye(8)]
    fit = fit_logit(judgments.shown, judgments.best, judgments.worst, 8, spread=1)
    np.testing.assert_allclose(fit.utility, mode, atol=5e-3)
    np.testing.assert_allclose(fit.stderr, np.power(curvature, -0.5), atol=5e-3)


def test_the_logits_intervals_hold_the_truth_about_as_often_as_they_say():
    rng, tuples = np.random.default_rng(1), design_tuples(2000, 3)
    truth, pairs = rng.standard_normal(2000), np.array(list(permutations(range(4), 2)))
    gaps = truth[tuples[:, pairs[:, 0]]] - truth[tuples[:, pairs[:, 1]]]
    best, worst = pairs[np.argmax(gaps + rng.gumbel(size=gaps.shape), axis=1)].T
    fit = fit_logit(tuples, best, worst, 2000)
    assert 0.9 < np.mean(np.abs(fit.utility - truth) < 1.96 * fit.stderr) < 0.97


def test_post_processing_follows_the_paper():
    def answer(annotator, items="abcd", seconds=11, **more):
        return Answer(items=items, best=0, worst=1, annotator=annotator, seconds=seconds, **more)

    judgments = judgments_of(
        [
            answer("x"),
            answer("x", "abce"),
            answer("y", "abde", understanding=["understood", "not_english", None, None]),
            answer("z", "abde"),
            answer("fast", seconds=10),
            answer("careless", failed_check=True),
        ]
    )
    processed = post_process(judgments, Rules())
    assert list(judgments.items[processed.kept]) == ["a", "d", "e"]  # c was seen twice, but by one person
    assert list(processed.left_out.values()) == [1, 1, 1, 1]
    with pytest.raises(InputError, match="the most is 3"):
        post_process(judgments, Rules(min_annotators=4))


def test_one_split_matches_plain_loops_and_scipy():
    judgments, _ = simulated(200, 1)
    half = Splitter(judgments).by_task(np.random.default_rng(0))
    assert set(half.reshape(-1, 3).sum(axis=1)) == {0, 3}
    split = measure(Tally(judgments), np.ones(200, bool), 0.5, half, None)

    whole = plain_scores(judgments, half | ~half)
    table = pd.DataFrame({"whole": whole, "a": plain_scores(judgments, half), "b": plain_scores(judgments, ~half)})
    table = table.dropna()
    parts = {"all": table, "refined": table[table.whole.abs() >= 0.5], "held_out": table[table.a.abs() >= 0.5]}
    for name, part in parts.items():
        assert split.figures[name] == pytest.approx(stats.spearmanr(part.a, part.b).statistic)
    assert split.figures["kept"] == (whole.abs() >= 0.5).mean()

    expected = np.zeros((2, 29))
    for row, best, worst in zip(judgments.shown, judgments.best, judgments.worst, strict=True):
        pairs = {(best, other) for other in range(4)} | {(other, worst) for other in range(4)}
        pairs = [(a, b) for a, b in pairs if a != b]
        assert len(pairs) == 5
        for gap in filter(None, (whole[row[a]] - whole[row[b]] for a, b in pairs)):
            expected[:, int(abs(gap) / 0.07)] += gap > 0, 1
    np.testing.assert_array_equal(split.agreement["paper"], expected)


def test_refinement_makes_random_answers_look_reliable_and_holding_out_does_not():
    found = analyze(simulated(5206, 1e6)[0], QUICK)
    assert found.judgments == 7809
    assert found.split_half["all"] == pytest.approx(0, abs=0.04)
    assert found.split_half["refined"] == pytest.approx(found.split_half["refined_chance"], abs=0.04)
    assert found.split_half["refined"] > 0.45
    assert found.agreement_at_gap_1["paper"] > 0.9
    assert found.split_half["held_out"] == pytest.approx(0, abs=0.05)
    assert found.agreement_at_gap_1["held_out"] == pytest.approx(0.5, abs=0.04)
    assert not found.better_than_chance
    assert "no evidence of signal" in found.verdict


@pytest.mark.parametrize(("noise", "judged_better"), [(1e6, {0, 1, 2}), (3, {19, 20})])
def test_the_test_tells_weak_signal_from_none(noise, judged_better):
    rules = replace(QUICK, splits=1)
    assert (
        sum(analyze(simulated(1500, noise, seed)[0], rules).better_than_chance for seed in range(20)) in judged_better
    )


def test_a_liking_for_the_first_position_in_repeated_tuples_is_no_signal():
    tuples, verdicts = np.repeat(design_tuples(200, 2), 6, axis=0), []
    for seed in range(20):
        order = np.argsort(np.random.default_rng(seed).gumbel(size=tuples.shape) + np.array([2, 0, 0, 0]), axis=1)
        best, worst = np.take_along_axis(tuples, order[:, [-1, 0]], axis=1).T
        found = analyze(Judgments.from_choices(tuples, best, worst), replace(QUICK, splits=1))
        verdicts.append(found.better_than_chance)
    assert sum(verdicts) <= 2


def test_a_p_value_counts_ties_and_the_real_answers_themselves():
    assert (p_value(2, [1, 2, 3]), p_value(4, [1, 2, 3])) == (3 / 4, 1 / 4)


def test_nobody_agrees_with_themselves_and_one_failed_check_is_flagged():
    answers = [
        Answer(items="abcd", best=0, worst=1, annotator="x"),
        Answer(items="abcd", best=0, worst=1, annotator="y"),
        Answer(items="efgh", best=0, worst=1, annotator="alone", failed_check=True),
    ]
    found = {each.annotator: (each.agreement, each.flags) for each in review_annotators(judgments_of(answers))}
    assert found == {"x": (1, []), "y": (1, []), "alone": (None, ["failed an attention check"])}


def test_a_shuffle_keeps_each_busy_annotators_positions():
    judgments, _ = simulated(200, 1)
    judgments = replace(judgments, annotator=np.arange(300) % 3, annotators=pd.Index(list("xyz")))
    shuffled = Shuffler(judgments).shuffled(np.random.default_rng(0))
    before, after = (Counter(zip(each.annotator, each.best, each.worst, strict=True)) for each in (judgments, shuffled))
    assert before == after
    assert np.mean(judgments.best == shuffled.best) < 0.4


def test_reliability_is_the_correlation_of_two_whole_studies():
    judgments, truth = simulated(3000, 1)
    best, worst = choose(judgments.shown, truth, 1, np.random.default_rng(5))
    everything = np.ones(len(judgments), bool)
    retest = plain_scores(judgments, everything).corr(
        plain_scores(replace(judgments, best=best, worst=worst), everything)
    )
    measured = reliability(judgments, np.ones(3000, bool))
    assert measured.value == pytest.approx(retest, abs=0.1)
    assert measured.value == pytest.approx(plain_scores(judgments, everything).corr(pd.Series(truth)) ** 2, abs=0.03)
    assert Reliability(0.5, (0.4, 0.6)).judgments_for(0.75, 100) == 200


def test_a_random_annotator_and_one_who_clicks_stop_words_are_flagged():
    judgments, _ = simulated(100, 0.5, per_item=8)
    people, rng = np.arange(800) % 10, np.random.default_rng(0)
    chance = rng.permuted(np.tile(np.arange(4), (800, 1)), axis=1)
    answers = [
        Answer(
            items=list(map(str, judgments.shown[row])),
            best=chance[row, 0] if person == 3 else judgments.best[row],
            worst=chance[row, 1] if person == 3 else judgments.worst[row],
            annotator=str(person),
            anchors=[["the" if person == 5 else "homework"]] * 4,
        )
        for row, person in enumerate(people)
    ]
    flagged = {each.annotator: each.flags for each in review_annotators(judgments_of(answers)) if each.flags}
    assert flagged == {"3": ["agrees far less than the others"], "5": ["anchors are mostly stop words"]}


@pytest.mark.parametrize(("noise", "papers", "wanted"), [(1, 0.59, 0.66), (0.5, 0.66, 0.81)])
def test_adaptive_rounds_find_more_of_the_true_tenths(noise, papers, wanted):
    found = recovery(7500, 1.5, noise, 0.1, seed=0)
    assert found.counting == pytest.approx(papers, abs=0.025)
    assert found.adaptive >= wanted


def test_items_that_were_sorted_by_the_answer_are_not_called_noise():
    tuples = np.sort(design_tuples(40, 2))
    with pytest.raises(InputError, match="In all 80 judgments, item 4 is the best and item 1 the worst"):
        analyze(Judgments.from_choices(tuples, tuples[:, -1], tuples[:, 0]), QUICK)
    as_advised = np.random.default_rng(0).permuted(tuples, axis=1)
    assert analyze(Judgments.from_choices(as_advised, tuples[:, -1], tuples[:, 0]), QUICK).better_than_chance
