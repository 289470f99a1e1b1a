from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from memetrics.analysis.learning.ordering import order_by_template, order_estimates


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 3), st.integers(0, 3)), max_size=30))
def test_each_template_is_scored_as_by_listing_its_pairs(rows):
    memes = pd.DataFrame(rows, columns=["group", "score", "probability"]).astype({"score": float, "probability": float})
    expected = {}
    for group, own in memes.groupby("group"):
        pairs = [(a, b) for a, b in combinations(own.itertuples(), 2) if a.score != b.score]
        if pairs:
            right = [(1 + np.sign((a.score - b.score) * (a.probability - b.probability))) / 2 for a, b in pairs]
            rho = spearmanr(own["score"], own["probability"]).statistic if own["probability"].nunique() > 1 else 0
            expected[group] = pytest.approx([len(own), np.mean(right), rho])
    assert {group: values for group, *values in order_by_template(memes).to_numpy()} == expected


def test_the_interval_is_over_templates_and_one_alone_proves_nothing():
    values = np.random.default_rng(0).normal(0.6, 0.1, 100)
    templates = pd.DataFrame({"group": np.arange(100).astype(str), "pairwise": values, "spearman": values})
    margin = 1.96 * values.std() / 10
    assert order_estimates(templates)["pairwise"].interval == pytest.approx(
        values.mean() + [-margin, margin] * np.ones(2), abs=0.002
    )
    assert order_estimates(templates[:1])["spearman"].interval == (-1, 1)
    assert order_estimates(templates[:0]) == {}
