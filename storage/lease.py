"""Leases make writers take turns.

Nothing stored depends on a lease for its correctness: commits are exclusive creations, so a writer
that was suspended past its lease can waste work but cannot undo another's.
"""

import json
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

from .errors import StorageError
from .workspace import Workspace, json_bytes

log = logging.getLogger(__name__)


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


def _acquire(workspace: Workspace, folder: str, claim: bytes) -> str:
    """Creates the next numbered claim. Expiry is judged by our own clock, so skew does not matter."""
    last_seen, unchanged_since, announced = None, 0.0, False
    while True:
        claims = workspace.keys(folder)
        current = workspace.read_if_present(claims[-1]) if claims else None
        if current != last_seen:
            last_seen, unchanged_since = current, time.monotonic()
        holder = json.loads(current) if current else {"seconds": 0}
        if time.monotonic() - unchanged_since >= holder["seconds"]:
            number = int(PurePosixPath(claims[-1]).stem) + 1 if claims else 0
            key = f"{folder}/{number:012d}.json"
            if workspace.create(key, claim) and workspace.keys(folder)[-1] == key:
                for old in claims:
                    workspace.delete(old)
                return key
        elif not announced:
            announced = True
            log.info(
                "Waiting for %s, which holds %s. If it has died, its lease ends in %g s.",
                holder["holder"], folder, holder["seconds"],
            )  # fmt: skip
        time.sleep(0.2)
