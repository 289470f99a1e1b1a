"""The humor paper's pipeline at its size, and at a tenth: scrape onto S3, filter, and embed with full-size models.

The pairing of captions and templates is synthetic. ViLT embeds 7,500 memes, and its time for the rest is projected.
"""

import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.corpus import TEMPLATES, paper_corpus
from benchmarks.measuring import peak_megabytes, timed
from benchmarks.s3 import Meter, metered_bucket
from memetrics import jobs
from memetrics.corpus.sets import read_set, write_set
from memetrics.jobs.demo.site import MemeSite

VILT_MEMES = 7_500


def run(data: Path, share: float = 1) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch, metered_bucket(Path(scratch)) as (url, meter):
        with multiprocessing.get_context("spawn").Pool(1) as apart:  # or torch would count as the client's memory
            encoders = apart.apply(_encoders, [scratch])
        sizes = [
            _pipeline(jobs.Workspace(f"{url}-{each}"), data, each, encoders, meter) for each in (share / 10, share)
        ]
    return {"pairing": "synthetic", "sizes": sizes}


def _encoders(scratch: str) -> dict[str, str]:
    from benchmarks.embed import checkpoint_of

    return {name: str(checkpoint_of(name, scratch).spec) for name in ("clip", "vilt")}


def _pipeline(
    workspace: jobs.Workspace, data: Path, share: float, encoders: dict[str, str], meter: Meter
) -> dict[str, Any]:
    costs = {}
    with _site(data, share) as url, jobs.Cluster() as cluster:

        def tasks() -> int:
            return cluster.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

        def measure(name: str, step: Callable[..., Any], settings: Any) -> Any:
            before, action = (tasks(), meter.requests), partial(step, workspace, settings, cluster)
            seconds, summary = timed(action)
            costs[name] = {
                "seconds": round(seconds, 1),
                "tasks": tasks() - before[0],
                "s3_requests": meter.requests - before[1],
            }
            costs[name] |= {"rerun_seconds": round(timed(action)[0], 1), "peak_megabytes": peak_megabytes(cluster)}
            return summary

        crawl = jobs.ScrapeSettings(site="imgflip", base_url=url, templates=TEMPLATES, rate=10**6, synthetic=True)
        scraped = measure("scrape", jobs.scrape, crawl)
        filtered = measure("filter", jobs.filter_memes, jobs.FilterSettings())
        clip = measure("clip", jobs.embed, jobs.EmbedSettings(encoders=encoders["clip"], set="filtered"))
        sample = read_set(workspace, "filtered").to_pandas().sample(round(share * VILT_MEMES), random_state=0)
        write_set(workspace, "sample", sample)
        measure("vilt", jobs.embed, jobs.EmbedSettings(encoders=encoders["vilt"], set="sample"))
    costs["vilt"] |= {
        "memes": len(sample),
        "projected_seconds": round(costs["vilt"]["seconds"] * filtered.kept / len(sample)),
    }
    return {
        "memes": scraped.added,
        "filtered": filtered.kept,
        "weights": "untrained" if clip.encoders["clip"].untrained else "published",
        "objects": sum(len(workspace.keys(folder)) for folder in workspace.folders("")),
        "steps": costs,
    }


@contextmanager
def _site(data: Path, share: float) -> Iterator[str]:
    """In a process of its own, so that its memory is not the client's."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    server = context.Process(target=_serve, args=(data, share, theirs), daemon=True)
    server.start()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        server.join()


def _serve(data: Path, share: float, client: Connection) -> None:
    with MemeSite(paper_corpus(data, share)).serve() as url:
        client.send(url)
        client.recv()
