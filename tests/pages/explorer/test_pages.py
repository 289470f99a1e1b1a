import io
import os
import signal
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import confusion_matrix

from memetrics import jobs
from memetrics.corpus.changes import add_memes
from memetrics.corpus.schema import table_of
from memetrics.features import open_features
from memetrics.results.runs import Beat, Record, StageProgress, record_key
from tests.support.cli import memetrics
from tests.support.explorer import ATTACK, CLASSES, ODD_ID, Explorer
from tests.support.servers import BIN, wait_for


@pytest.mark.parametrize(
    ("query", "is_chosen"),
    [
        ({"set": "popular"}, lambda n: n % 8 >= 6),
        ({"template": "t2"}, lambda n: n // 8 == 2),
        ({"labels.tone.label": CLASSES[2], "split": "test"}, lambda n: n % 3 == 2 and n >= 32),
        ({"verdict": "CM"}, lambda n: 0 < n < 16),
        ({"where": "verdicts.memes.person = 'FM' AND verdicts.memes.machine = 'CM'"}, lambda n: n == 0),
        ({"where": "rating < 3", "set": "popular"}, lambda n: n * 7 % 48 < 12 and n % 8 >= 6),
        ({"dc:year": "2001", "synthetic": "True"}, lambda n: n % 5 == 1),
        ({"q": "ONERROR"}, lambda n: n == 1),
        ({"q": ODD_ID}, lambda n: n == 1),
    ],
)
def test_a_search_shows_and_exports_its_memes(explorer, rows, query, is_chosen):
    expected = [row["meme_id"] for number, row in enumerate(rows) if is_chosen(number)]
    assert explorer.shown("", query) == list(explorer.exported(query)["meme_id"]) == expected != []


def test_pages_follow_one_another_in_the_order_of_a_column_of_numbers(explorer, rows):
    rising = [row["meme_id"] for row in sorted(rows, key=lambda row: float(row["rating"]))]
    for order, expected in {"ascending": rising, "": rising[::-1]}.items():
        second = (
            explorer.page("", query := {"sort": "rating", "order": order}).css_first("[rel=next]").attributes["href"]
        )
        assert explorer.shown("", query) + explorer.shown(second[2:]) == expected
    assert explorer.shown("", {"sort": "verdicts.memes.confidence", "order": "ascending"})[:16] == [
        row["meme_id"] for row in rows[:16]
    ]


def test_the_export_has_labels_and_predictions_and_no_formula(explorer, filled):
    table = explorer.exported().set_index("meme_id")
    assert table.loc[ODD_ID, ["upper", "labels.tone.label"]].tolist() == [f"'{ATTACK}", CLASSES[1]]
    predicted = pd.read_csv(filled.url_of("../predictions.csv"), index_col="meme_id")
    assert table["predictions.first.class"].to_dict() == predicted["class"].to_dict()


def test_a_search_by_meaning_gives_what_the_notebook_does(explorer, filled):
    features = open_features(filled.url)
    for query, asked in [({"like": "m2-3"}, {"meme": "m2-3"}), ({"q": "a sleepy kitten"}, {"text": "a sleepy kitten"})]:
        expected = features.nearest("minilm", count=5, set="popular", **asked)["cosine"]
        found = explorer.exported(query | {"by": "minilm", "set": "popular"})[:5]
        assert list(found["meme_id"]) == list(expected.index)
        np.testing.assert_allclose(found["cosine"], expected, atol=1e-5)
    assert explorer.shown("neighbours", {"id": "m2-3"}) == list(features.nearest("minilm", meme="m2-3").index)


def test_a_meme_has_its_labels_predictions_family_and_picture(explorer, rows):
    page = explorer.page("meme", {"id": ODD_ID})
    facts = dict(zip((each.text() for each in page.css("dt")), (each.text() for each in page.css("dd")), strict=True))
    assert (facts["tone label"], facts["memes verdict"], facts["first class"] in CLASSES) == (CLASSES[1], "CM", True)
    assert page.css_first("blockquote").text() == ATTACK
    assert explorer.shown("meme", {"id": ODD_ID}) == [row["meme_id"] for row in [rows[0], *rows[2:11]]]
    assert "7 other memes on the template t5" in explorer.page("meme", {"id": "m5-0"}).text()
    assert Image.open(io.BytesIO(explorer.get(page.css_first("img").attributes["src"])[1])).width == 1000


@pytest.mark.parametrize("name", ["first/tone", "trial//plain+minilm"])
def test_each_cell_of_the_matrix_opens_on_its_memes_the_surest_first(explorer, filled, rows, name):
    if name == "first/tone":
        given = pd.read_csv(filled.url_of("../predictions.csv"))
    else:
        given = pd.read_parquet(filled.url_of("experiments/trial/predictions.parquet")).query("not shuffled")
    labels = pd.Series({row["meme_id"]: number % 3 for number, row in enumerate(rows) if number >= 32})
    probabilities = given.set_index("meme_id").filter(like="probability").groupby("meme_id").mean().loc[labels.index]
    answers, sureness = probabilities.to_numpy().argmax(axis=1), probabilities.max(axis=1)

    page = explorer.page("matrix", {"of": name})
    cells = [row.css("td") for row in page.css(".matrix tr")[1:]]
    counts = [[int(cell.text().split()[0]) for cell in row] for row in cells]
    assert counts == confusion_matrix(labels, answers).tolist()
    assert "no test of it" not in page.text()
    for label, answer in zip(*np.nonzero(counts), strict=True):
        shown = explorer.shown(cells[label][answer].css_first("a").attributes["href"][2:])
        assert sorted(shown) == sorted(labels.index[(labels == label) & (answers == answer)])
        assert sureness[shown].round(5).is_monotonic_decreasing


def test_a_models_matrix_gives_no_score_on_the_memes_that_it_learnt_from(explorer):
    text = explorer.page("matrix", {"of": "first/tone", "split": "train"}).text()
    assert ("seen all these 32 memes of train" in text, "right on" in text) == (True, False)


@pytest.mark.parametrize(
    ("path", "query", "words"),
    [
        ("", {"where": "vots > 1"}, "Did you mean 'votes'"),
        ("", {"where": "(SELECT 1 FROM read_csv('x')) = 1"}, "subquery"),
        ("", {"set": "populr"}, "Did you mean 'popular'"),
        ("", {"label": "drry"}, "Did you mean 'dry'"),
        ("", {"template": "t11"}, "Did you mean 't1'"),
        ("", {"sort": "boxes"}, "several values"),
        ("", {"sort": "first/tone:x"}, "no part"),
        ("", {"q": "cat", "by": "vilt"}, "cannot go by"),
        ("", {"picture": "../../memetrics.json"}, "Upload it again"),
        ("", {"page": "two"}, "page:"),
        ("memes.csv", {"sort": "nothing"}, "no name"),
        ("meme", {"id": "absent"}, "no meme"),
        ("matrix", {"of": "frist/tone"}, "Did you mean"),
        ("nowhere", {}, "no such page"),
    ],
)
def test_a_wrong_address_gets_its_cause(explorer, path, query, words):
    assert words in explorer.page(path, query).css_first("[role=alert]").text()


def test_it_answers_only_on_loopback_and_under_a_loopback_name(explorer):
    assert urlsplit(explorer.url).hostname == "127.0.0.1"
    assert [explorer.get(Host=host)[0] for host in ("localhost:1", "memes.example")] == [200, 400]


def test_on_s3_it_says_what_to_run_and_follows_the_workspace(s3_workspace, tmp_path):
    endpoint = s3_workspace.storage_options["endpoint_url"]
    with Explorer(tmp_path, s3_workspace.url, AWS_ENDPOINT_URL=endpoint) as explorer:
        assert explorer.page().css_first("main code").text() == f"memetrics import SOURCE -w {s3_workspace.url}"
        assert "memetrics submit" in explorer.page("jobs").text()
        add_memes(s3_workspace, table_of([{"meme_id": each, "boxes": [f"caption {each}"]} for each in "ab"]))
        wait_for(lambda: explorer.shown() == ["a", "b"])
        assert "memetrics fetch" in explorer.page().text()
        assert "memetrics cv" in explorer.page("models").text()
        for path, query in [("", {"q": "cat", "by": "minilm"}), ("neighbours", {"id": "a"})]:
            assert "memetrics embed" in explorer.page(path, query).text()

        jobs.remove(s3_workspace, jobs.RemoveSettings(ids="a"))
        wait_for(lambda: explorer.shown() == ["b"], pause=0.3)

        job, record = Record.begin("embed", {}, ["embed"])
        record.claim()
        record.beat, record.steps[0].state = Beat.now(grace=600), "running"
        record.steps[0].stages["captions"] = StageProgress(250, 1000, 10, 25, 30)
        s3_workspace.write(record_key(job), record.as_bytes())
        first = explorer.page("jobs").css_first(".job")
        assert "embed running" in first.text()
        assert "250 of 1,000, 0:00:30 left" in first.text()
        explorer.send(signal.SIGTERM)
        assert explorer.wait() == 0


def test_a_wrong_condition_or_a_missing_atlas_is_told_before_serving(filled, monkeypatch):
    options = ["explore", "--port", 0, "-w", filled.url]
    assert "Did you mean 'votes'" in memetrics(*options, "--where", "vots > 1").json["error"]
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    assert "'.[atlas]'" in memetrics(*options, "--atlas", "minilm").json["error"]


def test_atlas_is_handed_the_chosen_memes_vectors_and_ends_with_the_explorer(filled, tmp_path):
    (stand_in := tmp_path / "embedding-atlas").write_text(
        '#!/bin/sh\ntrap "touch ended; exit" TERM\ncp "$1" handed.parquet\necho "$@" > arguments\n'
        "for _ in $(seq 600); do sleep 0.1; done\n"
    )
    stand_in.chmod(0o755)
    options = ["--atlas", "minilm", "--where", "votes > 3", "--sample", 20]
    with Explorer(tmp_path, filled.url, *options, PATH=f"{tmp_path}:{BIN}:/usr/bin:/bin") as explorer:
        assert "--host 127.0.0.1" in wait_for(lambda: (file := tmp_path / "arguments").exists() and file.read_text())
        handed = pd.read_parquet(tmp_path / "handed.parquet")
        assert (len(handed), handed["votes"].min()) == (20, 4)
        expected = open_features(filled.url).matrix("minilm", handed["meme_id"])
        np.testing.assert_array_equal(np.stack(handed["vector"]), expected)
        assert explorer.get(handed["picture"][0].removeprefix(explorer.url))[1].startswith(b"\xff\xd8")
        os.kill(explorer.pid, signal.SIGTERM)
        assert (explorer.wait(), (tmp_path / "ended").exists()) == (0, True)
