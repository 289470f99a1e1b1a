"""Which workers may run a job's tasks. Each is asked before it gets any."""

import hashlib
import logging
import time
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..storage.errors import IncompleteError, InputError, MemetricsError
from ..storage.files import find_file, is_folder
from ..storage.workspace import Workspace
from .connection import Cluster
from .devices import VISIBLE, choose_device, visible_gpus, was_given_gpu

if TYPE_CHECKING:
    from distributed import Worker

log = logging.getLogger(__name__)

GPU_WAIT_SECONDS = 30.0
_PACKAGES = ("analysis", "cluster", "corpus", "features", "jobs", "pages", "results", "storage")
_GPU_NEEDS = "torch's usual build needs NVIDIA driver 580 or newer, and a T4 or a newer card."


@dataclass(frozen=True)
class Needs:
    """What some tasks ask of a worker."""

    workspace: Workspace | None = None
    sources: tuple[str, ...] = ()
    memory: int = 0
    gpu_worth: float = 0
    """How many CPU threads do this work as fast as one GPU. It decides which kind of worker gets it."""


@dataclass(frozen=True)
class Answer:
    threads: int = 0
    has_gpu: bool = False
    objection: str | None = None
    gpu_name: str | None = None
    gpu_problem: str | None = None
    """Why the GPU that it was given cannot be used."""
    sees_gpu: bool = False


