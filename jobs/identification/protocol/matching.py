"""Has the workers compare each image with its shortlist, and keeps what they find."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from pydantic import TypeAdapter

from ....analysis.memetics.comparison import Comparison, compare
from ....cluster.runner import in_batches
from ....cluster.worker import Stopwatch
from ....features.descriptions.store import Stored, read_description
from ....storage.workspace import Workspace, digest
from ...run import Run
from .search import Search

# Part of every stored comparison's name. Raise it when retrieval, alignment or novelty changes.
_METHOD = 1
_IMAGES_PER_BLOCK = 50
_SHORTLISTS = (8, 64, 512)


@dataclass(frozen=True)
class Matches:
    """What one image shares with others."""

    comparisons: dict[str, Comparison]
    nearest: float
    """The cosine to the likest image that shares nothing."""


def match(run: Run, search: Search, images: Iterable[Stored]) -> dict[str, Matches]:
    folder = f"comparisons/{search.name}"
    blocks = {
        f"{folder}/{digest(_METHOD, [stored.image for stored in block])}.json": block
        for block in in_batches(sorted(images), _IMAGES_PER_BLOCK)
    }
    finished = set(run.workspace.keys(folder))
    left = [block for block in blocks.items() if block[0] not in finished]
    task = partial(_match_block, run.workspace, search)
    for _, stopwatch in run.runner().map(task, left, "compare images", lambda block: len(block[1])):
        run.stopwatch.add(stopwatch)
    stored = (run.workspace.read_json(key, dict[str, Matches]) for key in blocks)
    return {image: matches for block in stored for image, matches in block.items()}


def _match_block(workspace: Workspace, search: Search, block: tuple[str, Sequence[Stored]]) -> Stopwatch:
    key, images = block
    stopwatch = Stopwatch()
    found = {stored.image: _match(workspace, search, stored, stopwatch) for stored in images}
    workspace.create(key, TypeAdapter(dict[str, Matches]).dump_json(found))
    return stopwatch


def _match(workspace: Workspace, search: Search, stored: Stored, stopwatch: Stopwatch) -> Matches:
    ours = read_description(workspace, stored)
    comparisons, nearest, seen = {}, 0.0, {stored}
    for length in _SHORTLISTS:
        with stopwatch.time("searching"):
            shortlist = search.shortlist(stored.image, ours.signature, length)
        for other in [other for other in shortlist if other not in seen]:
            with stopwatch.time("reading"):
                theirs = read_description(workspace, other)
            with stopwatch.time("comparing"):
                comparison = compare(ours.picture, ours.layout, theirs.picture, theirs.layout)
            if comparison:
                comparisons[other.image] = comparison
            else:
                nearest = max(nearest, float(ours.parts[0] @ theirs.parts[0]))
        seen.update(shortlist)
        # A viral image's copies can crowd its one relative off the list.
        if sum(not each.novelty for each in comparisons.values()) < length - 2:
            break
    return Matches(comparisons, nearest)
