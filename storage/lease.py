"""Leases make writers take turns.

No meme or vector depends on a lease for its correctness: commits are exclusive creations, so a writer
that was suspended past its lease can waste work but cannot undo another's.
"""

import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import PurePosixPath

from .errors import StorageError
from .workspace import Workspace, json_bytes, read_mark

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class _Claim:
    holder: str = ""
    seconds: float = 0
    beat: str = ""


@contextmanager
def lease(workspace: Workspace, name: str) -> Iterator[None]:
    """Waits until the holder lets go or falls silent, then holds the lease until the `with` ends."""
    key = _acquire(workspace, f"leases/{name}")
    try:
        with _kept_alive(workspace, key):
            yield
    finally:
        with suppress(StorageError):  # then it expires instead
            workspace.write(key, json_bytes(asdict(_Claim())))


@contextmanager
def shared_lease(workspace: Workspace, name: str) -> Iterator[None]:
    """Holds a lease that any number can hold together, but none beside the holder of its `sole_lease`."""
    key = f"leases/{name}-shared/{uuid.uuid4().hex}.json"
    # Each side makes its claim before it looks for the other's, so at least one of them sees the other.
    workspace.write(key, _heartbeat())
    try:
        if _newest(workspace, f"leases/{name}")[1].seconds:
            workspace.delete(key)
            with lease(workspace, name):
                workspace.write(key, _heartbeat())
        with _kept_alive(workspace, key):
            yield
    finally:
        with suppress(StorageError):
            workspace.delete(key)


@contextmanager
def sole_lease(workspace: Workspace, name: str) -> Iterator[None]:
    """Waits until nobody holds the `shared_lease` of this name, and keeps it from all until the `with` ends."""
    sharers = f"leases/{name}-shared"
    _outwait(workspace, sharers)  # first without the lease, which would hold up newcomers
    with lease(workspace, name):
        _outwait(workspace, sharers)
        yield


def lease_seconds() -> float:
    return float(os.environ.get("MEMETRICS_LEASE_SECONDS", 15))


def _heartbeat() -> bytes:
    return json_bytes(
        asdict(_Claim(f"process {os.getpid()} on {socket.gethostname()}", lease_seconds(), uuid.uuid4().hex))
    )


@contextmanager
def _kept_alive(workspace: Workspace, key: str) -> Iterator[None]:
    finished = threading.Event()
    pause = lease_seconds() / 4

    def keep_alive() -> None:
        while not finished.wait(pause):
            with suppress(StorageError):
                workspace.write(key, _heartbeat())

    keeper = threading.Thread(target=keep_alive, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        finished.set()
        keeper.join()


class _Watch:
    """Tells when claims have run out. That is judged by our own clock, so skew does not matter."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._has_spoken = False
        self._first_seen: dict[_Claim, float] = {}

    def is_over(self, claim: _Claim) -> bool:
        now = time.monotonic()
        if now - self._first_seen.setdefault(claim, now) >= claim.seconds:
            return True
        if not self._has_spoken:
            self._has_spoken = True
            log.info(
                "Waiting for %s, which holds %s. If it has died, its lease ends in %g s.",
                claim.holder, self._folder, claim.seconds,
            )  # fmt: skip
        return False


def _read(workspace: Workspace, key: str) -> _Claim:
    return read_mark(workspace, key, _Claim) or _Claim()


def _newest(workspace: Workspace, folder: str) -> tuple[list[str], _Claim]:
    """Returns the keys of a lease's claims, and the one that counts."""
    while keys := workspace.keys(folder):
        claim = _read(workspace, keys[-1])
        if claim.seconds or workspace.keys(folder) == keys:  # or it was just replaced
            return keys, claim
    return [], _Claim()


def _acquire(workspace: Workspace, folder: str) -> str:
    """Creates the next numbered claim."""
    watch = _Watch(folder)
    ours = _heartbeat()
    while True:
        claims, current = _newest(workspace, folder)
        if watch.is_over(current):
            number = int(PurePosixPath(claims[-1]).stem) + 1 if claims else 0
            key = f"{folder}/{number:012d}.json"
            if workspace.create(key, ours) and workspace.keys(folder)[-1:] == [key]:
                for old in claims:
                    workspace.delete(old)
                return key
        time.sleep(_POLL_SECONDS)


def _outwait(workspace: Workspace, folder: str) -> None:
    watch = _Watch(folder)
    while keys := workspace.keys(folder):
        over = [key for key in keys if watch.is_over(_read(workspace, key))]
        for key in over:
            workspace.delete(key)
        time.sleep(_POLL_SECONDS * (over != keys))
