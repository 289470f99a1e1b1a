"""Keeps what is in memory up with a workspace that jobs may be writing to."""

import gc
import threading
import time
from collections.abc import Callable

from ...corpus import memes, positions
from ...storage.workspace import Workspace
from .catalog import Catalog
from .finder import Finder

_FOLDERS = (
    *(f"{memes.FOLDER}.manifest", memes.FOLDER, positions.FOLDER),
    *("sets", "labels", "leakage", "identifications", "predictions", "experiments", "models"),
)
_FRESH_SECONDS = 2


class Follower:
    """`picture` gives the image file that has a hash."""

    def __init__(self, workspace: Workspace, picture: Callable[[str], bytes]) -> None:
        self._workspace, self._picture, self._lock = workspace, picture, threading.Lock()
        self._finder: Finder | None = None
        self._stamps: list[dict[str, str]] = []
        self._checked = 0.0

    def latest(self) -> Finder:
        """Returns a finder of the workspace, which is read again if anything in its catalog has changed."""
        with self._lock:
            if self._finder is None or time.monotonic() - self._checked > _FRESH_SECONDS:
                stamps = self._workspace.concurrently(self._workspace.stamps, _FOLDERS)
                if self._finder is None or stamps != self._stamps:
                    self._finder = None
                    gc.collect()  # its caches refer to it, and hold gigabytes
                    self._finder, self._stamps = Finder(Catalog(self._workspace), self._picture), stamps
                self._checked = time.monotonic()
            return self._finder

    def last(self) -> Finder:
        """Returns the finder that the last page was made with."""
        return self._finder or self.latest()
