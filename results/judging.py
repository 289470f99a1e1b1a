"""Gives each candidate its verdict, from the descriptions and comparisons that have been collected so far."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..analysis.memetics.kinship import Kinship, Matches
from ..analysis.memetics.layout import Form, usual_form
from ..analysis.memetics.protocol import TREND_IMAGES, Evidence, apply_protocol
from ..analysis.memetics.text import letters
from ..analysis.memetics.trends import same_texts, unlike
from ..corpus.template_links import first_of_linked
from ..features.descriptions.store import Outline, Stored
from .verdicts import Entry, Judged, Verdict

_TREND_RELATIVES = 5
_ALIKE_COSINE = 0.9


class Judge:
    """Holds what is known of the entries, to which each search adds. Candidates are numbers among the entries."""

    def __init__(self, candidates: Sequence[int]) -> None:
        self._candidates = candidates
        self.entries: list[Entry] = []
        self.outlines: dict[str, Outline] = {}
        self._problems: dict[str, str] = {}
        self._matches: dict[str, Matches] = {}
        self._trends: dict[int, list[int]] = {}
        self._kinship = Kinship(self.entries, self.outlines, self._matches)

    def add_entries(
        self, entries: Sequence[Entry], outlines: Mapping[str, Outline], problems: Mapping[str, str]
    ) -> None:
        """Adds references. Each needs an outline of its image, or else a problem that says why it has none."""
        self.entries += entries
        self._problems |= problems
        for entry in entries:
            if entry.image in outlines:
                self.outlines[entry.image] = outlines[entry.image]
        self._kinship = Kinship(self.entries, self.outlines, self._matches)

    def add_matches(self, matches: Mapping[str, Matches]) -> None:
        for image, new in matches.items():
            self._matches[image] = self._matches.get(image, new) | new
        self._kinship = Kinship(self.entries, self.outlines, self._matches)

    def pictures(self) -> dict[str, Outline]:
        """Returns the outline of each image that is more than text."""
        return {image: outline for image, outline in self.outlines.items() if outline.layout.is_pictorial}

    def candidate_pictures(self) -> list[Stored]:
        pictures = self.pictures()
        images = {self.entries[number].image for number in self._candidates}
        return [pictures[image].stored for image in images if image in pictures]

    def unusable_candidates(self) -> list[Entry]:
        return self._unusable(self.entries[number] for number in self._candidates)

    def problem(self, entry: Entry) -> str:
        """Returns why an unusable entry is so."""
        return entry.problem or self._problems[entry.image]

    def find_trends(self, read_vector: Callable[[Stored], NDArray[np.float32]]) -> None:
        """Finds, for each candidate, the unlike images that carry its text. `read_vector` gives a unit vector."""
        pictures = self.pictures()

        @cache
        def vector(image: str) -> NDArray[np.float32]:
            return read_vector(pictures[image].stored)

        def are_alike(first: int, second: int) -> bool:
            one = self.entries[first].image
            other = self.entries[second].image
            return self._kinship.are_matched(one, other) or bool(vector(one) @ vector(other) > _ALIKE_COSINE)

        texts = [letters(self._kinship.caption(entry)) if entry.image in pictures else "" for entry in self.entries]
        for number, others in same_texts(texts, self._candidates).items():
            self._trends[number] = unlike(number, others, are_alike, _TREND_RELATIVES)

    def verdicts(self) -> list[Verdict]:
        forms = self._usual_forms()
        return [self._verdict(number, forms) for number in self._candidates]

    def without_relatives(self) -> dict[str, Outline]:
        """Returns the candidates' images that have both picture and text, but no relative so far."""
        images = [each.entry.image for each in self.verdicts() if each.verdict == "nMIT"]
        return {image: self.outlines[image] for image in images}

    def notes(self) -> list[str]:
        unusable = self._unusable(self.entries)
        if not unusable:
            return []
        return [f"{len(unusable):,} images are unusable, such as {unusable[0]}: {self.problem(unusable[0])}."]

    def conclude(self, *, described: int, notes: list[str], retryable: int) -> Judged:
        """Returns the verdicts with the families that follow from them."""
        verdicts = self.verdicts()
        borrowings = [(each.entry.image, each.relative.image) for each in verdicts if each.relative and each.comparison]
        return Judged(
            verdicts=verdicts,
            entries=self.entries,
            outlines=self.outlines,
            families=first_of_linked(self._kinship.family_links(borrowings)),
            same_pictures=list(self._kinship.same_pictures()),
            copies=first_of_linked(self._kinship.copy_links()),
            references=sum(entry.image in self.outlines for entry in self.entries),
            described=described,
            notes=notes,
            retryable=retryable,
        )

    def _usual_forms(self) -> dict[str, Form]:
        """Returns, for each image that shares its picture, how the memes on that picture are mostly captioned.

        A template is of one type. One meme's layout is easily misjudged, and most of a family's seldom are.
        """
        families = first_of_linked(self._kinship.same_pictures())
        forms: dict[str, list[Form]] = {family: [] for family in families.values()}
        for entry in self.entries:
            if entry.image in families:
                layout = self._kinship.layout(entry)
                if layout.text >= 1:
                    forms[families[entry.image]].append(layout.form)
        usual = {family: usual_form(own) for family, own in forms.items() if own}
        return {image: usual[family] for image, family in families.items() if family in usual}

    def _verdict(self, number: int, forms: Mapping[str, Form]) -> Verdict:
        entry = self.entries[number]
        if entry.image not in self.outlines:
            return Verdict(entry, problem=self.problem(entry))
        kin = self._kinship.of(entry)
        matches = self._matches.get(entry.image)
        layout = self._kinship.layout(entry)
        evidence = Evidence(
            layout=replace(layout, form=forms.get(entry.image, layout.form)),
            relatives=kin.relatives,
            same_text=self._trends.get(number, []),
            nearest=matches.nearest if matches else 0,
        )
        return Verdict.of(entry, apply_protocol(evidence), self.entries, kin.copies, self._kinship.caption(entry))

    def _unusable(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry.image not in self.outlines]


def with_like_beginnings(
    entries: Sequence[Entry], outlines: Mapping[str, Outline], problems: Container[str]
) -> list[Entry]:
    """Returns the partly read pictures whose text might be a trend. Only all of it can tell."""
    by_image = {entry.image: entry for entry in entries if entry.image in outlines and entry.image not in problems}
    pictures = [image for image in by_image if outlines[image].layout.is_pictorial]
    texts = [letters("".join(outlines[image].boxes)) for image in pictures]
    partly_read = {number for number, image in enumerate(pictures) if not outlines[image].is_read}
    suspects = set()
    for number, others in same_texts(texts, sorted(partly_read)).items():
        if len(others) + 1 >= TREND_IMAGES:
            suspects |= {number, *others}
    return [by_image[pictures[number]] for number in sorted(suspects & partly_read)]
