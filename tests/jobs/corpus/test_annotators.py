"""Labels from several people, and import's separator and folders."""

import shlex

import numpy as np
import pandas as pd
import pytest

from memetrics.corpus.memes import Corpus
from memetrics.features import open_features
from tests.support.cli import memetrics
from tests.support.data import picture, real_data
from tests.support.planted import cross_validated, planted_memes, results_in, store_planted

# The reliability data of Krippendorff's "Computing Krippendorff's Alpha-Reliability", with its alphas.
CODERS = {"A": "123321412...", "B": "1233224125.3", "C": ".3332342251.", "D": "12332441251."}
NOMINAL, INTERVAL = 0.743, 0.849
ANSWERS = pd.DataFrame(
    [(f"m{n:03d}", who, int(said)) for who, own in CODERS.items() for n, said in enumerate(own) if said != "."],
    columns=["id", "coder", "answer"],
)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return store_planted(tmp_path, planted_memes(60, 6))


def run(line, status=0, workspace="workspace"):
    outcome = memetrics(*shlex.split(line), "-w", workspace)
    assert outcome.status == status, outcome.stdout
    return outcome.json


def classes(workspace, name):
    return open_features(workspace.url).select(labels=name).memes()["class_name"].to_dict()


def labelled(answers, options="--column label=answer --column annotator=coder", status=0):
    answers.to_csv("answers.csv", index=False)
    return run(f"labels answers.csv --name z {options}", status)


def test_the_majority_the_shares_and_alpha_are_stored_and_a_tie_has_no_class(workspace):
    summary = labelled(ANSWERS)
    assert summary["alpha"] == pytest.approx(NOMINAL, abs=5e-4)
    assert summary["alpha_interval"][0] < NOMINAL < summary["alpha_interval"][1]
    assert (summary["answers"], summary["ties"], summary["labelled"]) == (41, 1, 11)
    assert "".join(classes(workspace, "z").get(f"m{n:03d}") or "-" for n in range(12)) == "12332-412513"
    features = open_features(workspace.url)
    assert features.select(where="labels.z.share_2 = 0.75 AND labels.z.answers = 4").ids == ["m001"]
    assert features.select(where="labels.z.answers > 0 AND labels.z.label IS NULL").ids == ["m005"]


@pytest.mark.parametrize("write", [str, lambda said: "|".join(map(str, said))], ids=["JSON", "text"])
def test_lists_give_what_rows_give(workspace, write):
    by_rows = labelled(ANSWERS)
    lists = ANSWERS.groupby("id")["answer"].agg(lambda said: write(list(said))).reset_index()
    assert labelled(lists, "--column label=answer") == by_rows


def test_ratings_give_their_mean_and_the_alpha_of_intervals(workspace):
    summary = labelled(ANSWERS, "--column score=answer --column annotator=coder --midpoint 2.5")
    assert summary["alpha"] == pytest.approx(INTERVAL, abs=5e-4)
    stored = open_features(workspace.url).select(labels="z", unclassified=True).memes()
    assert stored["score"].to_dict() == pytest.approx(ANSWERS.groupby("id")["answer"].mean().to_dict())


def test_by_gives_each_value_the_labels_that_its_rows_alone_would(workspace):
    answers = pd.concat(
        [ANSWERS.assign(country="US"), ANSWERS.assign(country="DE", answer=ANSWERS["answer"].clip(2, 3))]
    )
    answers.iloc[5, -1] = "\uff55s"  # in another case, and as a Japanese keyboard types it
    parts = labelled(answers, "--column label=answer --column annotator=coder --by country")["by"]
    german = classes(workspace, "z.de")
    alone = labelled(answers[answers["country"] == "DE"])
    assert [parts[country]["alpha"] for country in ("US", "DE")] == pytest.approx([NOMINAL, alone["alpha"]], abs=5e-4)
    assert german == classes(workspace, "z")


