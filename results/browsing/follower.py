"""Keeps what is in memory up with a workspace that jobs may be writing to."""

import gc
import threading
import time
from collections.abc import Callable

from ...corpus.memes import MEMES
from ...corpus.positions import POSITIONS
from ...corpus.template_links import TEMPLATE_LINKS
from ...storage.workspace import Workspace
from ..kinds import KINDS
from .catalog import Catalog
from .finder import Finder

# The catalog has all that has a name, but vectors are read only when a search needs them.
_SHOWN = [MEMES, POSITIONS, TEMPLATE_LINKS, *(kind for kind in KINDS if {*kind.removed_with} - {"encoder"})]
_FOLDERS = sorted({name for kind in _SHOWN for name in kind.top_level_names})
_FRESH_SECONDS = 2


class Follower:
    """`picture` gives the image file that has a hash."""

    def __init__(self, workspace: Workspace, picture: Callable[[str], bytes]) -> None:
        self._workspace = workspace
        self._picture = picture
        self._lock = threading.Lock()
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
                    self._finder = Finder(Catalog(self._workspace), self._picture)
                    self._stamps = stamps
                self._checked = time.monotonic()
            return self._finder

    def last(self) -> Finder:
        """Returns the finder that the last page was made with."""
        return self._finder or self.latest()
