"""What a task uses of the worker that it runs on."""

import ctypes
import gc
import os
import platform
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache

from ..storage.device_faults import is_device_fault, is_out_of_memory
from ..storage.errors import DeviceError
from .devices import current_worker, first_line

_M_TRIM_THRESHOLD = -1
_M_TOP_PAD = -2
_M_MMAP_THRESHOLD = -3

Timings = list[tuple[str, float]]
_timings: ContextVar[Timings] = ContextVar("timings")


class _Turns:
    """A lock that holders of one team share. Turns go in order of arrival, so no team can keep it for ever."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._line: list[tuple[object, object]] = []

    @contextmanager
    def take(self, team: object) -> Iterator[None]:
        place = (team, object())
        with self._changed:
            self._line.append(place)
            self._changed.wait_for(lambda: all(other == team for other, _ in self._line[: self._line.index(place)]))
        try:
            yield
        finally:
            with self._changed:
                self._line.remove(place)
                self._changed.notify_all()


_TURNS = _Turns()


@contextmanager
def all_cores(team: str | None = None) -> Iterator[None]:
    """Gives torch the worker's threads, for one task at a time. Dask would leave it a single one.

    Tasks that name the same `team` run together, and must take turns at the encoder by themselves.
    In the user's own process, the threads and the allocator stay as they are.
    """
    import torch

    worker = current_worker()
    with _TURNS.take(team or object()):
        if worker is None:
            with _usual_torch_settings():
                yield
        else:
            reuse_freed_memory()
            _limit_kernel_caches()
            torch.set_num_threads(worker.state.nthreads)
            yield


@contextmanager
def _usual_torch_settings() -> Iterator[None]:
    """Sets aside what a notebook may have set for its own models, and gives it back with its random state."""
    import torch

    with ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.random.fork_rng(devices=[]))
        yield


@contextmanager
def blaming_device() -> Iterator[None]:
    """Turns a failure of the GPU or of memory into a `DeviceError`, on which the runner tries another worker."""
    try:
        yield
    except Exception as error:
        if not is_device_fault(error):
            raise
        problem = "ran out of memory" if is_out_of_memory(error) else "had a GPU error"
        raise DeviceError(f"{problem} ({first_line(error)})") from None


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Yields a pool for one task. After an error, it drops the work that it has not begun."""
    pool = ThreadPoolExecutor(threads, initializer=_timings.set, initargs=(_timings.get([]),))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def shared_pool(threads: int) -> ThreadPoolExecutor:
    """Returns the pool that all of a worker's tasks share, so that together they use no more threads than this."""
    return ThreadPoolExecutor(threads)


@cache
def reuse_freed_memory() -> None:
    """Has glibc keep freed tensors. Under Dask it hands them to the kernel, which faults each page in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
        mallopt(_M_TOP_PAD, 64 * 2**20)


def _limit_kernel_caches() -> None:
    """Saves a gigabyte: oneDNN and torch each keep kernels for 1,024 shapes, and batches seldom repeat theirs."""
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")  # read when the first kernel is made


def settle_memory() -> None:
    """Frees what the last encoder left behind, once another is loaded.

    glibc would keep the old one's pages, as they lie between others. And Python's collector would walk the
    libraries' million objects again and again, which takes a sixth of the time that feeding a GPU needs.
    """
    if current_worker() is None:  # the user's own process is not ours to tune
        return
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    release_freed_memory()


def release_freed_memory() -> None:
    """Hands glibc's free pages to the kernel. Batches of ever new shapes leave gigabytes of holes in an hour."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def timed(activity: str) -> Iterator[None]:
    """Counts the time inside it towards an activity, such as reading, in the record of the run."""
    started = time.perf_counter()
    try:
        yield
    finally:
        _timings.get([]).append((activity, time.perf_counter() - started))


@contextmanager
def recording_timings() -> Iterator[Timings]:
    """Collects what `timed` measures in one task, and in the threads of its `thread_pool`."""
    timings: Timings = []
    token = _timings.set(timings)
    try:
        yield timings
    finally:
        _timings.reset(token)
