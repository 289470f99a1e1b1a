import pandas as pd

from memetrics import jobs
from memetrics.corpus.memes import add_memes
from memetrics.corpus.schema import table_of
from memetrics.corpus.template_links import add_links
from tests.support.data import write_csv
from tests.support.store import fill, new_embedding

ROWS = [{"meme_id": f"{t}{n}", "template_id": t, "boxes": [f"caption {t} {n}"]} for t in "abcz" for n in range(40)]


def test_context_is_fitted_again_once_an_unlabelled_template_is_linked_to_a_labelled_one(workspace, cluster, tmp_path):
    add_memes(workspace, table_of(ROWS))
    fill(workspace, new_embedding(workspace), [row["meme_id"] for row in ROWS])
    labels = [{"id": row["meme_id"], "label": number % 2} for number, row in enumerate(ROWS[:120])]
    jobs.add_labels(workspace, jobs.LabelsSettings(file=write_csv(tmp_path / "labels.csv", labels), name="humor"))

    def cv(recipe):
        settings = jobs.CrossValidationSettings(
            labels="humor", models=recipe, head="linear", folds=3, learning_curve=False
        )
        result = jobs.cross_validate(workspace, settings, cluster)
        return result.fitted, pd.read_parquet(workspace.url_of(f"experiments/{result.name}/predictions.parquet"))

    (_, before), _ = cv("context"), cv("minilm")
    add_links(workspace, [("a", "z")])
    fitted, after = cv("context")
    assert (fitted, cv("minilm")[0]) == (6, 0)
    assert after["group"].equals(before["group"])
    assert not after["probability"].equals(before["probability"])
