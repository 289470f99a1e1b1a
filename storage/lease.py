"""Leases make writers take turns.

Nothing stored depends on a lease for its correctness: commits are exclusive creations, so a writer
that was suspended past its lease can waste work but cannot undo another's.
"""

import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from .errors import StorageError
from .workspace import Workspace, json_bytes, read_mark

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Claim:
    holder: str = ""
    seconds: float = 0
    beat: str = ""


@contextmanager
def lease(workspace: Workspace, name: str) -> Iterator[None]:
    """Waits until the holder lets go or falls silent, then holds the lease until the `with` ends."""
    seconds = float(os.environ.get("MEMETRICS_LEASE_SECONDS", 15))
    claim = {"holder": f"process {os.getpid()} on {socket.gethostname()}", "seconds": seconds}

    def heartbeat() -> bytes:
        return json_bytes(claim | {"beat": uuid.uuid4().hex})

    key = _acquire(workspace, f"leases/{name}", heartbeat())
    finished = threading.Event()

    def keep_alive() -> None:
        while not finished.wait(seconds / 4):
            with suppress(StorageError):
                workspace.write(key, heartbeat())

    keeper = threading.Thread(target=keep_alive, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        finished.set()
        keeper.join()
        with suppress(StorageError):  # then it expires instead
            workspace.write(key, json_bytes(claim | {"seconds": 0}))


@contextmanager
def shared_lease(workspace: Workspace, name: str) -> Iterator[None]:
    """Holds a lease that any number can hold together, but none beside the holder of `sole_lease`."""
    own = f"{name}-shared/{uuid.uuid4().hex}"
    with ExitStack() as stack:
        with lease(workspace, name):
            stack.callback(_forget, workspace, own)
            stack.enter_context(lease(workspace, own))
        yield


@contextmanager
def sole_lease(workspace: Workspace, name: str) -> Iterator[None]:
    """Waits until nobody holds the `shared_lease` of this name, and keeps it from all until the `with` ends."""

    def outwait(sharer: str) -> None:
        with lease(workspace, sharer):
            pass
        _forget(workspace, sharer)

    def outwait_all() -> None:
        with ThreadPoolExecutor(32) as threads:  # so that the terms of several dead holders run out together
            list(threads.map(outwait, [f"{name}-shared/{each}" for each in workspace.folders(f"leases/{name}-shared")]))

    outwait_all()  # first without the lease, which would hold up newcomers for as long as the longest job runs
    with lease(workspace, name):
        outwait_all()
        yield


def _forget(workspace: Workspace, name: str) -> None:
    with suppress(StorageError):
        workspace.clear(f"leases/{name}")


def _acquire(workspace: Workspace, folder: str, claim: bytes) -> str:
    """Creates the next numbered claim. Expiry is judged by our own clock, so skew does not matter."""
    last_seen, unchanged_since, announced = None, 0.0, False
    while True:
        claims = workspace.keys(folder)
        current = (read_mark(workspace, claims[-1], _Claim) if claims else None) or _Claim()
        if current != last_seen:
            last_seen, unchanged_since = current, time.monotonic()
        if time.monotonic() - unchanged_since >= current.seconds:
            number = int(PurePosixPath(claims[-1]).stem) + 1 if claims else 0
            key = f"{folder}/{number:012d}.json"
            if workspace.create(key, claim) and workspace.keys(folder)[-1:] == [key]:
                for old in claims:
                    workspace.delete(old)
                return key
        elif not announced:
            announced = True
            log.info(
                "Waiting for %s, which holds %s. If it has died, its lease ends in %g s.",
                current.holder, folder, current.seconds,
            )  # fmt: skip
        time.sleep(0.2)
