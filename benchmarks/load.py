"""Loading the paper's filtered set of caption vectors, here random ones: all beside numpy.load, and a few from S3."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import timed
from benchmarks.s3 import metered_bucket
from memetrics.corpus.schema import table_of
from memetrics.features import open_features, planning
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.store import merging
from memetrics.features.store.layout import Embedding, create_embedding
from memetrics.features.store.ledger import Ledger
from memetrics.features.store.publish import publish
from memetrics.features.store.shards import commit_shard
from memetrics.jobs import Workspace

TEMPLATES, EACH, WIDTH = 3000, 150, 512
RECIPE = "clip-upper"


def run(data: Path) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((TEMPLATES * EACH, WIDTH), np.float32)
    ids = [f"{number:07x}" for number in rng.permutation(len(vectors))]
    some = (EACH * rng.permutation(TEMPLATES)[:100, None] + np.arange(EACH)).ravel()
    with tempfile.TemporaryDirectory() as scratch:
        local = _store(Workspace(f"{scratch}/workspace"), ids, vectors)
        np.save(f"{scratch}/vectors.npy", vectors)
        plain, _ = timed(lambda: np.load(f"{scratch}/vectors.npy").shape, repeats=5)
        opening, _ = timed(lambda: open_features(local.url).matrix(RECIPE, ids).shape, repeats=5)
        features = open_features(local.url)
        np.testing.assert_array_equal(features.matrix(RECIPE, ids), vectors)
        opened, _ = timed(lambda: features.matrix(RECIPE, ids).shape, repeats=5)

        with metered_bucket(Path(scratch)) as (url, meter):
            for key in ["memetrics.json", *local.keys("features.zarr")]:
                Workspace(url).write(key, local.read(key))
            meter.requests = meter.bytes_read = 0
            remote, loaded = timed(lambda: open_features(url).matrix(RECIPE, [ids[row] for row in some]))
            np.testing.assert_array_equal(loaded, vectors[some])
    return {
        "times_numpy": round(opening / plain, 2),
        "times_numpy_once_open": round(opened / plain, 2),
        "seconds": {"numpy": round(plain, 3), "product": round(opening, 3), "once_open": round(opened, 3)},
        "s3_100_templates": {
            "share_of_bytes": round(meter.bytes_read / vectors.nbytes, 3),
            "requests": meter.requests,
            "seconds": round(remote, 2),
        },
        "vectors": "synthetic",
    }


def _store(workspace: Workspace, ids: list[str], vectors: np.ndarray) -> Workspace:
    """Lays the vectors out as embed does. Each meme's text is its place among them."""
    workspace.initialize()
    group = create_embedding(workspace, replace(Embedding.plan(EncoderSpec.parse("clip"), "upper"), width=WIDTH))
    memes = [{"meme_id": ids[n], "template_id": str(n // EACH), "boxes": [str(n)]} for n in range(len(ids))]
    draft = (ledger := Ledger(workspace, group)).manifest.draft()
    plan = planning.Survey(ledger, table_of(memes), (0, 0)).plan(draft, workers=2)
    for shard in planning.reserve(ledger, draft, [plan], workers=2):
        inputs, seal = shard.inputs(workspace)
        commit_shard(workspace, seal, vectors[inputs["text"].cast("int64").to_numpy()], {}, [], "float32")
    draft = ledger.manifest.draft()
    closed = merging.close(ledger, draft, ledger.book.reservations)
    draft.commit(merging.with_replaced(ledger.book, [closed], loses_rows=False))
    ledger.manifest.sweep()
    publish(workspace, group)
    return workspace
