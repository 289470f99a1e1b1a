"""What embed costs when the model costs nothing. That bounds the speed of any number of GPUs.

The step, Dask and the store are real. The memes are synthetic, and CLIP is replaced by a task that writes zeros.
"""

import tempfile
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.measuring import apart, peak_megabytes, timed
from memetrics.corpus.changes import add_memes
from memetrics.corpus.schema import table_of
from memetrics.features.store.shards import Shard, commit_shard
from memetrics.jobs import Cluster, EmbedSettings, Workspace, embed
from memetrics.jobs.embedding import filling
from memetrics.jobs.embedding.tasks import EmbedRequest, ShardReport

SIZES = (400_000, 4_000_000, 20_000_000)
PER_TEMPLATE, PER_FILE, WIDTH, REPEATS = 150, 200_000, 2, 5


def run(data: Path) -> dict[str, Any]:
    sizes = []
    for memes in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            apart(_add_memes, folder, memes)
            sizes.append({"memes": memes} | apart(_measure, folder))
            print(sizes[-1])
    return {"model": "none", "memes": "synthetic", "sizes": sizes}


def _add_memes(folder: str, count: int) -> None:
    (workspace := Workspace(folder)).initialize()
    for start in range(0, count, PER_FILE):
        add_memes(workspace, table_of([_meme(f"{n * 7919 % count:08x}", n) for n in range(start, start + PER_FILE)]))


def _meme(meme_id: str, n: int) -> dict[str, Any]:
    boxes = [f"one does not simply embed {n} memes", "with a loop on a laptop"]
    return {"meme_id": meme_id, "template_id": f"{n // PER_TEMPLATE:064x}", "boxes": boxes}


def _measure(folder: str) -> dict[str, Any]:
    stand_ins = {
        "embed_shards": _write_zeros,
        "identify_weights": lambda _: ("", None),
        "inspect_weights": lambda _: (WIDTH, True),
    }
    with patch.multiple(filling, **stand_ins), Cluster() as cluster:

        def seconds_to_embed(expected: int | None = None) -> float:
            seconds, summary = timed(lambda: embed(folder, EmbedSettings(encoders="clip"), cluster))
            assert expected in (None, summary.embedded)
            return seconds

        def seconds_for_ten(trial: int) -> float:
            """Half are on a known template, and half on a new one."""
            memes = [_meme(f"new-{trial}-{n}", n % 2 * (10**9 + trial * PER_TEMPLATE)) for n in range(10)]
            apart(add_memes, Workspace(folder), table_of(memes))
            return seconds_to_embed(10)

        first = seconds_to_embed()
        tasks = cluster.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        rerun = median(seconds_to_embed(0) for _ in range(REPEATS))
        ten_new = median(map(seconds_for_ten, range(REPEATS)))
        peaks = peak_megabytes(cluster)
    seconds = {"seconds": round(first, 1), "rerun_seconds": round(rerun, 3), "ten_new_seconds": round(ten_new, 3)}
    return seconds | {"tasks": tasks, "client_mb": peaks.pop("client"), "others_mb": peaks}


def _write_zeros(request: EmbedRequest, shards: list[Shard]) -> ShardReport:
    for shard in shards:
        inputs, seal = shard.inputs(request.workspace)
        commit_shard(request.workspace, seal, np.zeros((len(inputs), WIDTH), np.float32), {}, [], "float32")
    return ShardReport()