@pytest.mark.parametrize(
    ("answers", "options", "cause"),
    [
        (
            pd.concat([ANSWERS, ANSWERS[:1].assign(coder="a")]),
            "--column annotator=coder",
            "'a' answered twice for the meme 'm000'",
        ),
        (ANSWERS, "", "--column annotator=coder"),
        (ANSWERS.drop_duplicates("id"), "--by coder", "--column annotator=HEADER"),
        (ANSWERS, "--column annotator=coder --by land", "no column 'land'"),
        (ANSWERS, "--column annotator=coder --id-prefix {land}-", "--id-prefix needs 'land'"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(workspace, answers, options, cause):
    before = results_in(workspace)
    assert cause in labelled(answers, f"--column label=answer {options}", status=2)["error"]
    assert results_in(workspace) == before


def test_a_persons_agreement_with_the_others_stands_beside_the_score(workspace):
    votes = np.random.default_rng(0).random((60, 5)) < np.linspace(0, 1, 60)[:, None]
    rows = [(f"m{n:03d}", who, int(said)) for (n, who), said in np.ndenumerate(votes)]
    labelled(pd.DataFrame(rows, columns=["id", "coder", "answer"]))
    others = votes.sum(axis=1, keepdims=True) - votes
    expected = np.where(others == 2, 0.5, (others > 2) == votes).mean()
    result, _ = cross_validated(workspace, labels="z", head="linear")
    assert result.person.accuracy == pytest.approx(expected)
    assert f"the majority of the others on {expected:.1%}" in str(result)


def test_multi3hates_raw_answers_give_its_published_labels(workspace):
    data = real_data("multi3hate")
    countries = {"en": "US", "de": "DE", "es": "MX", "zh": "CN", "hi": "IN"}
    for language in countries:
        options = f"--column caption=Translation --separator <sep> --id-prefix {language}-"
        run(f"import {data}/captions/{language}.csv {options}")
    columns = "--column label=hatespeech --column 'annotator=User ID'"
    languages = "--by dataset_language --id-prefix {dataset_language}-"
    run(f"labels {data}/raw_annotations.csv --name hate {columns} {languages}")
    published = pd.read_csv(data / "final_annotations.csv", dtype=str).set_index("Meme ID")
    for language, country in countries.items():
        assert classes(workspace, f"hate.{language}") == published[country].add_prefix(f"{language}-").to_dict()


def test_a_separator_parts_the_boxes_and_the_same_file_still_gives_labels(workspace, tmp_path):
    (tmp_path / "cut.csv").write_text("text,label\nno <sep> yes,1\n<sep> only below,0\nplain,0\n")
    assert "No caption" in run("import cut.csv --separator <SEP>", status=2, workspace="cut")["error"]
    run("import cut.csv --separator <sep>", workspace="cut")
    boxes = Corpus(type(workspace)("cut")).read(["boxes"])["boxes"].to_pylist()
    assert sorted(boxes) == [["", "only below"], ["no", "yes"], ["plain"]]
    assert run("labels cut.csv --name y", workspace="cut")["classes"] == {"0": 2, "1": 1}


def test_a_wrong_caption_is_noticed_beside_many_empty_boxes(workspace, tmp_path):
    (tmp_path / "cut.csv").write_text(f"id,text\n1,a{'<sep>' * 30}b\n2,c<sep>d\n3,e<sep>f\n")
    (tmp_path / "said.csv").write_text(f"id,text,label\n1,a{'x' * 300},1\n2,c<sep>d,0\n3,e<sep>f,1\n")
    run("import cut.csv --separator <sep>", workspace="cut")
    summary = run("labels said.csv --name y", workspace="cut")
    assert (summary["labelled"], summary["rejected"]) == (2, 1)


def test_folders_become_columns(workspace, tmp_path):
    for seed, path in enumerate(["en/big/Drake/1.png", "x/de/big/Doge/2.png", "Doge/3.png"]):
        (tmp_path / "pictures" / path).parent.mkdir(parents=True)
        (tmp_path / "pictures" / path).write_bytes(picture(seed))
    summary = run("import pictures --finished --folders language/*/template", workspace="sorted")
    memes = open_features("sorted").select().memes()
    assert sorted(zip(memes["language"], memes["template"], strict=True)) == [("de", "Doge"), ("en", "Drake")]
    assert any("lies in fewer folders" in note for note in summary["notes"])
