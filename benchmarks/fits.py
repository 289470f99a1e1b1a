"""The peak memory of each process in `cv` and `train` with the ranking head, at the contest's size and at ten times it.

The steps, Dask and the store are real. The memes and their ratings are synthetic, and their vectors are random.
"""

import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from benchmarks.measuring import apart, peak_megabytes, timed
from memetrics import jobs
from memetrics.corpus.changes import add_memes
from memetrics.corpus.labels import write_labels
from memetrics.corpus.schema import table_of
from memetrics.features.store.shards import Shard, commit_shard
from memetrics.jobs.embedding import filling
from memetrics.jobs.embedding.tasks import EmbedRequest, ShardReport

SIZES = (512_000, 5_120_000)
PER_TEMPLATE, PER_FILE, WIDTH = 1000, 256_000, 384
RECIPE = "context+phrases"


def run(data: Path) -> dict[str, Any]:
    sizes = []
    for memes in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            apart(fill, folder, memes)
            sizes.append({"memes": memes} | {step: apart(measure, folder, step) for step in ("cv", "train")})
            print(sizes[-1])
    return {"memes": "synthetic", "recipe": RECIPE, "sizes": sizes}


def fill(folder: str, count: int) -> None:
    (workspace := jobs.Workspace(folder)).initialize()
    rng, ids = np.random.default_rng(0), [f"{n * 7919 % count:012x}" for n in range(count)]
    words = rng.zipf(1.3, (count, 10)) % 50_000
    for start in range(0, count, PER_FILE):
        rows = [
            {
                "meme_id": ids[n],
                "template_id": f"{n // PER_TEMPLATE:064x}",
                "boxes": [" ".join(map("word{}".format, words[n]))],
            }
            for n in range(start, start + PER_FILE)
        ]
        add_memes(workspace, table_of(rows))
    score = (words == 7).sum(axis=1) + rng.normal(size=count)
    low, high = np.quantile(score, [0.1, 0.9])
    label = pa.array((score > high).astype(np.int16), mask=(low < score) & (score <= high))
    write_labels(
        workspace,
        "rated",
        pa.table({"meme_id": ids, "label": label, "score": score, "weight": rng.integers(20, 500, count) * 1.0}),
    )
    weights = {"identify_weights": lambda _: ("", None), "inspect_weights": lambda _: (WIDTH, True)}
    with patch.multiple(filling, embed_shards=write_noise, **weights):
        jobs.embed(workspace, jobs.EmbedSettings(encoders="minilm"))


def measure(folder: str, step: str) -> dict[str, Any]:
    with jobs.Cluster() as cluster:
        if step == "cv":
            settings = jobs.CrossValidationSettings(labels="rated", models=RECIPE, learning_curve=False)
            seconds, found = timed(lambda: jobs.cross_validate(folder, settings, cluster))
            assert found.models[RECIPE].better_than_chance
        else:
            seconds, found = timed(
                lambda: jobs.train(folder, jobs.TrainSettings(labels="rated", model=RECIPE, name="judge"), cluster)
            )
            assert found.validation_accuracy > 0.6
        return {"seconds": round(seconds), "megabytes": peak_megabytes(cluster)}


def write_noise(request: EmbedRequest, shards: list[Shard]) -> ShardReport:
    for shard in shards:
        inputs, seal = shard.inputs(request.workspace)
        vectors = np.random.default_rng(shard.number).random((len(inputs), WIDTH), np.float32) - 0.5
        commit_shard(request.workspace, seal, vectors, {}, [], "float32")
    return ShardReport()
