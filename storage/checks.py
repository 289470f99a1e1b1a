"""How `verify` tells whether one stored object is sound."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from .errors import DamagedError
from .parquet import read_parquet
from .workspace import Workspace

NOTHING = "nothing else is needed"
RESTORE = "restore it from a backup, or else run `memetrics verify --accept-loss`"


def parses(workspace: Workspace, key: str) -> bool:
    """Reads a Parquet or JSON object whole. Parquet's pages have checksums."""
    if key.endswith(".parquet"):
        return read_parquet(workspace, key) is not None
    return json.loads(workspace.read(key)) is not None


@dataclass(frozen=True)
class Check:
    key: str
    remedy: str
    """What the user should do if the object is missing or damaged."""
    is_dispensable: bool = False
    """Whether a rerun can do without the object. Then it may be missing, and repair deletes it if it is damaged."""
    is_sound: Callable[[Workspace, str], bool] = parses

    def fault(self, workspace: Workspace) -> str | None:
        """Returns "missing", "damaged" or None."""
        try:
            return None if self.is_sound(workspace, self.key) else "damaged"
        except FileNotFoundError:
            return None if self.is_dispensable else "missing"
        except (DamagedError, ValueError):
            return "damaged"
