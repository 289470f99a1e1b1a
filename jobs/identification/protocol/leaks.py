"""Has the workers compare held-out images with training images."""

from collections.abc import Mapping, Sequence

from ....analysis.memetics.kinship import Matches
from ....analysis.memetics.leaks import LeakFinder
from ....features.descriptions.store import Outline, Stored
from ....results.verdicts import Entry
from ...run import Run
from .matching import match
from .search import IndexSearch, ListedSearch


def match_with_training(
    run: Run, finder: LeakFinder, outlines: Mapping[str, Outline], training: Sequence[Entry], held_out: Sequence[Entry]
) -> dict[str, Matches]:
    """Compares each held-out image with the training images that look like it, and with those that read like it."""
    known = _pictures(training, outlines)
    asked = _pictures(held_out, outlines)
    if not known:
        return {}
    matches = match(run, IndexSearch(list(known.values())), asked.values())

    proposed = {}
    for image, others in finder.proposed_by_caption(matches).items():
        proposed[image] = [known[other] for other in others]
    for image, more in match(run, ListedSearch(proposed), [asked[image] for image in proposed]).items():
        matches[image] |= more
    return matches


def _pictures(entries: Sequence[Entry], outlines: Mapping[str, Outline]) -> dict[str, Stored]:
    return {entry.image: outlines[entry.image].stored for entry in entries if outlines[entry.image].layout.is_pictorial}
