"""One workspace with all that the explorer shows. Its memes are synthetic, and its weights untrained."""

import pytest

from memetrics import jobs
from tests.support.data import import_rows, meme_rows
from tests.support.explorer import ATTACK, CLASSES, ODD_ID, Explorer
from tests.support.splits import write_splits
from tests.support.stored_results import store_verdicts


@pytest.fixture(scope="package")
def rows():
    rows = [
        row | {"rating": str(number * 7 % 48 / 4), "dc:year": 2000 + number % 5, "synthetic": 1}
        for number, row in enumerate(meme_rows(6, 8))
    ]
    rows[1] |= {"meme_id": ODD_ID, "upper": ATTACK}
    return rows


@pytest.fixture(scope="package")
def filled(tmp_path_factory, cluster, rows, tiny_clip):
    folder = tmp_path_factory.mktemp("explorer")
    workspace, ids = jobs.Workspace(folder / "workspace"), [row["meme_id"] for row in rows]
    import_rows(workspace, cluster, folder / "source", rows)
    splits = {each: "test" if number >= 32 else "train" for number, each in enumerate(ids)}
    write_splits(workspace, "tone", splits, {each: number % 3 for number, each in enumerate(ids)}, CLASSES)
    jobs.make_set(workspace, jobs.SetSettings(name="popular", where="votes >= 6"))
    verdict = {"verdict": "CM", "family": "first-two", "confidence": 0.9, "corrected_from": None}
    verdicts = [verdict | {"file": each} for each in ids[:16]]
    store_verdicts(workspace, "memes", [verdicts[0] | {"verdict": "FM", "corrected_from": "CM"}, *verdicts[1:]])
    jobs.embed(workspace, jobs.EmbedSettings(encoders=[f"clip={tiny_clip}", "minilm"]), cluster)
    fit = {"labels": "tone", "head": "linear"}
    jobs.cross_validate(workspace, jobs.CrossValidationSettings(**fit, models=["plain+minilm"], name="trial"), cluster)
    jobs.train(workspace, jobs.TrainSettings(**fit, name="first", model="minilm"), cluster)
    jobs.predict(workspace, jobs.PredictSettings(model="first", out=folder / "predictions.csv"), cluster)
    return workspace


@pytest.fixture(scope="package")
def explorer(filled, tmp_path_factory):
    before = filled.stamps("")
    with Explorer(tmp_path_factory.mktemp("server"), filled.url) as explorer:
        yield explorer
    assert filled.stamps("") == before, "the explorer wrote to the workspace"
