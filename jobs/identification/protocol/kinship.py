"""From what images share to what entries are to each other: copies, relatives and families."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from ....analysis.memetics.comparison import Comparison
from ....analysis.memetics.layout import Layout
from ....analysis.memetics.novelty import Novelty
from ....analysis.memetics.text import found_in, letters
from ....corpus.template_links import first_of_linked
from ....features.descriptions.store import Outline
from ....results.verdicts import Entry
from .matching import Matches

_RELATIVES_PER_IMAGE = 3
_COPIES_PER_CAPTION = 5
_SAME_CAPTION = 0.9


@dataclass(frozen=True)
class Kin:
    relatives: dict[int, Comparison]
    """By their number among the entries. Of a template's many memes, a few."""
    copies: int


class Kinship:
    def __init__(
        self, entries: Sequence[Entry], outlines: Mapping[str, Outline], matches: Mapping[str, Matches]
    ) -> None:
        self._entries, self._outlines, self._matches = entries, outlines, matches
        # The entries on each image, by the letters of the captions on a blank. A finished image's are under None.
        self._on_image: dict[str, dict[str | None, list[int]]] = {}
        for number, entry in enumerate(entries):
            if entry.image in outlines:
                self._on_image.setdefault(entry.image, {}).setdefault(_on_blank(entry), []).append(number)

    def caption(self, entry: Entry) -> str:
        return " ".join(self._outlines[entry.image].boxes if entry.boxes is None else entry.boxes).strip()

    def layout(self, entry: Entry) -> Layout:
        """Returns the entry's layout. A blank template is taken as it would look with its captions on it."""
        layout = self._outlines[entry.image].layout
        if entry.boxes is not None:
            layout = replace(layout, text=len(_letters(self.caption(entry))))
        if entry.template is not None and layout.form != "panels":
            layout = replace(layout, form="character" if len(entry.boxes or ()) <= 2 else "labels")
        return layout

    def of(self, entry: Entry) -> Kin:
        relatives, copies = {}, -1  # it is no copy of itself
        for image, comparison in self._shared_with(entry.image):
            by_caption = self._on_image[image]
            same = self._copied_captions(entry, image, comparison)
            copies += sum(len(by_caption[caption]) for caption in same)
            for caption in islice((each for each in by_caption if each not in same), _RELATIVES_PER_IMAGE):
                relatives[by_caption[caption][0]] = comparison
                if caption is not None or entry.template is not None:
                    novelty = Novelty(True, comparison.novelty.other_imagery, self.caption(entry))
                    relatives[by_caption[caption][0]] = replace(comparison, novelty=novelty)
        return Kin(relatives, copies)

    def copies_among(self, entry: Entry, first: int) -> dict[int, Comparison]:
        """Returns the entry's copies among the `first` entries, by their number. Of many alike, a few."""
        return {
            number: comparison
            for image, comparison in self._shared_with(entry.image)
            for caption in self._copied_captions(entry, image, comparison)
            for number in self._on_image[image][caption][:_COPIES_PER_CAPTION]
            if number < first
        }

    def _shared_with(self, image: str) -> Iterator[tuple[str, Comparison]]:
        yield image, Comparison.with_itself(self._outlines[image].layout)
        if image in self._matches:
            yield from self._matches[image].comparisons.items()

    def _copied_captions(self, entry: Entry, image: str, comparison: Comparison) -> set[str | None]:
        """Returns those captions with which the image is a copy of the entry."""
        if comparison.novelty.other_imagery:
            return set()
        by_caption, ours = self._on_image[image], _on_blank(entry)
        if ours is not None:
            same: set[str | None] = {ours} if ours in by_caption else set()
            return same | ({None} if None in by_caption and self._shows(image, entry.image, ours) else set())
        return {
            theirs
            for theirs in by_caption
            if (not comparison.novelty.other_text if theirs is None else self._shows(entry.image, image, theirs))
        }

    def _shows(self, image: str, template: str, caption: str) -> bool:
        """Tells whether a finished image has this caption, and little else but the template's own words."""
        read = _letters(self.caption(self._entries[self._on_image[image][None][0]]))
        own = letters("".join(self._outlines[template].boxes))
        is_all = len(read) <= 1.3 * len(caption) + 3 + (len(own) if image != template else 0)
        return is_all and (not caption or found_in(caption, read) >= _SAME_CAPTION)

    def are_matched(self, one: str, other: str) -> bool:
        return other in dict(self._shared_with(one)) or one in dict(self._shared_with(other))

    def same_pictures(self) -> Iterator[tuple[str, str]]:
        for image, matches in self._matches.items():
            if sum(map(len, self._on_image[image].values())) > 1:
                yield image, image
            for other, comparison in matches.comparisons.items():
                if comparison.is_same_picture or not comparison.novelty:
                    yield image, other

    def families(self, borrowings: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Returns each linked image's family. An image that only borrows from others joins one, and merges none."""
        links = list(self.same_pictures())
        linked = {image for link in links for image in link}
        return first_of_linked([*links, *(link for link in borrowings if link[0] not in linked)])


def _on_blank(entry: Entry) -> str | None:
    """Returns the letters of a blank's captions, or None for a finished image, whose pixels are surer than a table."""
    return None if entry.template is None else _letters("".join(entry.boxes or ()))


def _letters(caption: str) -> str:
    """Returns a caption's letters, or all of it if it has none, as when it is emoji."""
    return letters(caption) or caption.strip()
