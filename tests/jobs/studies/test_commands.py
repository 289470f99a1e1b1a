"""The annotators here are simulated."""

from collections import Counter

import pandas as pd
import pytest
from PIL import Image

from memetrics import jobs
from memetrics.results.studies.store import Study
from tests.support.cli import memetrics
from tests.support.data import import_rows, meme_rows, write_csv

JOB = """
[[steps]]
run = "bws design"
study = "pilot"
adaptive = true
rounds = 4

[[steps]]
run = "bws analyze"
study = "pilot"
save_labels = "humor"
min_annotators = 1
splits = 2
"""


def bws(workspace, step, *options):
    return memetrics("bws", step, *options, "--study", "pilot", "-w", workspace.url)


def answer_elsewhere(workspace, path, status="Approved"):
    """Answers the exported tasks as MTurk would return them. The higher a meme's id, the funnier it is."""
    tasks = pd.read_csv(bws(workspace, "export", "--no-images").json["folder"] + "/tasks.csv", keep_default_na=False)
    rows = []
    for task in tasks.to_dict("records"):
        row = {"AssignmentId": f"A{task['task']}", "WorkerId": f"WORKER{task['task']}", "AssignmentStatus": status}
        row |= {f"Input.{name}": cell for name, cell in task.items()}
        for number in (1, 2, 3):
            items = [task[f"item{number}_{place}"] for place in (1, 2, 3, 4)]
            row |= {f"Answer.best{number}": max(items), f"Answer.worst{number}": min(items)}
        rows.append(row)
    return write_csv(path, rows)


def test_a_design_samples_templates_and_captions_and_counts_the_cost(memes):
    design = bws(memes, "design", "--templates", 4, "--captions", 3, "--repeats", 2, "--price", 0.25).json
    assert (design["memes"], design["tuples"], design["tasks"], design["cost"]) == (12, 18, 12, 3)
    assert list(Counter(item[:2] for item in Study(memes, "pilot").items).values()) == [3] * 4
    assert bws(memes, "design").json["added"] == 0
    assert "another --seed" in bws(memes, "design", "--seed", 1).json["error"]
    assert "no answers yet" in bws(memes, "analyze").json["error"]


def test_exported_images_are_the_memes_with_their_captions(memes, cluster, tmp_path):
    bws(memes, "design")
    bws(memes, "export", "--out", tmp_path / "out", "--scheduler", cluster.client.scheduler.address)
    tasks = pd.read_csv(tmp_path / "out/tasks.csv")
    files = dict(zip(tasks.filter(like="item").stack(), tasks.filter(like="image").stack(), strict=True))
    assert len({Image.open(tmp_path / "out" / file).tobytes() for file in files.values()}) == len(files) == 24


def test_answers_from_another_platform_count_once_under_pseudonyms_until_rejected(memes, tmp_path):
    bws(memes, "design")
    batch = answer_elsewhere(memes, tmp_path / "batch.csv")
    first, again = (bws(memes, "import", batch).json for _ in range(2))
    assert (first["added"], again["added"], again["known"], again["progress"]["open_tasks"]) == (36, 0, 36, 0)
    scores = bws(memes, "score").json["scores"]
    assert {row["item"]: row["score"] for row in scores}.items() >= {("m5-3", 1), ("m0-0", -1)}

    exported = bws(memes, "export").json["folder"] + "/judgments.csv"
    assert memetrics("bws", "score", exported).json["scores"] == scores
    assert pd.read_csv(exported)["annotator"].str.fullmatch(r"p-\w{10}").all()

    batch.write_text(batch.read_text().replace("Approved", "Rejected", 1))
    after = bws(memes, "import", batch).json
    assert (after["withdrawn"], after["progress"]["judgments"], after["progress"]["open_tasks"]) == (3, 33, 1)


def test_a_job_pauses_at_each_unanswered_round_and_ends_with_labels(memes, cluster, tmp_path):
    (tmp_path / "job.toml").write_text(JOB)
    for number in range(5):
        outcome = memetrics("run", tmp_path / "job.toml", "-w", memes.url)
        assert (outcome.status, len(outcome.json["steps"])) == (1, 1)
        assert "bws serve --study pilot" in outcome.json["paused"]
        bws(memes, "import", answer_elsewhere(memes, tmp_path / f"{number}.csv"))
    assert jobs.run_job(tmp_path / "job.toml", memes, cluster).complete
    assert len(Study(memes, "pilot").records()) == 36
    labels = pd.read_parquet(memes.url_of("labels/humor.parquet")).set_index("meme_id")["label"].dropna()
    assert max(labels.index[labels == 0]) < "m2" < "m4" < min(labels.index[labels == 1])


def test_simulated_answers_are_marked_and_never_mix_with_real_ones(memes, tmp_path):
    bws(memes, "design")
    batch = answer_elsewhere(memes, tmp_path / "batch.csv")
    assert bws(memes, "simulate", "--noise", 0.1).json["added"] == 36
    assert "simulated answers" in bws(memes, "import", batch).json["error"]
    analysis = bws(memes, "analyze", "--splits", 2, "--save-labels", "humor").json
    assert analysis["simulated"]
    assert analysis["better_than_chance"]
    memetrics("report", "-w", memes.url)
    assert "Simulated annotators" in memes.read("report.html").decode()


def test_workers_give_the_same_analysis_as_one_process(memes, cluster):
    bws(memes, "design")
    bws(memes, "simulate")
    spread = bws(memes, "analyze", "--splits", 30, "--scheduler", cluster.client.scheduler.address)
    assert spread.json["judgments"] == 36
    assert spread.json == bws(memes, "analyze", "--splits", 30).json


def test_a_study_lives_on_s3(s3_workspace, cluster, tmp_path):
    import_rows(s3_workspace, cluster, tmp_path, meme_rows(3, 4))
    jobs.design_study(s3_workspace, jobs.DesignSettings(study="pilot"))
    jobs.simulate_study(s3_workspace, jobs.SimulateSettings(study="pilot"))
    assert jobs.score_judgments(s3_workspace, jobs.ScoreSettings(study="pilot")).judgments == 18


def test_a_budget_is_planned_without_a_workspace():
    plan = memetrics("bws", "simulate", "--items", 300, "--per-item", 1, "--per-item", 4, "--price", 2).json
    small, large = plan["budgets"]
    assert (small["cost"], large["cost"]) == (200, 800)
    assert small["reliability"] < large["reliability"]


@pytest.mark.parametrize("step", ["serve", "export", "simulate", "score", "analyze"])
def test_a_misspelt_study_is_named(memes, step):
    bws(memes, "design")
    outcome = memetrics("bws", step, "--study", "pilto", "-w", memes.url)
    assert (outcome.status, "Did you mean 'pilot'" in outcome.stderr) == (2, True)
