"""The whole embedding task with a model that costs nothing, beside release 3e2a411's. That is what a GPU waits for.

Each side runs on one Dask worker with all the cores, and reads, decodes, tokenizes, packs and writes as for CLIP.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.measuring import ROOT, task_spans, timed
from benchmarks.workloads import distinct_memes, stored, template_memes
from memetrics.jobs import Cluster, EmbedSettings, embed

RELEASE = "3e2a411"
WORKLOADS = {"templates": (template_memes, 150_000), "distinct": (distinct_memes, 2_048)}
NARROW_CLIP = {
    "embed_dim": 512,
    "vision_cfg": {"image_size": 224, "patch_size": 32, "layers": 1, "width": 4, "head_width": 4},
    "text_cfg": {"layers": 1, "width": 4, "heads": 1},
}


def run(data: Path) -> dict[str, Any]:
    from tests.support.checkpoints import write_open_clip

    with tempfile.TemporaryDirectory() as scratch:
        (release := Path(scratch, "release/memetrics")).mkdir(parents=True)
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-x", "-C", release], input=archive, check=True)
        clip = write_open_clip(Path(scratch, "clip"), NARROW_CLIP)
        theirs, ours = (_apart(data, clip, source) for source in (release.parent, None))
    ratios = {name: round(ours[name]["per_second"] / theirs[name]["per_second"], 2) for name in WORKLOADS}
    return {"speedup": ratios["templates"], "distinct_speedup": ratios["distinct"], "now": ours, "release": theirs}


def _apart(data: Path, clip: Path, source: Path | None) -> dict[str, Any]:
    """In a new process, which imports memetrics from `source` if that is given."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, [source, ROOT])))}
    command = [sys.executable, "-m", "benchmarks.feed", data.resolve(), clip]
    return json.loads(subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def _measure(data: Path, clip: str) -> dict[str, Any]:
    from distributed import get_task_stream

    results, settings = {}, EmbedSettings(encoders=f"clip={clip}")
    with tempfile.TemporaryDirectory() as scratch, Cluster(workers=1) as cluster:
        cluster.client.run(_make_the_model_free)
        embed(stored(Path(scratch, "warm-up"), template_memes(data, 3_000)), settings, cluster)
        for name, (memes, count) in WORKLOADS.items():
            workspace = stored(Path(scratch, name), memes(data, count))
            before = sum(cluster.client.run(time.process_time).values())
            with get_task_stream(cluster.client) as stream:
                job_seconds, summary = timed(lambda workspace=workspace: embed(workspace, settings, cluster))
            assert summary.embedded == count, summary
            results[name] = {
                "per_second": round(count / sum(stop - start for start, stop in task_spans(stream.data, "clip"))),
                "per_core_second": round(count / (sum(cluster.client.run(time.process_time).values()) - before)),
                "whole_job_per_second": round(count / job_seconds),
            }
    return results


def _make_the_model_free() -> None:
    """The transformer returns a row for each sequence untouched, and so there is nothing to check it against."""
    import torch

    from memetrics.features.encoders.base import Encoder
    from memetrics.features.encoders.tower import Tower

    Tower.__call__ = lambda _, x, sequences, *__: x.new_ones(len(getattr(sequences, "lengths", sequences)), x.shape[1])

    def calibrate(encoder: Encoder, *_: object) -> list[str]:
        encoder.use(torch.float32)
        encoder.batch_tokens = 65_536  # as on a GPU
        return []

    Encoder.calibrate = calibrate


if __name__ == "__main__":
    print(json.dumps(_measure(Path(sys.argv[1]), sys.argv[2])))
