"""Has the workers run verify's checks, and says what was found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from ...cluster.stage import SECONDS_PER_OBJECT
from ...storage.checks import NOTHING, Check
from ...storage.workspace import Workspace
from ..run import Run

_OBJECTS_PER_TASK = 50


@dataclass(frozen=True)
class Problem:
    key: str
    fault: str
    remedy: str
    repairable: bool
    repaired: bool = False

    def __str__(self) -> str:
        steps = [] if self.remedy == NOTHING else [self.remedy]
        if self.repairable and not self.repaired:
            steps.insert(0, "run `memetrics verify --repair`")
        state = f"{self.fault} (repaired)" if self.repaired else self.fault
        return f"{self.key} is {state}. Next: {', then '.join(steps) or NOTHING}."


class Examiner:
    """Runs checks and counts them. If it repairs, it deletes the damaged objects that a rerun makes again."""

    def __init__(self, run: Run, *, repairs: bool) -> None:
        self.run = run
        self.repairs = repairs
        self.checked = 0

    def __call__(self, checks: Sequence[Check], stage: str) -> list[Problem]:
        self.checked += len(checks)
        task = partial(_faults, self.run.workspace)
        runner = self.run.runner(seconds=SECONDS_PER_OBJECT * len(checks))
        found = self.run.stage(stage, task, checks, per_task=_OBJECTS_PER_TASK, runner=runner)
        problems = []
        for check, fault in chain(*found):
            is_repaired = self.repairs and check.is_dispensable
            if is_repaired:
                self.run.workspace.delete(check.key)
            problems.append(Problem(check.key, fault, check.remedy, check.is_dispensable, is_repaired))
        return sorted(problems, key=lambda problem: problem.key)


def _faults(workspace: Workspace, checks: Sequence[Check]) -> list[tuple[Check, str]]:
    faults = [(check, check.fault(workspace)) for check in checks]
    return [(check, fault) for check, fault in faults if fault]
