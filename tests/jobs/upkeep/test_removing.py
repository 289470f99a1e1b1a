"""import --replace, remove and compact, on a workspace that has a little of everything."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from memetrics import jobs
from memetrics.features import MissingVectorsError, open_features
from memetrics.results.studies.store import Record, Study
from tests.support.cli import memetrics
from tests.support.data import import_rows, meme_rows, picture, write_csv
from tests.support.references import by_id
from tests.support.servers import FaultyProxy
from tests.support.site import ScriptedSite
from tests.support.stand_in import stand_in_clip
from tests.support.store import vectors_of
from tests.support.traces import contents, holders

SECRET = "zebra quartz"
ROWS = [*meme_rows(templates=4, each=4), {"meme_id": "secret", "image": "own.png", "upper": SECRET, "votes": 1}]
IDS = [row["meme_id"] for row in ROWS]
CV = jobs.CrossValidationSettings(
    labels="humor", models="clip", head="linear", folds=3, learning_curve=False, name="cv"
)


def embed(workspace, cluster):
    with stand_in_clip():
        return jobs.embed(workspace, jobs.EmbedSettings(encoders="clip"), cluster)


@pytest.fixture(scope="module")
def full(tmp_path_factory, cluster):
    folder = tmp_path_factory.mktemp("removing")
    workspace = jobs.Workspace(folder / "workspace")
    for rows in (ROWS[:8], ROWS[8:], [ROWS[0], ROWS[-1] | {"upper": "a rival", "image": "rival.png"}]):
        import_rows(workspace, cluster, folder / "source", rows)
        embed(workspace, cluster)
    labels = write_csv(folder / "labels.csv", [{"meme_id": row["meme_id"], "label": row["votes"] % 2} for row in ROWS])
    jobs.add_labels(workspace, jobs.LabelsSettings(file=labels, name="humor"))
    jobs.make_set(workspace, jobs.SetSettings(name="odd", where=f"caption = '{SECRET}' OR votes = 3"))
    jobs.cross_validate(workspace, CV, cluster)
    jobs.train(workspace, jobs.TrainSettings(labels="humor", name="judge", model="clip", head="linear"), cluster)
    jobs.predict(workspace, jobs.PredictSettings(model="judge", out=folder / "scores.csv"), cluster)
    jobs.design_study(workspace, jobs.DesignSettings(study="pilot"))
    marked = [["zebra", "quartz"], ["kept"], [], []]
    Study(workspace, "pilot").add_records([Record(items=["secret", *IDS[:3]], best=0, worst=1, anchors=marked)])
    jobs.export_study(workspace, jobs.ExportSettings(study="pilot"), cluster)
    return folder


@pytest.fixture
def workspace(full, tmp_path):
    return jobs.Workspace(shutil.copytree(full / "workspace", tmp_path / "workspace"))


@pytest.fixture
def remove(workspace):
    return lambda *options, **how: memetrics("remove", *options, "-w", workspace.url, **how)


def stale(workspace):
    return {each.kind: each.why for each in jobs.status(workspace).stale}


def matrix(workspace, ids=IDS):
    return open_features(workspace.url, workspace.storage_options).matrix("clip", ids)


def test_a_correction_withdraws_and_redoes_only_what_changed(workspace, cluster, full):
    before, fitted = matrix(workspace), jobs.cross_validate(workspace, CV, cluster).fitted
    rows = [ROWS[0] | {"upper": "mended"}, ROWS[1] | {"image": "new.png"}, ROWS[2] | {"votes": 9}, *ROWS[3:]]
    summary = import_rows(workspace, cluster, full / "source", rows, replace=True)
    assert (summary.added, summary.revised, fitted) == (0, 3, 0)
    assert "the experiment 'cv' (2 of them); the model 'judge' (2 of them)" in str(summary)
    with pytest.raises(MissingVectorsError, match=r"2 of 17 .*'m0-0', 'm0-1'"):
        matrix(workspace)
    assert sorted(by_id(workspace.url, "clip").meme_id.values) == IDS[2:]
    assert stale(workspace) == dict.fromkeys(["experiment", "model", "predictions"], "on memes since CORRECTED")
    assert jobs.make_set(workspace, jobs.SetSettings(name="s", where="predictions.judge.probability >= 0")).memes == 15

    summary = embed(workspace, cluster)
    assert (summary.embedded, summary.cached) == (2, 15)
    changed = (matrix(workspace) != before).reshape(17, 2, -1).any(axis=2)
    assert np.argwhere(changed).tolist() == [[0, 1], [1, 0]]  # one's caption, and the other's template
    assert jobs.cross_validate(workspace, CV, cluster).fitted == 6
    assert "experiment" not in stale(workspace)
    predicted = jobs.predict(workspace, jobs.PredictSettings(model="judge", out=full / "again.csv"), cluster)
    assert "It was trained on memes since CORRECTED. Train it again." in predicted.warnings


def test_a_correction_needs_only_the_id_and_what_changes(workspace, cluster, tmp_path):
    def correct(*rows, **settings):
        summary = import_rows(workspace, cluster, tmp_path / "fixes", list(rows), replace=True, **settings)
        return summary, open_features(workspace.url).select().memes()

    _, memes = correct({"meme_id": "m0-0", "upper": "top"}, {"meme_id": "m0-1", "lower": "bottom"})
    assert memes["boxes"][:2].map(list).tolist() == [["top", ROWS[0]["lower"]], [ROWS[1]["upper"], "bottom"]]
    summary, memes = correct({"meme_id": "m0-0", "votes": 77}, {"meme_id": "typo", "votes": 1})
    assert (summary.revised, summary.rejected, memes.loc["m0-0", "votes"], len(memes)) == (1, 1, 77, 17)
    correct({"meme_id": "whole", "image": "whole.png"}, finished=True)
    summary, memes = correct({"meme_id": "m0-0", "image": "t1.png"}, {"meme_id": "whole", "image": "other.png"})
    assert (memes.loc["m0-0", "group"], "add --finished" in str(summary)) == (memes.loc["m1-0", "group"], True)


def test_an_open_notebook_never_pairs_an_old_caption_with_a_new_vector(workspace, cluster, full):
    features = open_features(workspace.url)
    assert features.select().memes().loc["m0-0", "caption"] != "mended"
    import_rows(workspace, cluster, full / "fixes", [{"meme_id": "m0-0", "caption": "mended"}], replace=True)
    embed(workspace, cluster)
    np.testing.assert_array_equal(features.matrix("clip-caption", ["m0-0"]), vectors_of(["mended"]))
    assert features.select().memes().loc["m0-0", "caption"] == "mended"


def test_without_any_meme_left_commands_say_so(workspace, remove):
    remove("--where", "true")
    assert "All memes have been removed" in memetrics("filter", "-w", workspace.url).json["error"]
    assert (jobs.status(workspace).memes, bool(jobs.write_report(workspace))) == (0, True)


def test_a_removed_thing_neither_mixes_with_its_namesake_nor_goes_unasked(workspace, remove, cluster, full):
    remove("--model", "judge")
    jobs.train(workspace, jobs.TrainSettings(labels="humor", name="judge", model="clip-caption"), cluster)
    remove("--model", "judge")
    remove("--undo")
    assert (jobs.status(workspace).models, workspace.keys("predictions")) == (["judge"], [])
    remove("--encoder", "clip")
    with stand_in_clip(), pytest.raises(jobs.InputError, match="--undo --encoder clip"):
        jobs.train(workspace, jobs.TrainSettings(labels="humor", name="other", model="clip"), cluster)


def test_a_dry_run_shows_what_depends_on_a_meme_and_writes_nothing(workspace, remove):
    before = contents(workspace.url)
    said = remove("--id", "secret", "m0-0", "--dry-run").json
    assert (said["removed"], contents(workspace.url) == before) == (2, True)
    assert said["dependents"] == [
        "the set 'odd' (1 of them)",
        *(f"{name} (2 of them)" for name in ["the labels 'humor'", "the study 'pilot'", "the experiment 'cv'"]),
        *(f"{name} (2 of them)" for name in ["the model 'judge'", "the predictions of 'judge'"]),
    ]


def test_a_removed_meme_is_out_of_use_at_once_and_can_return(workspace, remove, cluster):
    before = matrix(workspace)
    assert [remove("--where", "template = 'own'").json["removed"], remove("--id", "secret").json["removed"]] == [1, 0]
    features, status = open_features(workspace.url), jobs.status(workspace)
    for ids in (features.ids(), features.ids("odd"), features.select(labels="humor").ids):
        assert "secret" not in ids
    with pytest.raises(MissingVectorsError, match="'secret'"):
        matrix(workspace)
    assert "secret" not in by_id(workspace.url, "clip").meme_id
    assert (status.memes, status.encoders["clip"].embedded, embed(workspace, cluster).cached) == (16, 16, 16)
    assert (stale(workspace), status.left[-2:]) == (
        dict.fromkeys(["experiment", "model"], "on memes since REMOVED"),
        ["erase what was removed: memetrics compact", "memetrics cv --labels NAME --model RECIPE"],
    )
    assert jobs.filter_memes(workspace, jobs.FilterSettings(min_captions=0), cluster).memes == 16
    jobs.export_study(workspace, jobs.ExportSettings(study="pilot", images=False), cluster)
    assert b"secret" not in workspace.read("studies/pilot/export/tasks.csv")
    jobs.write_report(workspace)
    assert f">{SECRET}<".encode() not in workspace.read("report.html")

    assert remove("--undo").json["restored"] == 1
    np.testing.assert_array_equal(matrix(workspace), before)
    assert (list(stale(workspace)), "secret" in by_id(workspace.url, "clip").meme_id) == (["filter"], True)


def test_compact_leaves_no_caption_image_or_vector_and_an_import_brings_none_back(workspace, remove, cluster, full):
    before, reader = matrix(workspace), open_features(workspace.url)
    reader.matrix("clip", IDS[:1])
    traces = ["zebra", (full / "source/own.png").read_bytes(), *(half.tobytes() for half in np.split(before[-1], 2))]
    traces += ["a rival", (full / "source/rival.png").read_bytes()]
    jobs.write_report(workspace)
    workspace.write(f"memes/.{'ab' * 16}.tmp", SECRET.encode())
    assert all(holders(contents(workspace.url), trace) for trace in traces)
    remove("--id", "secret")
    summary = jobs.compact(workspace, cluster=cluster)
    assert (summary.memes_erased, summary.images_erased, summary.bytes_freed > 0) == (1, 2, True)

    for _ in range(2):
        stored = contents(workspace.url)
        assert [holders(stored, trace) for trace in traces] == [[]] * 6
        assert "Passed over 1 rows" in str(import_rows(workspace, cluster, full / "source", ROWS, again=True))
    np.testing.assert_array_equal(reader.matrix("clip", IDS[:-1]), before[:-1])
    assert sorted(pd.read_parquet(workspace.url_of("memes"))["meme_id"]) == IDS[:-1]
    assert [record.anchors for record in Study(workspace, "pilot").records()] == [[[], ["kept"], [], []]]
    assert [len(workspace.keys(f"features.zarr/clip/{view}/c")) for view in ("caption", "template")] == [1, 1]
    assert (embed(workspace, cluster).embedded, jobs.verify(workspace, cluster=cluster).problems) == (0, [])
    shards = workspace.keys("features.zarr/clip/caption")
    jobs.compact(workspace, cluster=cluster)
    assert workspace.keys("features.zarr/clip/caption") == shards

    assert [len(remove("--undo", *ids).json["notes"]) for ids in ([], ["--id", "secret"])] == [0, 1]
    assert "model" in stale(workspace)
    assert len(open_features(workspace.url).select(labels="humor")) == 16
    assert import_rows(workspace, cluster, full / "source", ROWS).added == embed(workspace, cluster).embedded == 1
    np.testing.assert_array_equal(matrix(workspace), before)


def test_a_removed_meme_does_not_return_with_a_scrape(tmp_path, cluster):
    site, workspace = ScriptedSite(templates=2, captions=3), jobs.Workspace(tmp_path / "scraped")
    (meme_id, (_, boxes, _)), *others = site.expected().items()
    with site.serve() as url:

        def scrape(crawl):
            settings = jobs.ScrapeSettings(site="imgflip", base_url=url, rate=500, rendered=True, crawl=crawl)
            return jobs.scrape(workspace, settings, cluster).added

        scrape("main")
        assert any("/pages/" in key for key in holders(contents(workspace.url), boxes[0]))
        jobs.remove(workspace, jobs.RemoveSettings(ids=meme_id))
        jobs.compact(workspace, cluster=cluster)
        images, pages = workspace.keys("images"), workspace.keys("crawls/main/pages")
        assert scrape("later") == 0
    assert (workspace.keys("images"), len(workspace.keys("crawls/later/pages"))) == (images, len(pages))
    assert (sorted(open_features(workspace.url).ids()), len(pages)) == ([each for each, _ in others], 2)
    assert not set(holders(stored := contents(workspace.url), boxes[0])) & set(holders(stored, boxes[1]))


def test_a_short_caption_takes_only_the_page_that_lists_it(tmp_path, cluster):
    site, workspace = ScriptedSite(templates=2, captions=3), jobs.Workspace(tmp_path / "scraped")
    memes = next(iter(site.templates.values())).memes
    memes[0] = replace(memes[0], upper="made", lower="")  # as every card says "made w/"
    with site.serve() as url:
        jobs.scrape(workspace, jobs.ScrapeSettings(site="imgflip", base_url=url, rate=500), cluster)
    jobs.remove(workspace, jobs.RemoveSettings(ids=memes[0].meme_id))
    assert jobs.compact(workspace, cluster=cluster).pages_erased == 1


def test_an_image_that_names_its_own_meme_does_not_return(tmp_path, cluster):
    (tmp_path / "images").mkdir()
    for seed in range(2):
        (tmp_path / f"images/{seed}.png").write_bytes(picture(seed))
    workspace, settings = jobs.Workspace(tmp_path / "w"), jobs.ImportSettings(source=tmp_path / "images", again=True)
    jobs.import_memes(workspace, settings, cluster)
    jobs.remove(workspace, jobs.RemoveSettings(where="file = '0.png'"))
    jobs.compact(workspace, cluster=cluster)
    table = write_csv(tmp_path / "captions.csv", [{"image": "images/0.png", "caption": "the same meme"}])
    for again in (settings, jobs.ImportSettings(source=table, finished=True)):
        assert jobs.import_memes(workspace, again, cluster).added == 0
    assert [workspace.read(key) for key in workspace.keys("images")] == [picture(1)]


@pytest.mark.parametrize(
    ("kind", "name", "listing", "dependents"),
    [
        ("set", "odd", "sets", []),
        ("labels", "humor", "labels", ["the experiment 'cv'", "the model 'judge'"]),
        ("encoder", "clip", "encoders", ["the experiment 'cv'", "the model 'judge'"]),
        ("experiment", "cv", "experiments", []),
        ("model", "judge", "models", []),
    ],
)
def test_a_named_thing_goes_returns_and_is_erased(workspace, remove, cluster, kind, name, listing, dependents):
    before = jobs.status(workspace)
    said = remove(f"--{kind}", name).json
    assert (said["removed"], said["dependents"]) == (1, dependents)
    assert name not in getattr(jobs.status(workspace), listing)
    assert remove("--undo", f"--{kind}", name).json["restored"] == 1
    assert jobs.status(workspace) == before

    remove(f"--{kind}", name)
    jobs.compact(workspace, cluster=cluster)
    left = [key for key in contents(workspace.url) if not key.startswith(("runs", "leases"))]
    assert not [key for key in left if name in key.replace(".", "/").split("/")]
    assert jobs.verify(workspace, cluster=cluster).problems == []


def test_a_reader_from_before_an_encoder_was_made_again_gets_no_wrong_row(workspace, remove, cluster):
    before, reader = matrix(workspace), open_features(workspace.url)
    reader.matrix("clip", IDS[:1])
    remove("--encoder", "clip")
    assert embed(workspace, cluster).embedded == 17
    np.testing.assert_array_equal(reader.matrix("clip", IDS), before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Say what to remove"),
        ("--id secret typo", "No meme has the id 'typo', so nothing was changed"),
        ("--id secret --model juge", "Did you mean 'judge'"),
        ("--set odd secret", "not clear what 'secret' is"),
        ("--id secret --set odd m0-0", "not clear what 'm0-0' is"),
        ("--set humor", "Use --labels humor"),
        ("--undo --where true", "Give --undo alone"),
    ],
)
def test_a_slip_removes_nothing(workspace, remove, options, message):
    before, outcome = jobs.status(workspace), remove(*options.split())
    assert (outcome.status, jobs.status(workspace)) == (2, before)
    assert message in outcome.json["error"]


def test_on_s3_readers_outlast_a_compaction_and_need_no_write_access(workspace, s3_workspace, moto_port, cluster, full):
    for key in contents(workspace.url):
        s3_workspace.write(key, workspace.read(key))
    expected = matrix(workspace, IDS[:-1])
    jobs.remove(s3_workspace, jobs.RemoveSettings(ids="secret"))
    with ThreadPoolExecutor(1) as thread:
        compaction = thread.submit(jobs.compact, s3_workspace, cluster=cluster)
        while not compaction.done():
            np.testing.assert_array_equal(matrix(s3_workspace, IDS[:-1]), expected)
    assert compaction.result().memes_erased == 1

    with FaultyProxy(moto_port).running() as proxy:
        proxy.refusal = lambda request: None if request.startswith((b"GET", b"HEAD")) else (403, "AccessDenied")
        read_only = jobs.Workspace(s3_workspace.url, {"endpoint_url": proxy.url})
        assert jobs.verify(read_only, cluster=cluster).problems == []
        assert jobs.predict(read_only, jobs.PredictSettings(model="judge", out=full / "ro.csv"), cluster).scored == 16
