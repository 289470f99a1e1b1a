"""What the table of steps gives each one, and the faults that any step could have."""

import ast
import inspect
from typing import Annotated

import pyarrow as pa
import pytest

from memetrics import jobs
from memetrics.corpus.sets import write_set
from memetrics.jobs.job_files.checking import check_job
from memetrics.jobs.job_files.reading import Job
from memetrics.jobs.settings import Makes, Settings, Uses
from memetrics.jobs.steps import STEPS
from memetrics.results.studies.store import Study
from tests.support.cli import memetrics
from tests.support.data import ROOT, meme_rows, write_csv
from tests.support.store import new_embedding


@pytest.mark.parametrize("name", STEPS)
def test_a_step_is_in_the_file_of_its_name_and_its_help_has_every_setting(name):
    step = STEPS[name]
    function = getattr(jobs, step.load().__name__)
    assert function.__module__.rstrip("_").endswith(name.split()[-1])
    for word in [*inspect.signature(function).parameters, *step.settings.model_fields]:
        assert function.__doc__.count(f" {word}: ") >= 1
    assert function.__doc__.count("Args:") == 1
    assert ": None" not in function.__doc__


def test_editors_are_told_of_every_function_in_the_manual():
    stub = ast.parse((ROOT / "jobs/__init__.pyi").read_text())
    typed = {alias.name for line in stub.body for alias in line.names} - {"*"}
    manual = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    shown = {name for name in jobs.__all__ if f"`{name}`" in manual and not name.endswith("Settings")}
    assert "cross_validate" in shown
    assert shown <= typed <= {*jobs.__all__}


def test_settings_say_what_they_use_and_make():
    labels = jobs.LabelsSettings(file="/in.csv", name="humor", set="filtered")
    assert labels.uses() == [("file", "/in.csv"), ("set", "filtered")]
    assert labels.makes() == [("labels", "humor"), ("set", "humor")]
    assert jobs.IdentifySettings().makes() == [("set", "memes")]
    assert jobs.IdentifySettings(folder="/images").makes() == []


@pytest.mark.parametrize("name", sorted(STEPS.keys() - {"remove"}))  # whose names are gone when its job is resumed
def test_no_setting_that_names_something_escapes_the_job_check(name):
    for key, field in STEPS[name].settings.model_fields.items():
        if key in ("set", "labels", "study", "file", "source", "folder", "model", "models"):
            assert any(isinstance(note, Uses | Makes) for note in field.metadata), key


ON_A_SET = {
    "filter": 2,
    "fetch": 0,
    "labels {labels} --name more": 2,
    "cv --labels humor --model plain": 2,
    "train --labels humor --model plain --name second": 2,
    "predict first --out {out}": 0,
    "bws design --study pilot": 2,
}


def test_an_empty_set_is_refused_or_gives_nothing(memes, cluster, tmp_path):
    labels = write_csv(tmp_path / "labels.csv", [row | {"label": row["votes"] % 2} for row in meme_rows(6, 4)])
    jobs.add_labels(memes, jobs.LabelsSettings(file=labels, name="humor"))
    jobs.train(memes, jobs.TrainSettings(labels="humor", name="first", model="plain"), cluster)
    write_set(memes, "nothing", pa.array([], pa.string()))
    outcomes = {
        command: memetrics(
            *command.format(labels=labels, out=tmp_path / "out.csv").split(), "--set", "nothing", "-w", memes.url
        )
        for command in ON_A_SET
    }
    assert {command: outcome.status for command, outcome in outcomes.items()} == ON_A_SET
    assert "'nothing' is empty" in outcomes["filter"].json["error"]


@pytest.mark.parametrize("option", [("repeats", 1), ("seed", 0)])
def test_an_option_that_is_typed_at_its_default_is_not_ignored(memes, option):
    def design(*options):
        return memetrics("bws", "design", "--study", "pilot", *options, "-w", memes.url)

    name, default = option
    assert design(f"--{name}", 2).status == design().status == design(f"--{name}", 2).status == 0
    assert f"designed with another --{name}" in design(f"--{name}", default).json["error"]
    with pytest.raises(jobs.InputError, match=f"another --{name}"):
        jobs.design_study(memes, jobs.DesignSettings(study="pilot", **{name: default}))


def test_a_tail_that_comes_too_late_is_pointed_out(memes, caplog):
    for tail, warnings in [(0.2, 0), (0.2, 0), (0.1, 1)]:
        jobs.design_study(memes, jobs.DesignSettings(study="pilot", adaptive=True, tail=tail))
        assert caplog.text.count("keeps its tail of 0.2") == warnings


def test_a_larger_budget_keeps_the_studys_tail(memes):
    jobs.design_study(memes, jobs.DesignSettings(study="pilot", adaptive=True, tail=0.25))
    jobs.simulate_study(memes, jobs.SimulateSettings(study="pilot"))
    assert jobs.design_study(memes, jobs.DesignSettings(study="pilot", adaptive=True, per_item=4)).added
    assert Study(memes, "pilot").plan.tail == 0.25


def test_the_job_check_follows_a_file_that_a_step_writes_and_an_embedding(memes):
    class Passing(Settings):
        reads: Annotated[str | None, Uses("file")] = None
        writes: Annotated[str | None, Makes("file")] = None
        vectors: Annotated[str | None, Uses("embedding")] = None

    def check(*steps):
        check_job(Job([("status", each) for each in steps]), memes)

    reader = Passing(reads=memes.url_of("later.csv"), vectors="minilm")
    writer, embed = Passing(writes=reader.reads), jobs.EmbedSettings(encoders="minilm")
    check(writer, embed, reader)
    for earlier, message in [(embed, "no file or folder"), (writer, "makes the embedding 'minilm'")]:
        with pytest.raises(jobs.InputError, match=message):
            check(earlier, reader)


@pytest.mark.parametrize(
    "name", ["plain", "words", "context", "zarr.json", "Zarr.JSON", "clip-incongruity", "mine-context", "old"]
)
def test_an_embedding_cannot_take_the_name_of_a_block_or_of_the_stores_file(memes, name, tmp_path):
    for stored in ("mine", "old-context"):
        new_embedding(memes, stored)
    before = memes.keys("features.zarr")
    outcome = memetrics("embed", "--encoder", "minilm", "--as", name, "-w", memes.url)
    assert (outcome.status, memes.keys("features.zarr")) == (2, before)
    assert "Choose another name with --as" in outcome.json["error"]
    (tmp_path / "job.toml").write_text(f'[[steps]]\nrun = "embed"\nencoders = "minilm"\nname = "{name}"')
    with pytest.raises(jobs.InputError, match=r"Step 1.*another name"):
        jobs.run_job(tmp_path / "job.toml", memes, dry_run=True)


@pytest.mark.parametrize("name", ["plain", "mine", "my-caption", "minilm-upper"])
def test_a_stored_name_and_a_harmless_one_are_still_taken(memes, name, tmp_path):
    new_embedding(memes, "plain")
    (tmp_path / "job.toml").write_text(f'[[steps]]\nrun = "embed"\nencoders = "minilm"\nname = "{name}"')
    assert jobs.run_job(tmp_path / "job.toml", memes, dry_run=True).steps[0].settings["name"] == name
