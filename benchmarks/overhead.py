"""What embed costs when the model costs nothing. That bounds the speed of any number of GPUs.

The step, Dask and the store are real. The memes are synthetic, and CLIP is replaced by a task that writes zeros.
"""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.measuring import peak_megabytes, timed
from memetrics.corpus.memes import add_memes
from memetrics.corpus.schema import table_of
from memetrics.features.store.ledger import Shard
from memetrics.features.store.shards import commit_shard
from memetrics.jobs import Cluster, EmbedSettings, Workspace, embed
from memetrics.jobs.embedding import filling
from memetrics.jobs.embedding.tasks import EmbedJob, ShardReport

SIZES = (400_000, 4_000_000)
PER_TEMPLATE, PER_FILE, WIDTH = 150, 200_000, 2


def run(data: Path) -> dict[str, Any]:
    sizes = []
    for memes in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            _apart(_add_memes, folder, memes)
            sizes.append({"memes": memes} | _apart(_measure, folder))
    return {"model": "none", "memes": "synthetic", "sizes": sizes}


def _apart(function: Any, *arguments: Any) -> Any:
    """In a new process, whose peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _add_memes(folder: str, count: int) -> None:
    (workspace := Workspace(folder)).initialize()
    for start in range(0, count, PER_FILE):
        rows = [
            {
                "meme_id": f"{n * 7919 % count:08x}",
                "template_id": f"{n // PER_TEMPLATE:064x}",
                "boxes": [f"one does not simply embed {n} memes", "with a loop on a laptop"],
            }
            for n in range(start, start + PER_FILE)
        ]
        add_memes(workspace, table_of(rows))


def _measure(folder: str) -> dict[str, Any]:
    stand_ins = {
        "embed_shards": _write_zeros,
        "identify_weights": lambda _: ("", None),
        "inspect_weights": lambda _: (WIDTH, True),
    }
    with patch.multiple(filling, **stand_ins), Cluster() as cluster:
        seconds = [timed(lambda: embed(folder, EmbedSettings(encoders="clip"), cluster))[0] for _ in range(2)]
        tasks = cluster.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        peak = peak_megabytes(cluster)["client"]
    return {"seconds": round(seconds[0], 1), "rerun_seconds": round(seconds[1], 1), "tasks": tasks, "client_mb": peak}


def _write_zeros(job: EmbedJob, shards: list[Shard]) -> ShardReport:
    for shard in shards:
        vectors = np.zeros((len(shard.inputs(job.workspace)), WIDTH), np.float32)
        commit_shard(job.workspace, shard.axis, shard.number, vectors, {}, [], "float32")
    return ShardReport()
