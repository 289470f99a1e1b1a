"""Which workers may run a job's blocks. Each is asked before it gets any."""

import hashlib
import logging
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..storage.errors import InputError, MemetricsError
from ..storage.files import find_file, is_folder
from ..storage.workspace import Workspace

if TYPE_CHECKING:
    from distributed import Client, Worker

log = logging.getLogger(__name__)

_PACKAGES = ("analysis", "cluster", "corpus", "features", "jobs", "storage")


@dataclass(frozen=True)
class Needs:
    """What some blocks ask of a worker."""

    workspace: Workspace | None = None
    sources: tuple[str, ...] = ()
    memory: int = 0
    prefers_gpu: bool = False


@dataclass(frozen=True)
class Answer:
    threads: int = 0
    has_gpu: bool = False
    objection: str | None = None


class Roster:
    """The workers that are fit for some blocks, kept current as workers join and leave."""

    def __init__(self, client: "Client", needs: Needs) -> None:
        self._client = client
        self._needs = needs
        self._answers: dict[str, Answer] = {}
        try:
            client.run_on_scheduler(source_hash)
        except (ImportError, AttributeError) as error:  # it unpickles every task, and keeps the rate limits
            raise InputError(f"The scheduler cannot import memetrics ({error}). Install it there too.") from None

    def refresh(self) -> dict[str, int]:
        """The threads of each chosen worker: GPU or CPU ones as the blocks prefer, else the others."""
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
        preferred = {address: a for address, a in fit.items() if a.has_gpu == self._needs.prefers_gpu}
        return {address: answer.threads for address, answer in (preferred or fit).items()}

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
    """Tells installs apart even when their version numbers are equal."""
    root = Path(__file__).parents[1]
    hashed = hashlib.sha256()
    for path in sorted(path for package in _PACKAGES for path in (root / package).rglob("*.py")):
        hashed.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return hashed.hexdigest()[:12]


async def _examine(needs: Needs, client_hash: str, dask_worker: "Worker") -> Answer:
    import asyncio

    from distributed.diagnostics import nvml

    # dask-cuda declares no resource, but it sets this variable. NVML makes no CUDA context.
    assigned = os.environ.get("CUDA_VISIBLE_DEVICES", "") not in ("", "-1") and nvml.device_get_count() > 0
    has_gpu = assigned or dask_worker.state.total_resources.get("GPU", 0) > 0
    limit = dask_worker.memory_manager.memory_limit
    objection = await asyncio.to_thread(_objection, needs, client_hash, limit)
    return Answer(dask_worker.state.nthreads, has_gpu, objection)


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
