"""All annotators here are simulated."""

import numpy as np
import pandas as pd
import pytest

from memetrics.analysis.bws import Judgments, design_tuples, score
from memetrics.analysis.bws.groups import compare_groups

IS_OURS = np.arange(40) < 15
GROUPS = pd.Series(np.where(IS_OURS, "ours", "theirs"), map(str, range(40)))
TUPLES = design_tuples(40, 4, seed=0)


def study(seed, gap=0.0, taste=0.0):
    """New items and eight new people, each of whom has a liking for one group with the spread `taste`."""
    rng = np.random.default_rng(seed)
    people = rng.integers(8, size=len(TUPLES))
    liking = gap + taste * rng.normal(size=8)[people, None]
    seen = rng.normal(size=40)[TUPLES] + liking * IS_OURS[TUPLES] + rng.normal(size=TUPLES.shape)
    best, worst = (TUPLES[np.arange(len(TUPLES)), pick(seen, axis=1)] for pick in (np.argmax, np.argmin))
    return Judgments.from_choices(TUPLES, best, worst, people)


def test_a_groups_score_is_the_mean_of_its_items():
    groups, [difference] = compare_groups(judgments := study(0, gap=-2), GROUPS)
    means = score(judgments)["score"].groupby(GROUPS).mean()
    assert {name: (each.items, each.score) for name, each in groups.items()} == {
        "theirs": (25, pytest.approx(means["theirs"])),
        "ours": (15, pytest.approx(means["ours"])),
    }
    assert difference.difference == pytest.approx(means["theirs"] - means["ours"])
    assert difference.verdict == "'theirs' scores higher"


@pytest.mark.parametrize("taste", [0, 1.5])
def test_equal_groups_are_seldom_told_apart_even_where_annotators_have_tastes(taste):
    differences = [compare_groups(study(seed, taste=taste), GROUPS)[1][0] for seed in range(80)]
    assert np.mean([each.verdict != "no clear difference" for each in differences]) <= 0.075
    spread = np.sqrt(np.mean([each.difference**2 for each in differences]))
    assert np.mean([np.ptp(each.interval) / 2 for each in differences]) < 3 * spread


def test_one_item_gives_no_interval():
    groups, [difference] = compare_groups(study(0), GROUPS[14:])
    assert (groups["ours"].interval, difference.verdict) == (None, "no clear difference")
