"""import at the paper's size and at ten times that, with each process's peak memory.

The table is synthetic: real captions, each made distinct by its number, are dealt out to 3,000 real templates.
"""

import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.corpus import paper_corpus
from benchmarks.measuring import apart, peak_megabytes, timed
from memetrics import jobs

CASES = [("memes.parquet", 1, 1), ("memes.parquet", 1, 2), ("memes.csv", 1, 2)]
CASES += [("memes.parquet", 10, 2), ("shards", 10, 2), ("memes.csv", 10, 2)]
"""The source, the multiple of the paper's size, and the workers."""


def run(data: Path) -> dict[str, Any]:
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for times in (1, 10):
            apart(_write, data, Path(scratch), times)
            for source, _, workers in (case for case in CASES if case[1] == times):
                results.append(apart(_measure, Path(scratch), source, workers))
                print(results[-1], flush=True)
    return {"table": "synthetic", "cases": results}


def _write(data: Path, folder: Path, times: int) -> None:
    templates = paper_corpus(data)
    for name in ("images", "shards"):
        (folder / name).mkdir(exist_ok=True)
    for template in templates:
        (folder / f"images/{template.name}.jpg").write_bytes(template.png)
    copies = []
    for copy in range(times):
        rows = [
            {"id": (key := f"{meme.meme_id}-{copy}"), "image": f"{template.name}.jpg", "votes": meme.votes}
            | {"upper": f"{meme.upper} {key}", "lower": meme.lower}
            for template in templates
            for meme in template.memes
        ]
        copies.append(pa.Table.from_pylist(rows))
        pq.write_table(copies[-1], folder / f"shards/train-{copy:05d}.parquet")
    pq.write_table(pa.concat_tables(copies), folder / "memes.parquet")
    pyarrow.csv.write_csv(pa.concat_tables(copies), folder / "memes.csv")


def _measure(folder: Path, source: str, workers: int) -> dict[str, Any]:
    settings = jobs.ImportSettings(source=folder / source, images=folder / "images")
    with tempfile.TemporaryDirectory() as workspace, jobs.Cluster(workers=workers) as cluster:
        cluster.client.wait_for_workers(workers)
        seconds, summary = timed(lambda: jobs.import_memes(workspace, settings, cluster))
        return {
            "source": source,
            "workers": workers,
            "added": summary.added,
            "rejected": summary.rejected,
            "seconds": round(seconds, 1),
            "peak_megabytes": peak_megabytes(cluster),
        }