class Roster:
    """The workers that are fit for some tasks, kept current as workers join and leave."""

    def __init__(self, cluster: Cluster, needs: Needs) -> None:
        self._cluster = cluster
        self._client = cluster.client
        self._needs = needs
        self._answers: dict[str, Answer] = {}
        self._faults: dict[str, str] = {}
        self._said: set[str] = set()
        self._has_had_a_gpu = False
        self._gpu_deadline: float | None = None
        self.on_gpus = False
        """Whether the workers last chosen compute on GPUs."""
        try:
            self._client.run_on_scheduler(source_hash)
        except (ImportError, AttributeError) as error:  # it unpickles every task, and keeps the rate limits
            raise InputError(f"The scheduler cannot import memetrics ({error}). Install it there too.") from None

    def refresh(self) -> dict[str, int]:
        """Examines the workers that have joined, and returns the threads of each that should get tasks."""
        present = self._client.nthreads()
        self._answers = {address: answer for address, answer in self._answers.items() if address in present}
        newcomers = self._ask([address for address in present if address not in self._answers])
        self._answers |= newcomers
        fit = {address: answer for address, answer in self._answers.items() if not answer.objection}
        for address, answer in newcomers.items():
            if answer.objection and not fit:
                raise InputError(f"The worker at {address} {answer.objection}")
            if answer.objection:
                log.warning("Leaving out the worker at %s. It %s", address, answer.objection)
        if self._must_wait_for_a_gpu(fit):
            return {}
        sound = {address: answer for address, answer in fit.items() if address not in self._faults}
        if self._faults and not sound:
            address, fault = next(reversed(self._faults.items()))
            raise IncompleteError(
                f"The worker at {address} {fault}, and no other is left. No row is marked as failed, and finished "
                "ones are kept. Free its memory or restart it, and run the command again."
            )
        return {address: answer.threads for address, answer in self._choose(sound).items()}

    @property
    def fit(self) -> list[str]:
        """The addresses of all that passed the last `refresh`, of either kind."""
        return [address for address, answer in self._answers.items() if not answer.objection]

    def exclude(self, address: str, fault: str) -> None:
        """Gives no more tasks to a worker whose device failed."""
        if address not in self._faults:
            log.warning("Leaving out the worker at %s. It %s.", address, fault)
            self._faults[address] = fault

    def _must_wait_for_a_gpu(self, fit: dict[str, Answer]) -> bool:
        """Stops a job that would hold GPUs and compute on CPUs. It waits a little first, as workers join one by one."""
        if any(answer.has_gpu for answer in fit.values()):
            self._has_had_a_gpu = True
        if self._has_had_a_gpu or not fit or not self._needs.gpu_worth:
            return False
        complaint = self._complaint_about_gpus(fit)
        if complaint is None:
            return False
        if self._gpu_deadline is None:
            self._gpu_deadline = time.monotonic() + GPU_WAIT_SECONDS
            log.info("No worker can use a GPU yet.")
        if time.monotonic() >= self._gpu_deadline:
            raise InputError(complaint)
        return True

    def _complaint_about_gpus(self, fit: dict[str, Answer]) -> str | None:
        """Returns what to say when no worker has a usable GPU, or None if nobody asked for one."""
        problems = [answer.gpu_problem for answer in fit.values() if answer.gpu_problem]
        if self._cluster.asks_for_gpus:
            cause = problems[0] if problems else f"nvidia-smi shows none of those in {VISIBLE}"
            return (
                f"This job was given GPUs, and can use none ({cause}). {_GPU_NEEDS} To compute on CPUs, give "
                f'--workers N or set {VISIBLE}="".'
            )
        if problems and self._cluster.has_scheduler:
            return (
                f"The workers were given GPUs, and can use none ({problems[0]}). {_GPU_NEEDS} To compute on CPUs, "
                f'start them with `dask worker`, no GPU resource and {VISIBLE}="".'
            )
        return None

    def _choose(self, fit: dict[str, Answer]) -> dict[str, Answer]:
        """Returns the GPU workers or the CPU workers, whichever kind would finish sooner."""
        gpus = {address: answer for address, answer in fit.items() if answer.has_gpu}
        cpus = {address: answer for address, answer in fit.items() if not answer.has_gpu}
        on_gpus = bool(gpus) and len(gpus) * self._needs.gpu_worth >= sum(each.threads for each in cpus.values())
        self.on_gpus = on_gpus and self._needs.gpu_worth > 0
        if fit and self._needs.gpu_worth:
            self._explain(fit, gpus)
        return gpus if on_gpus else cpus

    def _explain(self, fit: dict[str, Answer], gpus: dict[str, Answer]) -> None:
        for address, answer in fit.items():
            if answer.gpu_problem:
                self._say_once(
                    logging.WARNING,
                    f"The worker at {address} cannot use its GPU, and computes on the CPU ({answer.gpu_problem}). "
                    + _GPU_NEEDS,
                )
        if self.on_gpus:
            names = Counter(answer.gpu_name for answer in gpus.values())
            self._say_once(logging.INFO, f"Computing on {', '.join(f'{n} {name}' for name, n in names.items())}.")
        elif not gpus and any(answer.sees_gpu and not answer.gpu_problem for answer in fit.values()):
            self._say_once(
                logging.WARNING,
                "A worker's machine has a GPU that no worker was given, so this runs on CPUs. Start one with "
                "`dask cuda worker`, or with `dask worker --resources GPU=1`.",
            )

    def _say_once(self, level: int, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.log(level, "%s", message)

    def _ask(self, addresses: list[str]) -> dict[str, Answer]:
        if not addresses:
            return {}
        replies = self._client.run(_examine, self._needs, source_hash(), workers=addresses, on_error="return")
        foreign = Answer(objection="cannot run this memetrics. Install the same version on every worker.")
        return {
            address: reply if isinstance(reply, Answer) else foreign
            for address, reply in replies.items()
            if not isinstance(reply, OSError)  # it left while we asked
        }


@cache
def source_hash() -> str:
    """Returns a hash of the installed source, which tells installs apart even when their versions are equal."""
    root = Path(__file__).parents[1]
    hashed = hashlib.sha256()
    for path in sorted(path for package in _PACKAGES for path in (root / package).rglob("*.py")):
        hashed.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return hashed.hexdigest()[:12]


async def _examine(needs: Needs, client_hash: str, dask_worker: "Worker") -> Answer:
    import asyncio

    return await asyncio.to_thread(_answer, needs, client_hash, dask_worker)


def _answer(needs: Needs, client_hash: str, worker: "Worker") -> Answer:
    objection = _objection(needs, client_hash, worker.memory_manager.memory_limit)
    if objection:
        return Answer(objection=objection)
    if not needs.gpu_worth:  # trying the GPU would cost the seconds that torch takes to import
        return Answer(worker.state.nthreads, was_given_gpu(worker))
    gpu = choose_device(worker)
    return Answer(worker.state.nthreads, bool(gpu.name), None, gpu.name, gpu.problem, bool(visible_gpus()))


def _objection(needs: Needs, client_hash: str, memory_limit: int | None) -> str | None:
    if source_hash() != client_hash:
        return (
            f"has another memetrics (source {source_hash()}, here {client_hash}). "
            "Install the same version everywhere, and restart the workers."
        )
    if memory_limit and memory_limit < needs.memory:
        return (
            f"has a memory limit of {memory_limit / 1e9:.1f} GB, and the model needs about "
            f"{needs.memory / 1e9:.1f} GB. Start fewer workers, or raise their --memory-limit."
        )
    advice = "Put it on S3 or on a file system that the workers share, and give them its credentials."
    if needs.workspace:
        try:
            needs.workspace.check()
        except MemetricsError as error:
            cause = "" if isinstance(error, InputError) else f" ({error})"
            return f"cannot see the workspace {needs.workspace.url}{cause}. {advice}"
    for source in needs.sources:
        try:
            visible = find_file(source) is not None or is_folder(source)
        except MemetricsError:
            visible = False
        if not visible:
            return f"cannot see {source}. {advice}"
    return None
