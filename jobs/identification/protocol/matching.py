"""Has the workers compare each image with its shortlist, and keeps what they find."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

import cv2
from pydantic import TypeAdapter

from ....analysis.memetics.comparison import Comparison, compare
from ....analysis.memetics.kinship import Matches
from ....cluster.stage import in_batches
from ....cluster.worker import timed
from ....features.descriptions.store import Description, Stored, read_description
from ....storage.workspace import Workspace, digest
from ...run import Run
from .search import Search, Shortlists

# Part of every stored comparison's name. Raise it when retrieval, alignment or novelty changes.
_METHOD = 3
_IMAGES_PER_UNIT = 50
_SHORTLISTS = (8, 64, 512)
_PICTURES_KEPT = 64


def match(run: Run, search: Search, images: Iterable[Stored]) -> dict[str, Matches]:
    """Returns what each image shares with those that the search proposes for it."""
    matches: dict[str, Matches] = {}
    left = sorted(images)
    for length in _SHORTLISTS:
        if not left:
            break
        matches |= _match_shortlists(run, search, left, length)
        # A viral image's copies can crowd its one relative off the list.
        left = [stored for stored in left if _copies(matches[stored.image]) >= search.crowd(stored, length)]
    return matches


def _copies(matches: Matches) -> int:
    return sum(not each.novelty for each in matches.comparisons.values())


def _match_shortlists(run: Run, search: Search, images: Sequence[Stored], length: int) -> dict[str, Matches]:
    folder = f"comparisons/{search.name}"
    batches = {
        f"{folder}/{digest(_METHOD, length, [stored.image for stored in batch])}.json": batch
        for batch in in_batches(images, _IMAGES_PER_UNIT)
    }
    missing = sorted(batches.keys() - set(run.stored(batches)), key=lambda key: batches[key][0])
    shortlists = search.shortlists(run, [stored for key in missing for stored in batches[key]], length)
    units = {key: {stored: shortlists[stored] for stored in batches[key]} for key in missing}
    run.stored_stage("compare images", partial(_match_batch, run.workspace), units, size=len)
    return {image: each for key in batches for image, each in run.workspace.read_json(key, dict[str, Matches]).items()}


def _match_batch(workspace: Workspace, shortlists: Shortlists) -> bytes:
    cv2.setNumThreads(1)
    read = lru_cache(_PICTURES_KEPT)(timed("reading descriptions")(partial(read_description, workspace)))
    matches = {stored.image: _match(stored, others, read) for stored, others in shortlists.items()}
    return TypeAdapter(dict[str, Matches]).dump_json(matches)


def _match(stored: Stored, shortlist: Sequence[Stored], read: Callable[[Stored], Description]) -> Matches:
    comparisons: dict[str, Comparison] = {}
    nearest = 0.0
    for other in shortlist:
        ours = read(stored)
        theirs = read(other)
        with timed("comparing"):
            comparison = compare(ours.picture, ours.layout, theirs.picture, theirs.layout)
        if comparison:
            comparisons[other.image] = comparison
        else:
            nearest = max(nearest, float(ours.vector @ theirs.vector))
    return Matches(comparisons, nearest)
