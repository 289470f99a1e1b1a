"""The whole CLIP job beside Ray Data and Daft: a new process each, from its start to stored vectors.

All get the same cores, weights and precision. A ratio is the peer's seconds over memetrics'.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.embed import checkpoint_of
from benchmarks.measuring import MEMETRICS, ROOT, min_cosine, peer_packages, timed
from benchmarks.workloads import Meme, distinct_memes, meme_id, template_memes
from memetrics.features import open_features
from memetrics.features.encoders.kernels import cpu_has_bfloat16
from memetrics.features.encoders.weights import Checkpoint

WORKLOADS = {"templates": (template_memes, 900), "distinct": (distinct_memes, 400)}
ENGINES = {"ray": "ray[data]", "daft": "daft"}
_ON_THIS_MACHINE = {
    "CUDA_VISIBLE_DEVICES": "",
    "DO_NOT_TRACK": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps Ray on loopback, on any system
}
# Ray asks cloud metadata services where it runs, even with its statistics off. This proxy refuses those requests.
_PROXY = {"http_proxy": "http://127.0.0.1:9", "https_proxy": "http://127.0.0.1:9", "no_proxy": "127.0.0.1,localhost"}
_NO_WAY_OUT = _PROXY | {name.upper(): value for name, value in _PROXY.items()}


def run(data: Path) -> dict[str, Any]:
    precision = "bfloat16" if cpu_has_bfloat16() else "float32"
    results: dict[str, Any] = {engine: {} for engine in ENGINES} | {"precision": precision}
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint = checkpoint_of("clip", scratch)
        for name, (memes, count) in WORKLOADS.items():
            # Quicker processors get more, so that starting up does not rule.
            table = _write_source(Path(scratch, name), memes(data, count * (4 if cpu_has_bfloat16() else 1)))
            seconds, cosines = _race(table, checkpoint, precision)
            for engine in ENGINES:
                results[engine][name] = round(seconds[engine] / seconds["memetrics"], 2)
            results[name] = {"memes": len(pd.read_parquet(table)), "seconds": seconds, "min_cosine": cosines}
    return results


def _write_source(folder: Path, memes: list[Meme]) -> Path:
    folder.mkdir()
    paths = [folder / f"{meme.template}.jpg" for meme in memes]
    for path, meme in zip(paths, memes, strict=True):
        path.write_bytes(meme.image)
    columns = {"meme_id": map(meme_id, range(len(memes))), "image": map(str, paths)}
    pd.DataFrame(columns | {"caption": [meme.caption for meme in memes]}).to_parquet(folder / "memes.parquet")
    return folder / "memes.parquet"


def _race(table: Path, checkpoint: Checkpoint, precision: str) -> tuple[dict[str, float], dict[str, float]]:
    workspace = table.with_name("workspace")
    seconds = {
        "memetrics import": _seconds([MEMETRICS, "import", table, "-w", workspace]),
        "memetrics": _seconds([MEMETRICS, "embed", "--encoder", checkpoint.spec, "-w", workspace]),
    }
    cosines = {}
    for engine, package in ENGINES.items():
        out, paths = table.with_name(engine), os.pathsep.join(map(str, [peer_packages(package), ROOT]))
        command = [sys.executable, "-m", "benchmarks.engine_peers", engine, table, out, checkpoint.weights, precision]
        seconds[engine] = _seconds(command, PYTHONPATH=paths, **_NO_WAY_OUT)
        theirs = pd.concat(map(pd.read_parquet, out.glob("*.parquet")))
        ours = open_features(str(workspace)).matrix("clip-full", list(theirs["meme_id"]))
        assert len(theirs) == len(pd.read_parquet(table))
        cosines[engine] = min(map(min_cosine, np.hsplit(ours, 2), np.hsplit(np.stack(theirs["vectors"]), 2)))
    return seconds, cosines


def _seconds(command: list[object], **variables: str) -> float:
    environment = os.environ | _ON_THIS_MACHINE | variables
    start = partial(subprocess.run, list(map(str, command)), env=environment, stdout=sys.stderr, check=True)
    return round(timed(start)[0], 1)
