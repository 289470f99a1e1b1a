"""The one place that decides which device a worker computes on."""

import logging
import os
import shutil
import subprocess
import sys
import warnings
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING, Literal
from weakref import WeakSet

if TYPE_CHECKING:
    from distributed import Worker

log = logging.getLogger(__name__)

VISIBLE = "CUDA_VISIBLE_DEVICES"

_on_gpu: "WeakSet[Worker]" = WeakSet()


@dataclass(frozen=True)
class Device:
    kind: Literal["cpu", "cuda"]
    cores: int
    """How many may work for it. A GPU's worker has few threads, but needs its share of the machine to feed it."""


@dataclass(frozen=True)
class GpuCheck:
    name: str | None = None
    """The GPU's name, if it works."""
    problem: str | None = None


def visible_gpus() -> list[str]:
    """Returns the GPUs that this process may use, named as in CUDA_VISIBLE_DEVICES, without starting CUDA."""
    if _hides_gpus():
        return []
    present = _gpus_of_machine()
    if VISIBLE not in os.environ:
        return list(present)

    def exists(entry: str) -> bool:
        return entry in present or (bool(present) and entry.startswith(("GPU-", "MIG-")))

    # CUDA stops at the first entry that names no device.
    return list(takewhile(exists, (entry.strip() for entry in os.environ[VISIBLE].split(","))))


def _hides_gpus() -> bool:
    return os.environ.get(VISIBLE, "all").strip() in ("", "-1", "NoDevFiles")  # the last is SLURM's word for none


def environment_names_gpus() -> bool:
    """Tells whether somebody chose GPUs for this process, as dask-cuda and SLURM do."""
    return VISIBLE in os.environ and not _hides_gpus()


@cache
def _gpus_of_machine() -> tuple[str, ...]:
    if not shutil.which("nvidia-smi"):
        return ()
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    try:
        return tuple(subprocess.run(query, capture_output=True, text=True, check=True, timeout=30).stdout.split())
    except (OSError, subprocess.SubprocessError) as error:
        cause = str(getattr(error, "stdout", None) or error).strip().partition("\n")[0]
        log.warning('No GPU can be used, as nvidia-smi failed (%s). Mend the driver, or set %s="".', cause, VISIBLE)
        return ()


def was_given_gpu(worker: "Worker") -> bool:
    """Tells whether it has a GPU resource, or CUDA_VISIBLE_DEVICES as dask-cuda sets. Seeing a GPU is not enough."""
    return worker.state.total_resources.get("GPU", 0) > 0 or environment_names_gpus()


def choose_device(worker: "Worker") -> GpuCheck:
    """Tries the worker's GPU, and has its tasks use it only if it works."""
    check = _try_gpu() if was_given_gpu(worker) else GpuCheck()
    (_on_gpu.add if check.name else _on_gpu.discard)(worker)
    return check


def current_worker() -> "Worker | None":
    """Returns the Dask worker that runs this task, or None if the task runs in the process that asked for it."""
    distributed = sys.modules.get("distributed")  # small work never imports it
    if distributed is None:
        return None
    try:
        worker: Worker = distributed.get_worker()
    except ValueError:
        return None
    return worker


def worker_device() -> Device:
    """Returns the device that `choose_device` settled on for the worker that runs this task. Without one, the CPU."""
    from dask.system import CPU_COUNT

    worker = current_worker()
    if worker is None:
        return Device("cpu", CPU_COUNT)
    if worker not in _on_gpu:
        return Device("cpu", worker.state.nthreads)
    return Device("cuda", max(worker.state.nthreads, CPU_COUNT // max(1, len(_gpus_of_machine()))))


def _try_gpu() -> GpuCheck:
    try:
        import torch

        with warnings.catch_warnings(action="ignore"):  # what it warns of, it also raises
            (torch.ones(1, device="cuda") + 1).item()
            return GpuCheck(name=torch.cuda.get_device_name())
    except Exception as error:  # torch raises one of four kinds, by how it was built and what is wrong
        version = getattr(sys.modules.get("torch"), "__version__", "is not installed")
        return GpuCheck(problem=f"torch {version}: {first_line(error)}")


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300].rstrip(".")
