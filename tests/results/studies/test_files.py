import csv
import io
import json
import subprocess
import sys

import pandas as pd
import pytest

from memetrics.analysis.bws import Rules, analyze, score
from memetrics.jobs import InputError, read_judgments
from tests.support.cli import memetrics
from tests.support.data import real_data, write_csv

SCORES = {"ant": 1.0, "bee": 0.0, "cow": -0.5, "dog": -0.5}
PLAIN = "Item1,Item2,Item3,Item4,BestItem,WorstItem\nant,bee,cow,dog,ant,dog\ndog,cow,bee,ant,ant,cow\n"


def scores_of(path, *options):
    outcome = memetrics("bws", "score", path, *options, as_json=False)
    assert outcome.status == 0, outcome.stderr
    return {row["item"]: float(row["score"]) for row in csv.DictReader(io.StringIO(outcome.stdout))}


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "answers.csv").write_text(text)
        return tmp_path / "answers.csv"

    return write


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (PLAIN, []),
        ("Pilot\n\n" + PLAIN.replace(",", ";"), []),
        ("A,B,C,D,most,least\nant,bee,cow,dog,A,D\ndog,cow,bee,ant,d,b\n", []),
        ("option 1,option 2,option 3,option 4,best,worst\nant,bee,cow,dog,1,4\ndog,cow,bee,ant,4.0,2\n", []),
        ("id1,id2,id3,id4,best,worst\nant,bee,cow,dog,0,3\ndog,cow,bee,ant,3,1\n", []),
        ("item1,item2,item3,item4,best,worst\nant,bee,cow,dog,Item1,Item4\ndog,cow,bee,ant,Item4,Item2\n", []),
        ("best,worst,option1,option2\nant,dog,bee,cow\nant,cow,dog,bee\n", []),
        (
            "w,x,y,z,top,flop\nant,bee,cow,dog,ant,dog\ndog,cow,bee,ant,ant,cow\n",
            ["--column", "item=w,x,y,z", "--column", "best=top", "--column", "worst=flop"],
        ),
    ],
)
def test_the_usual_layouts_give_the_same_scores(file, text, options):
    assert scores_of(file(text), *options) == SCORES


def test_numbers_that_could_be_items_or_positions_are_not_guessed(file):
    path = file("item1,item2,item3,best,worst\n3,1,2,1,3\n")
    assert "--answers" in memetrics("bws", "score", path).json["error"]
    assert scores_of(path, "--answers", "items") == {"1": 1, "2": 0, "3": -1}
    assert scores_of(path, "--answers", "positions") == {"3": 1, "1": 0, "2": -1}


def test_odd_rows_are_counted_and_named(file):
    odd = "ant,ant,cow,dog,cow,dog\nant,bee,cow,dog,bee,bee\nant,bee,cow,dog,eel,dog\nant,bee,cow,dog,ant,\n"
    odd = "-,-,-,-,-,-\n#N/A,bee,cow,dog,bee,dog\n" + odd
    outcome = memetrics("bws", "score", file(PLAIN + odd))
    assert (outcome.json["judgments"], list(outcome.json["odd"].values())) == (4, [1, 1, 4])
    assert memetrics("bws", "analyze", file(PLAIN + odd)).json["notes"][-2].endswith("'eel' is not among its items")


def test_items_that_look_like_formulas_stay_text(file, tmp_path):
    memetrics("bws", "score", file(PLAIN.replace("ant", "=1+1")), "--out", tmp_path / "scores.csv")
    assert (tmp_path / "scores.csv").read_text().splitlines()[1].startswith("'=1+1,1.0,")


def test_unknown_headers_name_the_option(file):
    with pytest.raises(InputError, match="--column best=HEADER"):
        read_judgments(file("p,q,r,top,flop\na,b,c,a,b\n"))


@pytest.mark.parametrize("packed", [False, True])
def test_mturk_rows_with_several_tuples_anchors_and_rejections(tmp_path, packed):
    def assignment(number, status):
        shown = {f"Input.meme{t}_{p}": f"m{t}{p}" for t in (1, 2) for p in (1, 2, 3, 4)}
        words = {f"word{t}_{p}": "Homework," for t in (1, 2) for p in (1, 2, 3, 4)} | {"word2_2": "NIE", "word1_3": ""}
        choices = {"best1": "1", "worst1": "4", "best2": "3", "worst2": "1"}
        if packed:
            radios = {name: {place: place == chosen for place in "1234"} for name, chosen in choices.items()}
            answers = {"Answer.taskAnswers": json.dumps([words | radios])}
        else:
            answers = {f"Answer.{name}": value or "{}" for name, value in (words | choices).items()}
        sitting = {"AssignmentId": f"a{number}", "WorkerId": f"w{number}", "AssignmentStatus": status}
        return sitting | {"WorkTimeInSeconds": 200} | shown | answers | {"Approve": "", "Reject": ""}

    path = write_csv(tmp_path / "batch.csv", [assignment(1, "Approved"), assignment(2, "Rejected")])
    path.write_text(path.read_text().replace(",,\n", "\n"))  # as MTurk's, the rows are two cells short
    judgments = read_judgments(path, {"anchor": "Answer.word*_*"})
    scores = score(judgments)
    assert scores["score"][lambda each: each != 0].to_dict() == {"m11": 1, "m23": 1, "m14": -1, "m21": -1}
    assert list(scores.loc[["m11", "m13", "m22"], "anchors"]) == ["homework:1", "", ""]
    assert list(judgments.items[judgments.shown[judgments.not_english]]) == ["m22"]
    assert (list(judgments.annotators), list(judgments.seconds)) == (["w1"], [20, 20])


def test_a_file_is_scored_and_analysed_without_the_extras(file):
    blocked = ["torch", "distributed", "dask", "matplotlib", "sklearn", "PIL", "jinja2", "fastapi"]
    program = f"import sys; sys.modules |= dict.fromkeys({blocked}); from memetrics.jobs.cli import main; main()"
    for step, expected in {"score": "ant,1.0,2,0,2", "analyze": "no evidence of signal"}.items():
        command = [
            sys.executable,
            "-c",
            program,
            "bws",
            step,
            file(PLAIN + PLAIN.partition("\n")[2] * (step != "score")),
        ]
        assert expected in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_ruddits_published_scores_and_reliability():
    judgments = read_judgments(real_data("bws/ruddit-judgments.csv"))
    published = pd.read_csv(real_data("bws/ruddit-published-scores.csv"), index_col=0)["offensiveness_score"]
    assert len(published) == 6000
    assert (score(judgments)["score"][published.index] - published).abs().max() < 0.000501
    found = analyze(judgments, Rules(splits=10, shuffles=99))
    assert found.split_half["within_tuple_pearson"] == pytest.approx(0.876, abs=0.005)
    assert found.better_than_chance


def test_hollis_worst_participant_is_flagged():
    found = analyze(read_judgments(real_data("bws/hollis-judgments.csv")), Rules(splits=2, shuffles=99))
    assert (found.annotators[0].annotator, found.annotators[0].flags) == ("w0060", ["agrees far less than the others"])
    assert found.better_than_chance
