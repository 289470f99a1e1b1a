"""The copies and relatives that held-out entries have among training entries."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .comparison import Comparison
from .kinship import CaptionedImage, DescribedImage, Kinship, Matches
from .text import found_in, letters
from .trends import same_texts

_PROPOSED_BY_CAPTION = 8
_SAME_TEXT = 0.9


@dataclass(frozen=True)
class Leak:
    training: int
    """The training entry's number."""
    is_copy: bool
    comparison: Comparison


class LeakFinder:
    """Judges held-out entries against training entries. Every entry's image must be in `outlines`."""

    def __init__(
        self,
        training: Sequence[CaptionedImage],
        held_out: Sequence[CaptionedImage],
        outlines: Mapping[str, DescribedImage],
    ) -> None:
        # Training entries come first, because `Kinship` lists only the first few of a template's memes.
        self._entries = [*training, *held_out]
        self._training_count = len(training)
        self._held_out = range(len(training), len(self._entries))
        self._outlines = outlines
        kinship = Kinship(self._entries, outlines, {})
        self._texts = [letters(kinship.caption(entry)) for entry in self._entries]
        self._same_text = {
            number: [other for other in others if other < self._training_count]
            for number, others in same_texts(self._texts, self._held_out).items()
        }

    def proposed_by_caption(self, matches: Mapping[str, Matches]) -> dict[str, list[str]]:
        """Returns, for each held-out image, the training images that read like it and are not yet matched with it.

        The image search ignores text, so a template's many other memes can crowd the one copy off its list.
        """
        proposed: dict[str, list[str]] = {}
        for number, others in self._same_text.items():
            image = self._entries[number].image
            if not self._outlines[image].layout.is_pictorial:
                continue
            settled = {image, *matches[image].comparisons}
            theirs = dict.fromkeys(self._entries[other].image for other in others)
            new = [other for other in theirs if other not in settled and self._outlines[other].layout.is_pictorial]
            if new:
                proposed.setdefault(image, []).extend(new[:_PROPOSED_BY_CAPTION])
        return proposed

    def leaks(self, matches: Mapping[str, Matches]) -> Iterator[list[Leak]]:
        """Yields each held-out entry's leaks: copies first, then the clearest, then in the order of training."""
        kinship = Kinship(self._entries, self._outlines, matches)
        for number in self._held_out:
            entry = self._entries[number]
            copies = kinship.copies_among(entry, self._training_count)
            for other in self._text_copies(number):
                copies.setdefault(other, Comparison.with_itself(self._outlines[entry.image].layout))
            kin = kinship.of(entry).relatives | copies
            leaks = [
                Leak(other, other in copies, comparison)
                for other, comparison in kin.items()
                if other < self._training_count
            ]
            yield sorted(leaks, key=lambda leak: (not leak.is_copy, -_clarity(leak.comparison), leak.training))

    def _text_copies(self, number: int) -> list[int]:
        """Returns the copies of an image that is only text. It has no features to align, so its words must tell."""
        if not self._is_only_text(number):
            return []
        return [
            other
            for other in self._same_text.get(number, [])
            if self._is_only_text(other) and _is_same_text(self._texts[number], self._texts[other])
        ]

    def _is_only_text(self, number: int) -> bool:
        entry = self._entries[number]
        return entry.template is None and not self._outlines[entry.image].layout.is_pictorial


def _is_same_text(one: str, other: str) -> bool:
    return min(found_in(one, other), found_in(other, one)) >= _SAME_TEXT


def _clarity(comparison: Comparison) -> float:
    return comparison.strength * (comparison.share + comparison.their_share)
