"""Has the workers take families apart."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import cv2

from ...cluster.worker import timed
from ...corpus.images import store_image
from ...corpus.positions import Position, Positions
from ...results.templates.families import Family
from ...results.templates.taking_apart import Parts, blank_file, blank_of, take_apart
from ...storage.workspace import Workspace, digest
from ..run import Run

_BLANKS_PER_TASK = 8


def take_families_apart(run: Run, families: Sequence[Family], positions: Positions) -> list[Parts]:
    """Returns each family's parts. One whose reference has `positions` keeps those."""
    units = {}
    for family in families:
        known = positions.get(family.reference.image_id, ()) if family.reference else ()
        units[digest(repr(family), known)] = family, known
    staging = run.staging(f"templates-{digest(list(units))}")
    units = {f"{staging}/{name}.json": unit for name, unit in units.items()}
    run.stored_stage(
        "take memes apart", partial(_take_apart, run.workspace), units, size=lambda unit: len(unit[0].members)
    )
    return [run.workspace.read_json(key, Parts) for key in units]


def store_blanks(run: Run, families: Sequence[Family]) -> list[str]:
    """Stores a blank for each family, and returns their ids. That of a lone meme has its text painted out."""
    task = partial(_store_blanks, run.workspace)
    return list(chain(*run.stage("recover blanks", task, families, per_task=_BLANKS_PER_TASK)))


@timed("taking apart")
def _take_apart(workspace: Workspace, unit: tuple[Family, Sequence[Position]]) -> bytes:
    cv2.setNumThreads(1)
    return take_apart(workspace, *unit).model_dump_json().encode()


@timed("taking apart")
def _store_blanks(workspace: Workspace, families: Sequence[Family]) -> list[str]:
    cv2.setNumThreads(1)
    return [store_image(workspace, blank_file(blank_of(workspace, family.samples))) for family in families]
