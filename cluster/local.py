"""Starts workers on this machine: one for each GPU, and CPU workers for its cores."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from multiprocessing import resource_tracker
from typing import Any

from .devices import VISIBLE, first_line, visible_gpus

log = logging.getLogger(__name__)

_LOOPBACK: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
_GPU_THREADS = 2
_GPU_RESOURCES = {"GPU": 1}
CUDA_CLUSTER = _LOOPBACK | {"threads_per_worker": _GPU_THREADS, "resources": _GPU_RESOURCES}
_BYTES_PER_WORKER = 3 * 2**30
# At their usual rates, Dask's profiler and its check of the event loop take 3% of each worker's core.
_LESS_WATCHING = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "500ms"}


@contextmanager
def local_cluster(cpu_workers: int | None) -> Iterator[Any]:
    """Yields a Dask cluster on this machine. Given a number, it has that many CPU workers and uses no GPU."""
    import dask
    from dask.system import CPU_COUNT
    from distributed import LocalCluster
    from distributed.system import MEMORY_LIMIT

    gpus = [] if cpu_workers else visible_gpus()
    count = cpu_workers or max(1, min(CPU_COUNT, MEMORY_LIMIT // _BYTES_PER_WORKER))
    settings = dict(_LESS_WATCHING)
    if not gpus:  # Dask's GPU charts would read CUDA_VISIBLE_DEVICES=-1 as a device's number, and crash
        settings["distributed.diagnostics.nvml"] = False
    with dask.config.set(settings):
        with _deaf_to_ctrl_c():
            with_dask_cuda = _start_dask_cuda(gpus)
            cluster = with_dask_cuda or LocalCluster(n_workers=0, **_LOOPBACK)
        with cluster:
            for gpu in [] if with_dask_cuda else gpus:
                cluster.worker_spec[f"gpu-{gpu}"] = _worker(gpu, _GPU_THREADS, MEMORY_LIMIT // len(gpus))
            for number in range(count):
                cluster.worker_spec[f"cpu-{number}"] = _worker("", max(1, CPU_COUNT // count), MEMORY_LIMIT // count)
            cluster.sync(_started, cluster)
            yield cluster


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Keeps Ctrl-C, which a terminal sends to all of a command's processes, from the workers started here."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it later would undo the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_dask_cuda(gpus: list[str]) -> Any:
    """Returns dask-cuda's cluster if it can start, since that keeps each worker on the cores nearest to its GPU."""
    if gpus and find_spec("dask_cuda"):
        try:
            from dask_cuda import LocalCUDACluster

            return LocalCUDACluster(CUDA_VISIBLE_DEVICES=",".join(gpus), **CUDA_CLUSTER)
        except Exception as error:  # NVML's, numba's or its own
            log.warning("dask-cuda did not start (%s). Starting the GPU workers without it.", first_line(error))
    return None


def _worker(gpu: str, threads: int, memory: int) -> dict[str, Any]:
    """Returns the spec of a worker that sees this GPU and no other. With an empty name it sees none."""
    from distributed import Nanny

    options = {
        "nthreads": threads,
        "memory_limit": memory,
        "env": {VISIBLE: gpu},
        "resources": _GPU_RESOURCES if gpu else {},
    }
    return {"cls": Nanny, "options": options | _LOOPBACK | {"dashboard": False}}


async def _started(cluster: Any) -> None:
    await cluster  # which starts the workers that its spec has gained
