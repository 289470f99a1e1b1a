"""The copies and relatives that held-out entries have among training entries."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ....analysis.memetics.comparison import Comparison
from ....analysis.memetics.text import found_in, letters
from ....analysis.memetics.trends import same_texts
from ....features.descriptions.store import Outline, Stored
from ....results.verdicts import Entry
from ...run import Run
from .kinship import Kinship
from .matching import Matches, match
from .search import ListedSearch, LocalSearch

_PROPOSED_BY_CAPTION = 8
_SAME_TEXT = 0.9


@dataclass(frozen=True)
class Leak:
    training: Entry
    is_copy: bool
    comparison: Comparison


def find_leaks(
    run: Run, outlines: Mapping[str, Outline], training: Sequence[Entry], held_out: Sequence[Entry]
) -> Iterator[tuple[Entry, list[Leak]]]:
    """Yields each held-out entry with its leaks: copies first, and the clearest first. All must be described."""
    # Training entries come first, so that they are the few whom `Kinship` names of a template's many.
    entries = [*training, *held_out]
    texts = [letters(caption) for caption in map(Kinship(entries, outlines, {}).caption, entries)]
    same_text = {
        entries[number]: [other for other in others if other < len(training)]
        for number, others in same_texts(texts, range(len(training), len(entries))).items()
    }
    proposed = {entry: [entries[other] for other in others] for entry, others in same_text.items()}
    kinship = Kinship(entries, outlines, _match(run, outlines, training, held_out, proposed))

    def is_only_text(number: int) -> bool:
        return entries[number].template is None and not _is_pictorial(outlines[entries[number].image])

    for number, entry in enumerate(held_out, len(training)):
        copies = kinship.copies_among(entry, len(training))
        # An image that is only text has no features to align, so its words must tell.
        for other in same_text.get(entry, []) if is_only_text(number) else []:
            if is_only_text(other) and _is_same_text(texts[number], texts[other]):
                copies.setdefault(other, Comparison.with_itself(outlines[entry.image].layout))
        leaks = [
            Leak(entries[other], other in copies, comparison)
            for other, comparison in (kinship.of(entry).relatives | copies).items()
            if other < len(training)
        ]
        yield entry, sorted(leaks, key=lambda leak: (not leak.is_copy, -_clarity(leak.comparison), leak.training.name))


def _match(
    run: Run,
    outlines: Mapping[str, Outline],
    training: Sequence[Entry],
    held_out: Sequence[Entry],
    same_text: Mapping[Entry, Sequence[Entry]],
) -> dict[str, Matches]:
    """Compares each held-out image with the training images that look like it, and with those that read like it."""

    def pictures(entries: Sequence[Entry]) -> dict[str, Stored]:
        return {each.image: outlines[each.image].stored for each in entries if _is_pictorial(outlines[each.image])}

    known, asked = pictures(training), pictures(held_out)
    if not known:
        return {}
    matches = match(run, LocalSearch.among(run.workspace, known.values()), asked.values())
    # The search is blind to text, so a template's many other memes can crowd the one copy off its list.
    further: dict[str, list[Stored]] = {}
    for entry, others in same_text.items():
        if entry.image in asked:
            settled = {entry.image, *matches[entry.image].comparisons}
            if new := [stored for image, stored in pictures(others).items() if image not in settled]:
                further.setdefault(entry.image, []).extend(new[:_PROPOSED_BY_CAPTION])
    for image, more in match(run, ListedSearch(further), [asked[image] for image in further]).items():
        matches[image] |= more
    return matches


def _is_pictorial(outline: Outline) -> bool:
    return outline.layout.imagery >= 1


def _is_same_text(one: str, other: str) -> bool:
    return min(found_in(one, other), found_in(other, one)) >= _SAME_TEXT


def _clarity(comparison: Comparison) -> float:
    return comparison.strength * (comparison.share + comparison.their_share)
