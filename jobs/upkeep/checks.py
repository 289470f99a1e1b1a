"""One stored object's check, and what is said when it fails."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ...cluster.stage import SECONDS_PER_OBJECT
from ...results.models import weights_name
from ...storage.errors import DamagedError
from ...storage.manifest import parse_version
from ...storage.parquet import read_parquet
from ...storage.workspace import Workspace
from ..run import Run

_OBJECTS_PER_TASK = 50
NOTHING = "nothing else is needed"


@dataclass(frozen=True)
class Check:
    key: str
    remedy: str
    sha256: str | None = None
    """If there is none, the object is Parquet, JSON or weights, and must parse."""
    is_dispensable: bool = False
    """Whether a rerun can do without it. Then it may be missing, and repair deletes it if it is damaged."""


@dataclass(frozen=True)
class Problem:
    key: str
    fault: str
    remedy: str
    repairable: bool
    repaired: bool = False

    def __str__(self) -> str:
        first = "run memetrics verify --repair, then " if self.repairable and not self.repaired else ""
        return f"{self.key} is {self.fault}{' (repaired)' * self.repaired}. Next: {first}{self.remedy}."


class Examiner:
    """Has the workers run checks, and counts them."""

    def __init__(self, run: Run, *, repairs: bool) -> None:
        self.run, self.repairs, self.checked = run, repairs, 0

    def __call__(self, checks: Sequence[Check], stage: str) -> list[Problem]:
        self.checked += len(checks)
        task = partial(_faults, self.run.workspace)
        runner = self.run.runner(seconds=SECONDS_PER_OBJECT * len(checks))
        found = self.run.stage(stage, task, checks, per_task=_OBJECTS_PER_TASK, runner=runner)
        problems = []
        for check, fault in (pair for some in found for pair in some):
            if is_repaired := self.repairs and check.is_dispensable:
                self.run.workspace.delete(check.key)
            problems.append(Problem(check.key, fault, check.remedy, check.is_dispensable, is_repaired))
        return sorted(problems, key=lambda problem: problem.key)


def dispensable(workspace: Workspace, folder: str, remedy: str) -> list[Check]:
    return [Check(key, remedy, is_dispensable=True) for key in workspace.keys(folder)]


def _faults(workspace: Workspace, checks: Sequence[Check]) -> list[tuple[Check, str]]:
    return [(check, fault) for check in checks if (fault := _fault(workspace, check))]


def _fault(workspace: Workspace, check: Check) -> str | None:
    try:
        return None if _is_sound(workspace, check) else "damaged"
    except FileNotFoundError:
        return None if check.is_dispensable else "missing"
    except (DamagedError, ValueError):
        return "damaged"


def _is_sound(workspace: Workspace, check: Check) -> bool:
    if check.key.endswith(".parquet"):
        return read_parquet(workspace, check.key) is not None
    data = workspace.read(check.key)
    if check.sha256:
        return hashlib.sha256(data).hexdigest() == check.sha256
    if check.key.endswith(".safetensors"):
        return check.key.endswith(weights_name(data))
    if check.key.rpartition("/")[0].endswith((".manifest", "/_ledger/manifest")):
        return parse_version(data) is not None
    return not check.key.endswith(".json") or json.loads(data) is not None
