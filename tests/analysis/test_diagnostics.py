import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import spearmanr

from memetrics.analysis.learning import diagnostics
from memetrics.analysis.learning.results import learning_curve


def memes(offsets, recipe="a"):
    """Ten memes a template, told apart by their captions unless the template's offset swamps them."""
    group, place = np.divmod(np.arange(10 * len(offsets)), 10)
    frame = pd.DataFrame({"group": group.astype(str), "label": (place >= 5).astype(int), "score": place - 4.5})
    frame = frame.assign(meme_id=frame.index.astype(str), recipe=recipe, seed=0, fold=0, shuffled=False)
    return frame.assign(probability=expit((frame["score"] + np.take(offsets, group)) / 5))


def test_a_template_that_gets_one_answer_is_found():
    table = diagnostics.by_template(diagnostics.per_meme(memes([0, 6, 1, -9])))
    assert table["accuracy"].to_dict() == {"0": 1, "1": 0.5, "2": 0.9, "3": 0.5}
    assert list(table.index[table["ignores_caption"]]) == ["1", "3"]
    assert table["lean"]["1"] == pytest.approx(6 / np.arange(10).std(ddof=1))


def test_the_chance_count_of_such_templates_is_what_dealing_the_answers_out_gives():
    table = diagnostics.by_template(diagnostics.per_meme(memes([9, 9, 9, 3, 0])))
    answers = np.arange(50) < round(10 * table["predicted_1"].sum())
    dealt = np.random.default_rng(0).permuted(np.tile(answers, (20_000, 1)), axis=1).reshape(-1, 5, 10)
    expected = (dealt.all(axis=2) | ~dealt.any(axis=2)).sum(axis=1).mean()
    assert diagnostics.one_answer_by_chance(table) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("is_cause", [True, False])
def test_the_papers_guess_is_supported_only_where_it_is_true(is_cause):
    rng = np.random.default_rng(1)
    vectors = rng.normal(size=(40, 3))
    distances = np.linalg.norm(vectors - vectors.mean(0), axis=1)
    offsets = (distances if is_cause else rng.permutation(distances)) + rng.normal(0, 0.3, 40)
    templates = diagnostics.by_template(diagnostics.per_meme(memes(offsets)))
    found = diagnostics.outlier_test(templates, pd.DataFrame(vectors, list(map(str, range(40)))))
    expected = spearmanr(distances, abs(offsets), alternative="greater")
    assert (found.spearman, found.is_supported) == (pytest.approx(expected.statistic), is_cause)
    assert found.p_value == pytest.approx(expected.pvalue, abs=0.04)


def test_bands_and_sole_successes_compare_the_recipes():
    both = diagnostics.per_meme(pd.concat([memes([0], "a"), memes([2], "b")]))
    bands = diagnostics.by_score_band(both)
    assert bands["scores"].tolist()[:3] == ["-4.5", "-3.5 to -2.5", "-1.5 to -0.5"]
    assert (bands["a"].tolist(), bands["b"].tolist()) == ([1] * 6, [1, 1, 0, 1, 1, 1])
    assert diagnostics.only_right(both)[["recipe", "meme_id"]].to_numpy().tolist() == [["a", "3"], ["a", "4"]]


def test_overconfidence_shows_in_the_calibration_error():
    sure = pd.DataFrame({"probability": [0.1] * 50 + [0.9] * 50, "label": [0, 0, 0, 1, 1] * 10 + [1] * 50})
    assert diagnostics.calibration_error(diagnostics.reliability(sure)) == pytest.approx((0.3 + 0.1) / 2)


@pytest.mark.parametrize(("half", "advice"), [(3, "would probably help"), (0, "Nothing shows")])
def test_the_learning_curve_says_whether_the_last_doubling_helped(half, advice):
    curve = learning_curve(pd.concat([memes([half] * 8).assign(share=0.5), memes([0] * 8).assign(share=1.0)]), 72)
    assert [(point.memes, point.accuracy) for point in curve.points] == [(36, pytest.approx(1 - half / 10)), (72, 1)]
    assert advice in curve.verdict
