import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from sklearn.metrics.pairwise import cosine_similarity
from torch.utils.data import DataLoader

from memetrics.corpus.changes import add_memes
from memetrics.corpus.images import store_image
from memetrics.corpus.labels import write_labels
from memetrics.corpus.schema import table_of
from memetrics.features import MemetricsError, MissingVectorsError, TemplateFolds, open_features
from tests.support.data import ROOT
from tests.support.store import fill, new_embedding, vectors_of

IDS = [f"{n:03}" for n in range(200)]
SCORES = vectors_of(IDS)[:, 0].astype(float)
LABELS = (SCORES > 0).astype(int)


def build(workspace):
    rows = [{"meme_id": each, "template": f"t{int(each) % 20}", "boxes": ["top", each], "votes": 1} for each in IDS]
    rows[7] |= {"votes": 70, "label": "theirs", "author": "someone"}
    add_memes(workspace, table_of(rows[::-1]))
    labels = pa.table({"meme_id": IDS, "label": LABELS, "score": SCORES, "anchors": ["top:2"] * len(IDS)})
    write_labels(workspace, "humor", labels, simulated=True)
    fill(workspace, new_embedding(workspace), IDS)
    fill(workspace, new_embedding(workspace, "partial"), IDS[2:])


@pytest.fixture
def features(workspace):
    build(workspace)
    return open_features(workspace.url)


def test_every_form_holds_the_selected_memes_vectors(features):
    chosen = features.select("humor", template=["t3", "t4"], labels="humor", label=1)
    ids = [each for each, label in zip(IDS, LABELS, strict=True) if label and int(each) % 20 in (3, 4)]
    assert chosen.ids == ids
    x, y = next(iter(DataLoader(chosen.to_torch("minilm"), len(ids))))
    forms = [chosen.to_numpy("minilm"), chosen.to_pandas("minilm").loc[ids], x]
    forms += [chosen.to_xarray("minilm").sel(meme_id=ids), chosen.to_dask("minilm", 3).compute(scheduler="sync")]
    for form in forms:
        np.testing.assert_array_equal(form, vectors_of(ids))
    assert y.tolist() == chosen.to_xarray("minilm").label.values.tolist() == [1] * len(ids)
    assert chosen.memes().loc[ids[0], "caption"] == f"top {ids[0]}"


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"template": "t33"}, "Did you mean 't3'"),
        ({"label": 1}, "labels=NAME"),
        ({"labels": "humour"}, "'humor'"),
        ({"set": ["humor"]}, "'humor'"),
        ({"ids": ["7"]}, "has the id '7'"),
        ({"ids": [7]}, "'007' is not 7"),
    ],
)
def test_a_mistaken_selection_is_explained(features, choice, message):
    with pytest.raises(MemetricsError, match=message):
        features.select(**choice)


def test_a_memes_row_has_what_came_with_it_and_frames_of_two_recipes_join(features):
    chosen = features.select(ids=["008", "007"], labels="humor")
    frame = chosen.memes().join([chosen.to_pandas("minilm"), chosen.to_pandas("plain")])
    assert frame.index.tolist() == ["007", "008"]
    shown = frame.loc["007", ["votes", "author", "source_label", "label", "minilm_0"]].tolist()
    assert shown == [70, "someone", "theirs", LABELS[7], SCORES[7]]
    assert "views" not in frame


def test_scores_without_a_class_are_counted_selected_and_published_on_request(workspace, features, tmp_path):
    has_class = abs(SCORES) > 0.5
    write_labels(
        workspace, "bws", pa.table({"meme_id": IDS, "label": pa.array(LABELS, mask=~has_class), "score": SCORES})
    )
    assert f"bws ({has_class.sum()} with a class, 200 with a score;" in repr(features)
    every = features.select(labels="bws", unclassified=True)
    assert every.to_torch("minilm").tensors[1].tolist() == np.where(has_class, LABELS, -1).tolist()
    every.publish(tmp_path / "every")
    features.select(labels="bws").publish(tmp_path / "classes")
    whole, part = (pd.read_parquet(tmp_path / name / "memes.parquet") for name in ("every", "classes"))
    assert whole["score"].tolist() == SCORES.tolist()
    assert whole["fold"][has_class].tolist() == part["fold"].tolist()


