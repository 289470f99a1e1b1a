"""Neighbours, near-duplicates, published images and the heads as estimators, against plain computations."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler, normalize

from memetrics import jobs
from memetrics.analysis import neighbours
from memetrics.analysis.learning.heads import HEADS
from memetrics.features import HeadClassifier, MemetricsError, TemplateFolds, likeness, open_features
from tests.support.data import import_rows, meme_rows, write_csv
from tests.support.planted import planted_memes, store_planted
from tests.support.store import vectors_of

MEMES = planted_memes()
IDS = MEMES.index.to_numpy()
COSINES = cosine_similarity(vectors_of(IDS))


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    return open_features(store_planted(tmp_path_factory.mktemp("likeness"), MEMES).url)


def test_each_meme_gets_its_nearest_others(features, monkeypatch):
    monkeypatch.setattr(likeness, "_READ_AT_ONCE", 64)
    found = features.select(where="template = 't03'").neighbours("signal", 3)
    rows = np.arange(3, 200, 20)
    assert list(found["meme_id"]) == list(IDS[rows].repeat(3))
    assert list(found["neighbour"]) == list(IDS[np.argsort(-COSINES[rows])[:, 1:4]].ravel())
    np.testing.assert_allclose(found["cosine"], -np.sort(-COSINES[rows])[:, 1:4].ravel(), atol=1e-5)


def test_near_duplicates_are_all_the_pairs_that_are_so_alike(features, monkeypatch):
    monkeypatch.setattr(likeness, "_READ_AT_ONCE", 64)
    found = features.select().near_duplicates("signal", 0.85)
    first, second = np.nonzero(np.triu(COSINES, 1) >= 0.85)
    assert (
        set(zip(found["first"], found["second"], strict=True))
        == set(zip(IDS[first], IDS[second], strict=True))
        != set()
    )
    assert found["cosine"].is_monotonic_decreasing
    assert features.select(ids=[]).near_duplicates("signal").empty
    monkeypatch.setattr(neighbours, "MOST_PAIRS", 10)
    with pytest.raises(MemetricsError, match="a higher cosine"):
        features.select().near_duplicates("signal", 0.5)


@given(st.integers(0, 1000))
def test_the_search_by_cells_finds_nearly_all_pairs_once_and_no_others(seed):
    rng = np.random.default_rng(seed)
    originals = rng.standard_normal((300, 16))
    vectors = normalize(np.vstack([originals, originals + 0.15 * rng.standard_normal((300, 16)), originals[:9]]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "_EXACT_UP_TO", 0)
        patch.setattr(neighbours, "_ROWS_A_CELL", 30)
        first, second, _ = neighbours.near_pairs(vectors.astype(np.float32), 0.95)
    found = list(zip(first, second, strict=True))
    exact = np.triu(vectors @ vectors.T, 1)
    assert len(set(found)) == len(found) >= 0.97 * (exact >= 0.95).sum()
    assert exact[first, second].min() > 0.95 - 1e-5


def test_published_images_are_the_stored_bytes_and_import_again(workspace, tmp_path):
    rows = [row | {"label": row["votes"] % 2} for row in meme_rows()]
    import_rows(workspace, None, tmp_path / "source", rows)
    jobs.add_labels(workspace, jobs.LabelsSettings(file=write_csv(tmp_path / "labels.csv", rows), name="y"))
    chosen = open_features(workspace.url).select(labels="y")
    chosen.publish(tmp_path / "with", 3, images=True)
    chosen.publish(tmp_path / "without", 3)
    paths = pd.read_parquet(tmp_path / "with/memes.parquet").set_index("meme_id")["template_image"]
    for row in rows:
        assert (tmp_path / "with" / paths[row["meme_id"]]).read_bytes() == (
            tmp_path / "source" / row["image"]
        ).read_bytes()
    assert not (tmp_path / "without/images").exists()

    jobs.import_memes(tmp_path / "again", jobs.ImportSettings(source=tmp_path / "with/memes.parquet"))
    again = open_features(tmp_path / "again").select().memes()
    assert again["template_id"].equals(chosen.memes()["template_id"])


@pytest.mark.parametrize("head", HEADS)
def test_every_head_is_a_classifier_that_learns(features, head):
    x, y, groups = features.dataset("signal", "y")
    settings = {"width": 8, "learning_rate": 0.02, "epochs": 5, "batch_size": 16} if HEADS[head].uses_torch else {}
    names = np.array(["no", "yes"])[y]
    fitted = HeadClassifier(head, **settings).fit(x[:150], names[:150], groups[:150])
    assert fitted.score(x[150:], names[150:]) > 0.7


def test_a_head_works_in_scikit_learns_search_and_its_penalty_is_ridges_alpha(features):
    x, y, groups = features.dataset("signal", "y")
    search = GridSearchCV(HeadClassifier("regression"), {"penalty": [300]}, cv=TemplateFolds(3)).fit(
        x, y, groups=groups
    )
    scaled = StandardScaler().fit_transform(x)
    ours = search.best_estimator_.network_.logits(x)
    assert np.corrcoef(ours, Ridge(300).fit(scaled, y).predict(scaled))[0, 1] > 1 - 1e-6
    with pytest.raises(MemetricsError, match="no setting 'width'"):
        HeadClassifier("linear", width=3).fit(x, y)
