from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from memetrics import jobs
from memetrics.corpus.changes import add_memes
from memetrics.corpus.schema import table_of
from memetrics.corpus.template_links import add_links
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.store.layout import Embedding, create_embedding
from tests.support.data import lose, write_csv
from tests.support.store import WIDTH, fill, new_embedding

ROWS = [{"meme_id": f"{t}{n}", "template_id": t, "boxes": [f"caption {t} {n}"]} for t in "abcz" for n in range(40)]


IDS = [row["meme_id"] for row in ROWS]


@pytest.fixture
def cv(workspace, tmp_path):
    add_memes(workspace, table_of(ROWS))
    labels = [{"id": row["meme_id"], "label": number % 2} for number, row in enumerate(ROWS[:120])]
    jobs.add_labels(workspace, jobs.LabelsSettings(file=write_csv(tmp_path / "labels.csv", labels), name="humor"))

    def cv(recipe):
        settings = jobs.CrossValidationSettings(
            labels="humor", models=recipe, head="linear", folds=3, learning_curve=False
        )
        result = jobs.cross_validate(workspace, settings)
        return result.fitted, pd.read_parquet(workspace.url_of(f"experiments/{result.name}/predictions.parquet"))

    return cv


def test_context_is_fitted_again_once_an_unlabelled_template_is_linked_to_a_labelled_one(workspace, cv):
    fill(workspace, new_embedding(workspace), IDS)
    (_, before), _ = cv("context"), cv("minilm")
    add_links(workspace, [("a", "z")])
    fitted, after = cv("context")
    assert (fitted, cv("minilm")[0]) == (6, 0)
    assert after["group"].equals(before["group"])
    assert not after["probability"].equals(before["probability"])


def test_a_name_that_now_stands_for_another_view_is_fitted_again(workspace, cv):
    for view in ("upper", "lower"):
        lose(workspace, "features.zarr")
        planned = Embedding.plan(EncoderSpec.parse("minilm"), view, "mine")
        fill(workspace, create_embedding(workspace, replace(planned, fingerprint="same", width=WIDTH)), IDS, made_up)
        assert cv("mine")[0] == 6


def made_up(texts):
    return np.random.default_rng(0).normal(size=(len(texts), WIDTH)).astype(np.float32)
