"""The whole embedding task with a model that costs nothing, which is what a GPU waits for.

memetrics runs on one Dask worker with all the cores, and reads, decodes, tokenizes, packs and writes as for CLIP. Its
peer is clip-retrieval's own reader with open_clip's tokenizer, on a process for each core. The peer writes nothing.
"""

import io
import runpy
import tarfile
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import open_clip
from dask.system import CPU_COUNT
from distributed import get_task_stream

from benchmarks.measuring import peer_packages, processor, task_spans, timed
from benchmarks.workloads import Meme, distinct_memes, stored, template_memes
from memetrics.jobs import Cluster, EmbedSettings, embed
from tests.support.checkpoints import write_open_clip

WORKLOADS = {"templates": (template_memes, 150_000), "distinct": (distinct_memes, 4_096)}
PEER_MEMES = 4_096
PEER_BATCH = 256  # its default
ROUNDS = 3
NARROW_CLIP = {
    "embed_dim": 512,
    "vision_cfg": {"image_size": 224, "patch_size": 32, "layers": 1, "width": 4, "head_width": 4},
    "text_cfg": {"layers": 1, "width": 4, "heads": 1},
}


def run(data: Path) -> dict[str, Any]:
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        settings = EmbedSettings(encoders=f"clip={write_open_clip(Path(scratch, 'clip'), NARROW_CLIP)}")
        for name, (make_memes, count) in WORKLOADS.items():
            memes = make_memes(data, count)
            shards = _write_webdataset(memes[:PEER_MEMES], Path(scratch, f"{name}-shards"))
            rounds = []
            for number in range(ROUNDS):
                ours = _our_rates(memes, settings, Path(scratch, f"{name}-{number}"))
                rounds.append(ours | {"clip_retrieval_per_second": _peer_rate(shards)})
            rates = {rate: round(median(each[rate] for each in rounds)) for rate in rounds[0]}
            ratio = median(each["per_second"] / each["clip_retrieval_per_second"] for each in rounds)
            results[name] = {"speedup": round(ratio, 2), **rates}
    speedups = {"speedup": results["templates"]["speedup"], "distinct_speedup": results["distinct"]["speedup"]}
    return speedups | results | {"processor": processor(), "memes": "synthetic pairs of real captions and templates"}


def _our_rates(memes: list[Meme], settings: EmbedSettings, folder: Path) -> dict[str, float]:
    """On a new worker, so that no round finds the words of the one before already tokenized."""
    with Cluster(workers=1) as cluster:
        cluster.client.run(_make_the_model_free)
        embed(stored(folder / "warm-up", memes[: len(memes) // 50]), settings, cluster)
        workspace = stored(folder / "timed", memes)
        cpu_before = sum(cluster.client.run(time.process_time).values())
        with get_task_stream(cluster.client) as stream:
            job_seconds, summary = timed(partial(embed, workspace, settings, cluster))
        cpu_seconds = sum(cluster.client.run(time.process_time).values()) - cpu_before
    assert summary.embedded == len(memes), summary
    return {
        "per_second": len(memes) / sum(stop - start for start, stop in task_spans(stream.data, "clip")),
        "per_core_second": len(memes) / cpu_seconds,
        "whole_job_per_second": len(memes) / job_seconds,
    }


def _make_the_model_free() -> None:
    """The transformer returns a row for each sequence untouched, and so there is nothing to check it against."""
    import torch

    from memetrics.features.encoders.base import Encoder
    from memetrics.features.encoders.tower import Tower

    Tower.__call__ = lambda _, x, sequences, *__: x.new_ones(len(sequences.lengths), x.shape[1])

    def calibrate(encoder: Encoder, *_: object) -> list[str]:
        encoder.use(torch.float32)
        encoder.batch_tokens = 65_536  # as on a GPU
        return []

    Encoder.calibrate = calibrate


def _write_webdataset(memes: list[Meme], folder: Path) -> list[str]:
    """The input that clip-retrieval recommends for speed, in a shard for each of its processes."""
    folder.mkdir()
    shards = [str(folder / f"{number}.tar") for number in range(CPU_COUNT)]
    for number, shard in enumerate(shards):
        with tarfile.open(shard, "w") as tar:
            for place, meme in enumerate(memes[number::CPU_COUNT]):
                for ending, content in {"jpg": meme.image, "txt": meme.caption.encode()}.items():
                    member = tarfile.TarInfo(f"{place:07d}.{ending}")
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))
    return shards


def _peer_rate(shards: list[str]) -> float:
    # Its package imports a search server and much else, which the reader's own file does not need.
    folder = peer_packages("clip-retrieval", dependencies=False)
    reader = runpy.run_path(str(folder / "clip_retrieval/clip_inference/reader.py"))["WebdatasetReader"]
    preprocess = open_clip.image_transform(224, is_train=False)
    with warnings.catch_warnings(action="ignore"):
        batches = reader(list, preprocess, open_clip.SimpleTokenizer(), shards, PEER_BATCH, CPU_COUNT)
        seconds, count = timed(lambda: sum(len(batch["text_tokens"]) for batch in batches))
    assert count == PEER_MEMES, count
    return count / seconds
