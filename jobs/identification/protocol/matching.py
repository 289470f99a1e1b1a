"""Has the workers compare each image with its shortlist, and keeps what they find."""

from collections.abc import Iterable, Sequence
from functools import partial

from pydantic import TypeAdapter

from ....analysis.memetics.comparison import Comparison, compare
from ....analysis.memetics.kinship import Matches
from ....cluster.stage import in_batches
from ....cluster.worker import timed
from ....features.descriptions.store import Stored, read_description
from ....storage.workspace import Workspace, digest
from ...run import Run
from .search import Search

# Part of every stored comparison's name. Raise it when retrieval, alignment or novelty changes.
_METHOD = 2
_IMAGES_PER_UNIT = 50
_SHORTLISTS = (8, 64, 512)


def match(run: Run, search: Search, images: Iterable[Stored]) -> dict[str, Matches]:
    """Returns what each image shares with those that the search proposes for it."""
    folder = f"comparisons/{search.name}"
    units = {
        f"{folder}/{digest(_METHOD, [stored.image for stored in batch])}.json": batch
        for batch in in_batches(sorted(images), _IMAGES_PER_UNIT)
    }
    run.stored_stage("compare images", partial(_match_batch, run.workspace, search), units, size=len)
    return {image: each for key in units for image, each in run.workspace.read_json(key, dict[str, Matches]).items()}


def _match_batch(workspace: Workspace, search: Search, images: Sequence[Stored]) -> bytes:
    return TypeAdapter(dict[str, Matches]).dump_json({each.image: _match(workspace, search, each) for each in images})


def _match(workspace: Workspace, search: Search, stored: Stored) -> Matches:
    ours = read_description(workspace, stored)
    comparisons: dict[str, Comparison] = {}
    nearest = 0.0
    seen = {stored}
    for length in _SHORTLISTS:
        with timed("searching"):
            shortlist = search.shortlist(stored.image, ours.signature, length)
        for other in [other for other in shortlist if other not in seen]:
            with timed("reading"):
                theirs = read_description(workspace, other)
            with timed("comparing"):
                comparison = compare(ours.picture, ours.layout, theirs.picture, theirs.layout)
            if comparison:
                comparisons[other.image] = comparison
            else:
                nearest = max(nearest, float(ours.crops[0] @ theirs.crops[0]))
        seen.update(shortlist)
        # A viral image's copies can crowd its one relative off the list.
        if sum(not each.novelty for each in comparisons.values()) < length - 2:
            break
    return Matches(comparisons, nearest)
