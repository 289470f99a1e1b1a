"""The embed job and the MLP on one GPU: `python benchmarks/gpu.py [--json]`. It needs no hub and no data.

The weights are seeded and full-size. The job is the real one, on a warm Dask worker, from stored images to stored
vectors. It exits with 1 if a vector strays from the library's. docs/performance.md says how to run it on a bare host.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import numpy as np
import psutil
from dask.system import CPU_COUNT
from distributed import get_task_stream

from benchmarks.measuring import min_cosine, task_spans, timed
from benchmarks.workloads import Meme, distinct_memes, meme_id, stored, template_memes
from memetrics.features import open_features
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.encoders.weights import Checkpoint, locate
from memetrics.jobs import Cluster, EmbedSettings, embed

MIN_COSINE = 0.999
CHECKED = {"cuda": 64, "cpu": 8}


@dataclass(frozen=True)
class Trial:
    encoder: str
    memes: Callable[[Path | None, int], list[Meme]]
    peer_loop: str
    sizes: dict[str, tuple[int, int]]
    """By device: how many memes the job gets, and how many the peer."""


TRIALS = {
    "clip_templates": Trial("clip", template_memes, "retrieval_loop", {"cuda": (300_000, 30_720), "cpu": (600, 64)}),
    "clip_distinct": Trial("clip", distinct_memes, "retrieval_loop", {"cuda": (30_720, 30_720), "cpu": (64, 64)}),
    "vilt": Trial("vilt", template_memes, "plain", {"cuda": (45_000, 1_024), "cpu": (32, 16)}),
    "siglip": Trial("siglip", template_memes, "plain", {"cuda": (90_000, 1_024), "cpu": (32, 8)}),
    "vlm": Trial("vlm", template_memes, "plain", {"cuda": (45_000, 512), "cpu": (32, 8)}),
}


def run(data: Path | None, device: str, names: list[str]) -> dict[str, Any]:
    import torch

    from tests.support.checkpoints import WRITERS
    from tests.support.vlms import write_idefics

    writers = WRITERS | {"vlm": partial(write_idefics, tiny=False)}
    results: dict[str, Any] = {
        "device": torch.cuda.get_device_name() if device == "cuda" else "cpu",
        "cores": CPU_COUNT,
        "torch": torch.__version__,
        "weights": "untrained",
        "memes": "real captions on real templates, paired at random" if data else "synthetic",
    }
    with tempfile.TemporaryDirectory() as scratch, Cluster(workers=None if device == "cuda" else 1) as cluster:
        for name in (name for name in names if name in TRIALS):
            trial = TRIALS[name]
            if not (folder := Path(scratch, trial.encoder)).exists():
                writers[trial.encoder](folder)
            checkpoint = locate(EncoderSpec(trial.encoder, str(folder)))
            results[name] = _compare(trial, checkpoint, data, device, cluster, Path(scratch, f"{name}-run"))
            print(name, results[name])
    return results | ({"mlp": _mlp(device)} if "mlp" in names else {})


def _compare(
    trial: Trial, checkpoint: Checkpoint, data: Path | None, device: str, cluster: Cluster, folder: Path
) -> dict[str, Any]:
    import torch

    from benchmarks.embed_peers import PEERS
    from benchmarks.vlm_peer import StatePeer

    ours, theirs = trial.sizes[device]
    memes, settings = trial.memes(data, ours), EmbedSettings(encoders=str(checkpoint.spec))
    embed(stored(folder / "warm-up", memes[: ours // 16]), settings, cluster)
    workspace = stored(folder / "timed", memes)
    with _sampling_use(device) as use, get_task_stream(cluster.client) as stream:
        job_seconds, summary = timed(partial(embed, workspace, settings, cluster))
    tasks = task_spans(stream.data, trial.encoder)
    task_seconds = sum(stop - start for start, stop in tasks)
    made = summary.encoders[trial.encoder]
    if (made.device, made.embedded) != (device, ours):
        raise SystemExit(f"The job was to embed {ours:,} memes on {device}. {summary}")

    peer = (PEERS | {"vlm": StatePeer})[trial.encoder](checkpoint, torch.device(device))
    places = np.linspace(0, ours - 1, CHECKED[device], dtype=int).tolist()
    expected = peer.plain([memes[place] for place in places])
    vectors = open_features(workspace.url).matrix(trial.encoder, [meme_id(place) for place in places])
    loop = getattr(peer, trial.peer_loop)
    loop(memes[: theirs // 8])
    with _sampling_use(device) as peer_use:
        peer_rate = theirs / timed(partial(loop, memes[:theirs]))[0]
    return {
        "speedup": round(ours / task_seconds / peer_rate, 2),
        "whole_job_speedup": round(ours / job_seconds / peer_rate, 2),
        "memes_per_second": {
            "tasks": round(ours / task_seconds, 1),
            "whole_job": round(ours / job_seconds, 1),
            trial.peer_loop: round(peer_rate, 1),
        },
        "busy": {
            "tasks": _mean([share for at, share in use if any(start <= at <= stop for start, stop in tasks)]),
            "whole_job": _mean([share for _, share in use]),
            trial.peer_loop: _mean([share for _, share in peer_use]),
        },
        "min_cosine": min(map(min_cosine, np.hsplit(vectors, len(expected)), expected)),
        "precision": made.precision,
        "memes": ours,
    }


@contextmanager
def _sampling_use(device: str) -> Iterator[list[tuple[float, float]]]:
    """Collects pairs of a time and the share of the moment before it in which the device was busy."""
    samples: list[tuple[float, float]] = []
    done = threading.Event()

    def sample() -> None:
        for percent in _gpu_percents() if device == "cuda" else iter(partial(psutil.cpu_percent, 0.1), None):
            if done.is_set():
                return
            samples.append((time.time(), percent / 100))

    (thread := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def _gpu_percents() -> Iterator[float]:
    from memetrics.cluster.devices import visible_gpus

    query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", f"--id={visible_gpus()[0]}"]
    with subprocess.Popen(["nvidia-smi", *query, "--loop-ms=100"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield from map(float, process.stdout)
        finally:
            process.terminate()


def _mean(shares: list[float]) -> float | None:
    return round(float(np.mean(shares)), 2) if shares else None


def _mlp(device: str) -> dict[str, Any]:
    """One fit of the paper's size, on synthetic vectors with a planted rule, beside the same on one core."""
    import torch

    from memetrics.analysis.learning.folds import Examples
    from memetrics.analysis.learning.heads.fitting import Head
    from memetrics.features.encoders.kernels import cpu_has_bfloat16

    x = np.random.default_rng(0).standard_normal((1411, 1280), np.float32)
    label = np.arange(len(x)) % 2
    x[:, :20] += 0.5 * label[:, None]
    data, is_validation = Examples(x, label, label.astype(float), np.arange(len(x))), np.arange(len(x)) % 9 == 0
    torch.set_num_threads(1)
    heads = {"one_core": Head("mlp", bfloat16=cpu_has_bfloat16()), device: Head("mlp", device=device)}
    first, _ = timed(partial(heads[device].fit, data, is_validation, [1280]))
    fits = {side: timed(partial(head.fit, data, is_validation, [1280]), 3) for side, head in heads.items()}
    return {
        "speedup": round(fits["one_core"][0] / fits[device][0], 1),
        "seconds": {side: round(seconds, 3) for side, (seconds, _) in fits.items()} | {"first": round(first, 3)},
        "accuracy": {side: round(fit.validation_accuracy, 3) for side, (_, fit) in fits.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu makes a small trial run")
    parser.add_argument("--data", type=Path, help="the folder of real data; without it the memes are synthetic")
    parser.add_argument("--only", nargs="+", choices=[*TRIALS, "mlp"], default=[*TRIALS, "mlp"])
    parser.add_argument("--json", action="store_true", help="print one line of JSON")
    arguments = parser.parse_args()
    if arguments.device == "cuda":
        from memetrics.cluster.devices import visible_gpus

        if len(visible_gpus()) != 1:
            parser.error(f"it needs one GPU, and sees {len(visible_gpus())}: set CUDA_VISIBLE_DEVICES, or --device cpu")
    with redirect_stdout(sys.stderr):
        results = run(arguments.data, arguments.device, arguments.only)
    print(json.dumps(results, indent=None if arguments.json else 2))
    if strays := [name for name in TRIALS if name in results and not results[name]["min_cosine"] >= MIN_COSINE]:
        raise SystemExit(f"Below cosine {MIN_COSINE} with the library: {', '.join(strays)}.")


if __name__ == "__main__":
    main()
