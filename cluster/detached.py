"""Runs a program in a process that outlives its caller: on this machine, or beside one of a cluster's workers.

A process of its own keeps the program's log, memory and interpreter apart from the worker's and from other programs'.
The program travels through pipes and Dask's connections, and never lies on a disk, since it may hold credentials.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from ..storage.errors import MemetricsError
from .connection import Cluster

if TYPE_CHECKING:
    from distributed import Client, Scheduler

Connect = Callable[[], AbstractContextManager[Cluster]]
Program = Callable[[Connect], None]
"""It is given the way to its cluster. It must be picklable, and may be started more than once."""

_RESTARTS = 2
_ACCEPT_SECONDS = 60


def start_here(program: Program, workers: int | None) -> None:
    """Starts the program in a session of its own, with a cluster on this machine."""
    process = _start(pickle.dumps(program), partial(Cluster, workers=workers), subprocess.DEVNULL, is_tied=False)
    threading.Thread(target=process.wait, daemon=True).start()  # or it would be a zombie while this process lasts


def start_on_cluster(client: "Client", key: str, program: Program, workers: Collection[str]) -> None:
    """Hands the scheduler a task that runs the program, at first on one of these workers, if any are given."""
    from distributed import fire_and_forget

    preferred = {"workers": list(workers), "allow_other_workers": True} if workers else {}
    future = client.submit(_Host(pickle.dumps(program)), key=key, retries=_RESTARTS, **preferred)
    fire_and_forget(future)
    # Both calls only queue a message, which a client that is closed or killed now might never send.
    deadline = time.monotonic() + _ACCEPT_SECONDS
    while not (future.done() or client.run_on_scheduler(_is_kept, key)):
        if time.monotonic() > deadline:
            raise MemetricsError("The scheduler did not take the job. See its log, and submit the job again.")
        time.sleep(0.05)
    # Were its workers all to die, Dask would offer the task to none that joins later, `allow_other_workers` or not.
    client.run_on_scheduler(_allow_any_worker, key)


def report_while_held(client: "Client", key: str, report: Callable[[bool], None], seconds: float) -> None:
    """Has the scheduler call `report` this often while it has the task, with whether that is on a worker."""
    client.run_on_scheduler(_start_reporting, key, report, seconds)


def _is_kept(key: str, dask_scheduler: "Scheduler") -> bool:
    return dask_scheduler.tasks.get(key) in dask_scheduler.clients["fire-and-forget"].wants_what


def _allow_any_worker(key: str, dask_scheduler: "Scheduler") -> None:
    dask_scheduler.set_restrictions({key: None})


def _start_reporting(key: str, report: Callable[[bool], None], seconds: float, dask_scheduler: "Scheduler") -> None:
    def keep_reporting() -> None:
        while dask_scheduler.status.name == "running":
            task = dask_scheduler.tasks.get(key)
            if task is None:
                return
            with suppress(MemetricsError, OSError):
                report(task.state == "processing")
            time.sleep(seconds)

    threading.Thread(target=keep_reporting, daemon=True).start()


class _Host:
    """The task that a program runs under. It is no function with arguments, as Dask logs those of a task that fails."""

    def __init__(self, program: bytes) -> None:
        self._program = program

    def __call__(self) -> None:
        from distributed import get_worker, secede

        secede()  # the program's own tasks need this thread's place, which may be the cluster's only one
        worker = get_worker()
        connect = partial(_connect, worker.scheduler.address, worker.security)
        with _start(self._program, connect, subprocess.PIPE, is_tied=True) as process:
            last_lines = deque(process.stdout or (), maxlen=20)
            status = process.wait()
            if status:
                output = b"".join(last_lines).decode(errors="replace")
                raise ChildProcessError(f"The job's driver ended with status {status}.\n{output}")


@contextmanager
def _connect(address: str, security: Any) -> Iterator[Cluster]:
    from distributed import Client

    try:
        # A client of this name shows the worker's certificate, so the machine needs no other.
        client = Client(address, security=security, name="worker", set_as_default=False)
    except OSError as error:
        raise MemetricsError(f"Cannot connect to the scheduler at {address}: {error}. Submit the job again.") from error
    try:
        yield Cluster(client)
    finally:
        client.close()


def _start(program: bytes, connect: Connect, output: int, *, is_tied: bool) -> "subprocess.Popen[bytes]":
    """Starts the program. If it is tied, it dies with this process, whose end closes the pipe between them."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import _main; _main()"],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,
    )
    assert process.stdin is not None
    pickle.dump((program, connect, is_tied), process.stdin)
    process.stdin.flush()
    if not is_tied:
        process.stdin.close()
    return process


def _main() -> None:
    program, connect, is_tied = pickle.load(sys.stdin.buffer)
    if is_tied:
        threading.Thread(target=_die_with_parent, daemon=True).start()
    pickle.loads(program)(connect)


def _die_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
