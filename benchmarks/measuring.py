"""What the benchmarks share: clocks, peak memory, and peers that are installed apart from the product."""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import numpy as np

from memetrics.jobs import Cluster

ROOT = Path(__file__).resolve().parents[1]
MEMETRICS = Path(sys.executable).with_name("memetrics")

Result = TypeVar("Result")


def timed(action: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = action()
        seconds.append(time.perf_counter() - started)
    return median(seconds), result


def interleaved(sides: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, list[float]]:
    """Each side's seconds in each round. The sides take turns, so that a change in the machine's speed reaches all."""
    seconds: dict[str, list[float]] = {side: [] for side in sides}
    for _ in range(rounds):
        for side, action in sides.items():
            seconds[side].append(timed(action)[0])
    return seconds


def processor() -> str:
    """Its name, and the best that it has for matrix products."""
    import torch

    features = torch.cpu.get_capabilities()
    best = next((name for name in ("amx_bf16", "avx512_bf16", "avx512_f", "avx2") if features.get(name)), "other")
    return f"{features.get('cpu_name')}, {best}, {os.cpu_count()} cores"


def apart(function: Callable[..., Result], *arguments: Any) -> Result:
    """In a new process, whose peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def task_spans(stream: list[dict[str, Any]], label: str) -> list[tuple[float, float]]:
    """When the tasks with this label ran, from Dask's task stream. Those that overlap are joined."""
    spans = [each for task in stream if str(task["key"]).startswith(label) for each in task["startstops"]]
    joined: list[tuple[float, float]] = []
    for start, stop in sorted((each["start"], each["stop"]) for each in spans if each["action"] == "compute"):
        if joined and start <= joined[-1][1]:
            start, stop = joined[-1][0], max(stop, joined.pop()[1])
        joined.append((start, stop))
    return joined


def min_cosine(ours: np.ndarray, theirs: np.ndarray) -> float:
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    return round(float(np.min(np.sum(ours * theirs, axis=1) / lengths)), 6)


def points(shares: Any) -> Any:
    """A share, or several, in percentage points."""
    return np.round(100 * np.asarray(shares), 1).tolist()


def run_parts(parts: Mapping[str, Callable[[Path], Any]], data: Path, only: list[str] | None) -> dict[str, Any]:
    """Prints each part's figures as it ends, so that a later failure does not lose them."""
    results = {}
    for name in only or parts:
        results[name] = parts[name](data)
        print(name, results[name])
    return results


def peak_megabytes(cluster: Cluster) -> dict[str, int]:
    """Of this process and of the largest worker, since each started."""
    return {"client": own_peak_megabytes(), "worker": max(cluster.client.run(own_peak_megabytes).values())}


def own_peak_megabytes() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 10**6
    # Linux's getrusage starts a process at its parent's peak.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 // 10**6


def peer_python(package: str) -> Path:
    """The interpreter of an environment that holds only this package."""
    folder = ROOT / ".venv/peers" / package
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", package], check=True, stdout=sys.stderr)
        (folder / "installed").touch()
    return folder / "bin/python"


def peer_packages(package: str, *, dependencies: bool = True) -> Path:
    """A folder with this package and what it needs, to put before this environment's, whose torch it then shares."""
    folder = ROOT / ".venv/peers" / package.partition("[")[0]
    if not (folder / "installed").exists():
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", folder, package]
        if not dependencies:
            command.append("--no-deps")
        subprocess.run(command, check=True, stdout=sys.stderr)
        (folder / "installed").touch()
    return folder


def output_of(*command: object, given: str | None = None) -> str:
    return subprocess.run(list(map(str, command)), input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


def core_seconds_of(arguments: Sequence[object], path: Sequence[Path] = ()) -> float:
    """Runs a memetrics command, with these folders first on Python's path. Returns its processes' CPU time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-P", "-m", "memetrics.jobs", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
