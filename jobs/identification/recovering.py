"""Has the workers take families apart."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import cv2

from ...cluster.worker import timed
from ...corpus.images import store_image
from ...corpus.positions import Position, Positions
from ...results.templates.families import Family, template_families
from ...results.templates.taking_apart import Parts, blank_file, blank_of, take_apart
from ...results.verdicts import Judged
from ...storage.workspace import Workspace, digest
from ..run import Run

_BLANKS_PER_TASK = 8


def take_memes_apart(run: Run, judged: Judged, positions: Positions) -> list[tuple[Family, Parts]]:
    """Returns the families, the largest first, with their parts. One whose reference has `positions` keeps those.

    A collage can chain two templates into one family. The memes that do not show its blank get another turn.
    """
    staging = run.staging(f"templates-{digest([each.entry.image for each in judged.verdicts])}")
    left = {verdict.entry.image for verdict in judged.verdicts}
    found = []
    while families := template_families(judged, left):
        left = set()
        for family, parts in zip(families, _parts_of(run, staging, families, positions), strict=True):
            confirmed = Family.of(parts.boxes, judged, family.reference)
            if confirmed.has_template:
                found.append((confirmed, parts))
            if confirmed.members:
                left |= {stored.image for stored in family.members} - parts.boxes.keys()
    return sorted(found, key=lambda pair: -len(pair[0].members))


def _parts_of(run: Run, staging: str, families: Sequence[Family], positions: Positions) -> list[Parts]:
    units = {}
    for family in families:
        known = positions.get(family.reference.image_id, ()) if family.reference else ()
        units[f"{staging}/{digest(repr(family), known)}.json"] = family, known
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
