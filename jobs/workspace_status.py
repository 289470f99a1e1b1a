"""status: show what a workspace holds. It stands above the table of steps, since it suggests their commands."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..results.inventory import Status, take_inventory
from ..results.runs import latest_runs
from ..results.staleness import Stale
from ..storage.workspace import Workspace
from .options import command_line
from .run import WorkspaceLike, open_workspace
from .steps import STEPS
from .training.head_settings import ONLY_TO_SHOW
from .upkeep.settings import StatusSettings

Record = dict[str, Any]

_RUNS_SEARCHED = 500
_ALSO_MADE_BY = {"experiment": ["evaluate"], "predictions": ["ask"]}
_NAMED_BY = {"train": "model", "predict": "model", "leakage": "labels", "diagnose": "labels"}
"""The field that has the name of a step's result, where that is not `name`."""


def status(workspace: WorkspaceLike, settings: StatusSettings | None = None) -> Status:
    """Counts the workspace's memes, sets, labels, vectors and experiments, and says what is left. It writes nothing.

    >>> status("my-memes").memes
    24
    """
    workspace = open_workspace(workspace)
    inventory = take_inventory(workspace)
    if not inventory.stale:
        return inventory
    records = [record for record in reversed(latest_runs(workspace, _RUNS_SEARCHED)) if record["summary"]]
    return replace(inventory, stale=[_with_whole_command(workspace, each, records) for each in inventory.stale])


def _with_whole_command(workspace: Workspace, stale: Stale, records: list[Record]) -> Stale:
    """Gives the command the settings of the latest run that made the result, if its record is still there."""
    renewed_by = stale.command.removeprefix("memetrics ")
    steps = {step.replace(" ", "-"): step for step in [renewed_by, *_ALSO_MADE_BY.get(stale.kind, ())]}
    for record in records:
        if record["step"] in steps and _name_made_by(record) == stale.name:
            step = steps[record["step"]]
            # An experiment is named by its inputs, so without its name the new one would stand beside the stale one.
            own_name = {"name": stale.name} if step == "cv" else {}
            with suppress(ValueError):  # another release had other settings
                settings = STEPS[step].settings.model_validate(record["settings"] | own_name, context=ONLY_TO_SHOW)
                return replace(stale, command=command_line(step, settings, workspace.url))
    return stale


def _name_made_by(record: Record) -> str | None:
    values: dict[str, str] = record["settings"] | record["summary"]
    return values.get(_NAMED_BY.get(record["step"], "name"))
