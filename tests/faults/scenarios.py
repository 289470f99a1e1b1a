"""Each step as something to interrupt: its command, its finished units, and what must hold at the end."""

import gzip
import json
import re
import shutil
from functools import cache

import numpy as np
import pandas as pd
from PIL import Image

from memetrics.corpus.memes import Corpus
from memetrics.features import open_features
from memetrics.features.store.layout import read_embeddings
from memetrics.jobs import CrossValidationSettings, LabelsSettings, Workspace, add_labels, cross_validate
from tests.faults import toy_job
from tests.support import references
from tests.support.data import import_rows, meme_rows, write_csv
from tests.support.site import ScriptedSite
from tests.support.store import fill, ledger_rows, new_embedding, vectors_of

_TASKS_IN_FLIGHT = 4


class Scenario:
    """`before` is what `finished` gave when the fault had passed, and `rerun` is the run that followed."""

    units_folder: str
    units: int

    def __init__(self, workspace, folder, stack, request):
        self.workspace, self.folder, self.stack = workspace, folder, stack
        self.fixture = request.getfixturevalue
        self.command = self.prepare()

    def finished(self):
        return self.workspace.keys(self.units_folder)

    def vectors(self, name, ids):
        [group] = read_embeddings(self.workspace).values()
        assert sorted(ledger_rows(self.workspace, group)["id"]) == sorted(ids), "a row was lost or doubled"
        return open_features(self.workspace.url, self.workspace.storage_options).matrix(name, ids)


class Toy(Scenario):
    units_folder, units = "features.zarr/minilm/_ledger/row/done", 12

    def prepare(self):
        return [toy_job.__file__, "toy"]

    def check(self, before, rerun):
        np.testing.assert_array_equal(self.vectors("minilm", toy_job.IDS), vectors_of(toy_job.IDS))
        assert rerun.json["units"] <= self.units - len(before)


class Scrape(Scenario):
    units_folder, units = "crawls/main/pages", 49

    def prepare(self):
        self.site = ScriptedSite(templates=24, captions=20)
        self.url = self.stack.enter_context(self.site.serve())
        return ["memetrics", "scrape", "imgflip", "--base-url", self.url, "--rate", 25]

    def finished(self):
        self.asked = len(self.site.log)
        return super().finished()

    def check(self, before, rerun):
        memes = Corpus(self.workspace).revisions().to_pylist()
        assert len(memes) == len(self.site.expected())
        assert {m["meme_id"]: (m["template"], m["boxes"], m["votes"]) for m in memes} == self.site.expected()
        assert all(
            self.workspace.read(f"images/{m['template_id'][:2]}/{m['template_id']}")
            == self.site.templates[m["template"]].png
            for m in memes[::20]
        )
        stored = {gzip.decompress(self.workspace.read(key)).split()[1].decode() for key in before}
        assert not stored & {self.url + path for _, path in self.site.log[self.asked :]}


class Import(Scenario):
    units_folder, units = "staging", 30

    def prepare(self):
        (self.folder / "dump/memes").mkdir(parents=True)
        self.expected = {f"{file}x{n}": [f"caption {file} {n}"] for file in range(self.units) for n in range(2000)}
        for file in range(self.units):
            memes = [
                {"post": f"/i/{file}x{n}", "metadata": {}, "boxes": self.expected[f"{file}x{n}"]} for n in range(2000)
            ]
            (self.folder / f"dump/memes/{file}.json").write_text(json.dumps(memes))
        return ["memetrics", "import", self.folder / "dump"]

    def finished(self):
        self.was_complete = bool(self.workspace.keys("imports"))
        return [key for key in super().finished() if key.endswith(".json")]  # a unit writes its rows, and then this

    def check(self, before, rerun):
        memes = Corpus(self.workspace).revisions(["boxes"]).to_pydict()
        assert list(zip(memes["meme_id"], memes["boxes"], strict=True)) == sorted(
            self.expected.items(), key=_dump_order
        )
        redone = sum(map(int, re.findall(r"import files: (\d+)/\1,", rerun.stderr)))
        # A run that reached its end has cleared its staging, though one that was suspended may fill it again.
        left = 0 if self.was_complete else self.units - len(before)
        assert left - _TASKS_IN_FLIGHT <= redone <= left


def _dump_order(meme):
    file, number = meme[0].split("x")
    return f"{file}.json", int(number)


class Embed(Scenario):
    units_folder, units = "features.zarr/vilt/_ledger/row/done", 16
    rows = meme_rows(templates=16, each=100)

    def prepare(self):
        import_rows(self.workspace, self.fixture("cluster"), self.folder / "source", self.rows)
        self.weights = shutil.copytree(self.fixture("tiny_vilt"), self.folder / "vilt")
        preprocessor = self.weights / "preprocessor_config.json"
        preprocessor.write_text(preprocessor.read_text().replace("384", "96"))  # fewer patches, for speed
        return ["memetrics", "embed", "--encoder", f"vilt={self.weights}"]

    def check(self, before, rerun):
        if not hasattr(Embed, "expected"):
            image = cache(lambda name: Image.open(self.folder / "source" / name).convert("RGB"))
            texts = [f"{row['upper']} [SEP] {row['lower']}" for row in self.rows]
            Embed.expected = references.vilt(self.weights, [image(row["image"]) for row in self.rows], texts)
        references.assert_matches(self.vectors("vilt", [row["meme_id"] for row in self.rows]), Embed.expected)
        assert rerun.json["cached"] >= 100 * len(before)


class CrossValidate(Scenario):
    units_folder, units = "fits", 61
    rows = meme_rows(templates=30, each=20)

    def prepare(self):
        self.furnish(self.workspace)
        options = ["--model", "minilm", "--head", "linear", "--folds", 30, "--no-learning-curve"]
        return ["memetrics", "cv", "--labels", "humor", *options]

    def furnish(self, workspace):
        ids = [row["meme_id"] for row in self.rows]
        import_rows(
            workspace,
            self.fixture("cluster"),
            self.folder / "source",
            [row | {"template": row["image"][:-4], "image": ""} for row in self.rows],
        )
        fill(workspace, new_embedding(workspace), ids)
        labels = [{"id": each, "label": int(x > 0)} for each, x in zip(ids, vectors_of(ids)[:, 0], strict=True)]
        add_labels(workspace, LabelsSettings(file=write_csv(self.folder / "labels.csv", labels), name="humor"))

    def check(self, before, rerun):
        if not hasattr(CrossValidate, "expected"):
            calm = Workspace(self.folder / "calm")
            self.furnish(calm)
            settings = CrossValidationSettings(
                labels="humor", models="minilm", head="linear", folds=30, learning_curve=False
            )
            CrossValidate.expected = _predictions(calm, cross_validate(calm, settings, self.fixture("cluster")).name)
        pd.testing.assert_frame_equal(_predictions(self.workspace, rerun.json["name"]), CrossValidate.expected)
        assert rerun.json["fitted"] <= self.units - len(before)


def _predictions(workspace, name):
    with workspace.open(f"experiments/{name}/predictions.parquet") as file:
        return pd.read_parquet(file)


STEPS = {"scrape": Scrape, "import": Import, "embed": Embed, "cv": CrossValidate}
