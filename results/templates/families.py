"""Sorts judged memes into the families that have a template, and names those."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ...analysis.templates.names import Names, common_name, folder_of
from ...corpus.template_links import first_of_linked
from ...features.descriptions.store import Stored
from ..verdicts import Entry, Judged

_MOST_SAMPLES = 24
_ON_A_TEMPLATE = ("CM", "FM", "MI")


@dataclass(frozen=True)
class Family:
    """The memes on one picture."""

    members: list[Stored]
    samples: list[Stored]
    """A few of them, no two of which are copies. The blank and the positions are learnt from these."""
    reference: Entry | None = None
    """A known blank of that picture."""
    reference_stored: Stored | None = None

    @property
    def has_template(self) -> bool:
        return len(self.samples) > 1 or bool(self.reference and self.members)

    @classmethod
    def of(cls, images: Iterable[str], judged: Judged, reference: Entry | None = None) -> "Family":
        members = [judged.outlines[image].stored for image in sorted(images)]
        originals = {judged.copies.get(stored.image, stored.image): stored for stored in members}
        stored = judged.outlines[reference.image].stored if reference else None
        return cls(sorted(members), list(originals.values())[:_MOST_SAMPLES], reference, stored)


def template_families(judged: Judged, memes: Collection[str]) -> list[Family]:
    """Returns the families among some images that have a known blank or more than one caption."""
    blanks = [entry for entry in judged.entries if entry.template]
    usable = {*memes, *(blank.image for blank in blanks)}
    first_of = first_of_linked(link for link in _links(judged) if usable.issuperset(link))
    images = defaultdict(set)
    for image in first_of.keys() & memes:
        images[first_of[image]].add(image)

    # Of several blanks that are nearly alike, the one that most memes matched comes last, and wins.
    matched = Counter(other for _, other in judged.same_pictures)
    blanks.sort(key=lambda blank: matched[blank.image])
    references = {first_of[blank.image]: blank for blank in blanks if blank.image in first_of}

    families = [Family.of(images[first], judged, references.get(first)) for first in sorted(images)]
    return [family for family in families if family.has_template]


def _links(judged: Judged) -> list[tuple[str, str]]:
    """Returns the pairs that show one picture. A meme without any joins a relative that has most of its picture."""
    linked = {image for pair in judged.same_pictures for image in pair if pair[0] != pair[1]}
    parts = [
        (each.entry.image, each.relative.image)
        for each in judged.verdicts
        if each.verdict in _ON_A_TEMPLATE and each.relative and each.entry.image not in linked
    ]
    return [*judged.same_pictures, *parts]


def name_families(
    families: Sequence[Family], judged: Judged, paths: Mapping[str, str], taken: Collection[str]
) -> list[str]:
    """Returns each family's name. `paths` gives each image's file, and no new name is among the `taken`."""
    folders = Counter(map(folder_of, paths.values()))
    free = Names(taken)
    names = []
    for family in families:
        if family.reference and family.reference.template:
            name = family.reference.template
        else:
            own_paths = [paths[stored.image] for stored in family.members]
            captions = [" ".join(judged.outlines[stored.image].boxes) for stored in family.samples]
            name = free.take(common_name(own_paths, captions, folders))
        names.append(name)
    return names
