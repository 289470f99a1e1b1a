"""From what images share to what entries are to each other: copies, relatives and families.

An entry is a finished image, or a blank template with a caption. Many entries can have one image, so images are
compared once, and this module works out what that means for each entry.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Protocol

from .comparison import Comparison
from .layout import Layout
from .novelty import Novelty
from .text import found_in, joined, letters

_RELATIVES_PER_IMAGE = 3
_COPIES_PER_CAPTION = 5
_SAME_CAPTION = 0.9


class CaptionedImage(Protocol):
    """What kinship needs to know of an entry."""

    @property
    def image(self) -> str:
        """The key of its image."""

    @property
    def boxes(self) -> Sequence[str] | None:
        """Its caption, if a table supplied one."""

    @property
    def template(self) -> str | None:
        """The template's name if the image is a blank, and None if it is a finished image."""


class DescribedImage(Protocol):
    """What kinship needs to know of an image."""

    @property
    def layout(self) -> Layout:
        """How the image is put together."""

    @property
    def boxes(self) -> Sequence[str]:
        """The text that OCR read on it."""


@dataclass(frozen=True)
class Matches:
    """What one image shares with others."""

    comparisons: dict[str, Comparison]
    nearest: float
    """The cosine to the most similar image that shares nothing."""

    def __or__(self, other: "Matches") -> "Matches":
        return Matches(self.comparisons | other.comparisons, max(self.nearest, other.nearest))


@dataclass(frozen=True)
class Kin:
    relatives: dict[int, Comparison]
    """By their number among the entries. Only a few of one template's memes are listed."""
    copies: int


class Kinship:
    def __init__(
        self, entries: Sequence[CaptionedImage], outlines: Mapping[str, DescribedImage], matches: Mapping[str, Matches]
    ) -> None:
        self._entries = entries
        self._outlines = outlines
        self._matches = matches
        # The numbers of the entries on each image, by `_caption_key`.
        self._on_image: dict[str, dict[str | None, list[int]]] = {}
        for number, entry in enumerate(entries):
            if entry.image in outlines:
                by_caption = self._on_image.setdefault(entry.image, {})
                by_caption.setdefault(_caption_key(entry), []).append(number)

    def caption(self, entry: CaptionedImage) -> str:
        """Returns the caption that a table supplied, or else the one that OCR read."""
        boxes = self._outlines[entry.image].boxes if entry.boxes is None else entry.boxes
        return joined(boxes)

    def layout(self, entry: CaptionedImage) -> Layout:
        """Returns the entry's layout. A blank template is taken as it would look with its caption on it."""
        layout = self._outlines[entry.image].layout
        if entry.boxes is not None:
            layout = replace(layout, text=len(_letters(self.caption(entry))))
        if entry.template is not None and layout.form != "panels":
            is_top_and_bottom = len(entry.boxes or ()) <= 2
            layout = replace(layout, form="character" if is_top_and_bottom else "labels")
        return layout

    def of(self, entry: CaptionedImage) -> Kin:
        """Returns the entry's relatives, and the number of its copies."""
        relatives = {}
        copies = 0
        for image, comparison in self._shared_with(entry.image):
            by_caption = self._on_image[image]
            copied = self._copied_captions(entry, image, comparison)
            copies += sum(len(by_caption[caption]) for caption in copied)
            others = (caption for caption in by_caption if caption not in copied)
            for caption in islice(others, _RELATIVES_PER_IMAGE):
                number = by_caption[caption][0]
                if caption is None and entry.template is None:
                    relatives[number] = comparison
                else:
                    # A blank's caption is not in its pixels, so the comparison could not see that the text differs.
                    novelty = Novelty(True, comparison.novelty.other_imagery, self.caption(entry))
                    relatives[number] = replace(comparison, novelty=novelty)
        return Kin(relatives, copies - 1)  # the entry itself was counted

    def copies_among(self, entry: CaptionedImage, first: int) -> dict[int, Comparison]:
        """Returns the entry's copies among the `first` entries, by their number. Of many equal ones, it lists a few."""
        copies = {}
        for image, comparison in self._shared_with(entry.image):
            for caption in self._copied_captions(entry, image, comparison):
                for number in self._on_image[image][caption][:_COPIES_PER_CAPTION]:
                    if number < first:
                        copies[number] = comparison
        return copies

    def are_matched(self, one: str, other: str) -> bool:
        """Tells whether two images share anything, whichever of them was searched for."""
        return other in dict(self._shared_with(one)) or one in dict(self._shared_with(other))

    def same_pictures(self) -> Iterator[tuple[str, str]]:
        """Yields the pairs of images that show one picture. An image with several entries is paired with itself."""
        for image, matches in self._matches.items():
            entries = sum(len(numbers) for numbers in self._on_image[image].values())
            if entries > 1:
                yield image, image
            for other, comparison in matches.comparisons.items():
                if comparison.is_same_picture or not comparison.novelty:
                    yield image, other

    def copy_links(self) -> Iterator[tuple[str, str]]:
        """Yields the pairs of images of which neither adds anything to the other."""
        for image, matches in self._matches.items():
            yield from ((image, other) for other, comparison in matches.comparisons.items() if not comparison.novelty)

    def family_links(self, borrowings: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        """Returns the pairs of images that belong to one family.

        `borrowings` pairs an image with one that it has a part of. That link counts only for an image with no family
        of its own, or a collage would merge the families of all its parts.
        """
        links = list(self.same_pictures())
        linked = {image for link in links for image in link}
        for borrower, lender in borrowings:
            if borrower not in linked:
                links.append((borrower, lender))
        return links

    def _shared_with(self, image: str) -> Iterator[tuple[str, Comparison]]:
        yield image, Comparison.with_itself(self._outlines[image].layout)
        if image in self._matches:
            yield from self._matches[image].comparisons.items()

    def _copied_captions(self, entry: CaptionedImage, image: str, comparison: Comparison) -> set[str | None]:
        """Returns the caption keys under which the entries on an image are copies of this entry."""
        copied: set[str | None] = set()
        if comparison.novelty.other_imagery:
            return copied
        by_caption = self._on_image[image]
        ours = _caption_key(entry)
        if ours is not None:
            if ours in by_caption:
                copied.add(ours)
            if None in by_caption and self._shows(image, entry.image, ours):
                copied.add(None)
            return copied
        for theirs in by_caption:
            if theirs is None:
                if not comparison.novelty.other_text:
                    copied.add(None)
            elif self._shows(entry.image, image, theirs):
                copied.add(theirs)
        return copied

    def _shows(self, image: str, template: str, caption: str) -> bool:
        """Tells whether a finished image has this caption, and little else but the template's own words."""
        finished = self._entries[self._on_image[image][None][0]]
        read = _letters(self.caption(finished))
        longest = 1.3 * len(caption) + 3  # OCR adds stray letters
        if image != template:
            longest += len(letters("".join(self._outlines[template].boxes)))
        if len(read) > longest:
            return False
        return not caption or found_in(caption, read) >= _SAME_CAPTION


def _caption_key(entry: CaptionedImage) -> str | None:
    """Returns the letters of a blank's caption. A finished image has None, as its pixels are surer than a table."""
    if entry.template is None:
        return None
    return _letters("".join(entry.boxes or ()))


def _letters(caption: str) -> str:
    """Returns a caption's letters, or all of it if it has none, as when it is emoji."""
    return letters(caption) or caption.strip()