def test_a_picture_is_the_finished_image(workspace, features):
    Image.new("RGB", (30, 20), "red").save(png := io.BytesIO(), "PNG")
    add_memes(workspace, table_of([{"meme_id": "shown", "rendered_id": store_image(workspace, png.getvalue())}]))
    assert features.picture("shown").getcolors() == [(600, (255, 0, 0))]
    with pytest.raises(MemetricsError, match="it has no image"):
        features.picture("007")


@pytest.mark.parametrize(
    ("method", "module", "extra"), [("to_torch", "torch", "models"), ("to_dask", "dask.array", "jobs")]
)
def test_a_form_that_needs_an_extra_names_it(features, monkeypatch, method, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MemetricsError, match=f"Install the {extra} extra"):
        getattr(features.select(), method)("minilm")


def test_memes_without_vectors_are_dropped_only_on_request_and_never_silently(features):
    with pytest.raises(MissingVectorsError):
        features.dataset("partial", "humor")
    with pytest.warns(UserWarning, match="Dropped 2 of 200"):
        x, y, _ = features.dataset("partial", "humor", drop_missing=True)
    np.testing.assert_array_equal(x, vectors_of(IDS[2:]))
    np.testing.assert_array_equal(y, LABELS[2:])
    with pytest.warns(UserWarning, match="'000', '001'"):
        assert features.select().drop_missing("minilm+partial").dropped == IDS[:2]


def test_the_nearest_memes_are_those_of_a_full_search(features):
    cosines = pd.Series(cosine_similarity(vectors_of(["007"]), vectors_of(IDS))[0], IDS).drop("007").nlargest(4)
    assert features.nearest("minilm", meme="007", count=4)["cosine"].to_dict() == pytest.approx(cosines.to_dict())


def test_each_part_of_a_recipe_has_the_same_say_in_what_is_nearest(workspace):
    build(workspace)
    loud = 1000 * vectors_of([f"x{each}" for each in IDS])
    fill(workspace, new_embedding(workspace, "loud"), IDS, lambda ids: loud[[int(each) for each in ids]])
    means = (cosine_similarity(vectors_of(IDS))[7] + cosine_similarity(loud)[7]) / 2
    found = open_features(workspace.url).nearest("minilm+loud", meme="007", count=4)["cosine"]
    assert found.to_dict() == pytest.approx(pd.Series(means, IDS).drop("007").nlargest(4).to_dict(), abs=1e-5)


def test_a_published_data_set_has_the_splitters_folds_and_keeps_an_edited_card(features, tmp_path):
    chosen = features.select(labels="humor")
    chosen.publish(tmp_path / "out")
    table = pd.read_parquet(tmp_path / "out/memes.parquet")
    assert table.loc[5, ["meme_id", "caption", "score", "anchors"]].tolist() == ["005", "top 005", SCORES[5], "top:2"]
    assert "votes" not in table
    for fold, (train, test) in enumerate(TemplateFolds().split(groups=features.dataset("minilm", "humor")[2])):
        assert set(table["fold"][test]) == {fold}
        assert set(table["template"][test]).isdisjoint(table["template"][train])
    assert "SIMULATED" in (tmp_path / "out/README.md").read_text()
    (tmp_path / "out/README.md").write_text("mine")
    chosen.publish(tmp_path / "out")
    with pytest.raises(MemetricsError, match="holds another"):
        chosen.publish(tmp_path / "out", folds=5)
    assert (tmp_path / "out/README.md").read_text() == "mine"
    assert pd.read_parquet(tmp_path / "out/memes.parquet")["fold"].max() == 9


def test_the_html_view_shows_coverage_and_keeps_text_as_text(workspace):
    folder = workspace.below("<b>")
    folder.initialize()
    build(folder)
    folder.initialize()
    html = open_features(folder.url)._repr_html_()
    assert "198 memes (99%)" in html
    assert "/&lt;b&gt;" in html


def test_the_notebook_goes_from_a_bucket_to_a_score_in_five_lines_without_torch_or_dask(s3_workspace, monkeypatch):
    build(s3_workspace)
    cells = json.loads((ROOT / "examples/workbench.ipynb").read_bytes())["cells"]
    code = [
        "".join(cell["source"]).replace("s3://bucket/memes", s3_workspace.url) for cell in cells if "outputs" in cell
    ]
    assert len(list(filter(None, code[0].splitlines()))) == 5
    shown = [f"{start}\nprint({last})" for start, _, last in (cell.rpartition("\n") for cell in code)]
    program = "\n".join([*shown, "import sys; assert not sys.modules.keys() & {'torch', 'distributed'}"])
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_workspace.storage_options["endpoint_url"])
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[0]) > 0.9
