"""Where look-alikes come from. A search only proposes images; what they share is always judged here."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Protocol

import numpy as np

from ....analysis.memetics.retrieval import ImageIndex, Ranking, shortlist_of
from ....analysis.memetics.thumbnails import thumbnail_vectors
from ....analysis.neighbours import Vectors, cells_of
from ....cluster.stage import in_batches
from ....cluster.worker import timed
from ....features.descriptions.store import Outline, Stored, read_signatures, read_vectors
from ....storage.workspace import Workspace, digest
from ...run import Run

_IMAGES_PER_INDEX = 5000
_INDEXES_SEARCHED = 4
_SEARCHES_PER_TASK = 5000
_PLACES_PER_FOLLOWER = 8
_MAYBE_A_COPY = 0.93

Shortlists = dict[Stored, list[Stored]]


class Search(Protocol):
    """Proposes look-alikes."""

    @property
    def name(self) -> str:
        """A name that changes when the answers might."""

    def shortlists(self, run: Run, images: Sequence[Stored], length: int) -> Shortlists:
        """Returns the other images that are most like each of these. Asked for more, it gives more if it has them."""

    def crowd(self, image: Stored, length: int) -> float:
        """Returns how many copies of the image fill its shortlist, so that a longer one is worth asking for."""


@dataclass(frozen=True)
class ListedSearch:
    """Proposes a given list for each image, such as what the web service named."""

    results: Mapping[str, list[Stored]]

    @property
    def name(self) -> str:
        return digest({image: [[each.key, each.row] for each in found] for image, found in self.results.items()})

    def shortlists(self, run: Run, images: Sequence[Stored], length: int) -> Shortlists:
        return {stored: self.results[stored.image] for stored in images}

    def crowd(self, image: Stored, length: int) -> float:
        return math.inf


@dataclass(frozen=True)
class IndexSearch:
    """Searches among described images. They are split by likeness into small indexes, of which a task holds one."""

    among: Sequence[Stored]

    @property
    def name(self) -> str:
        return digest([[stored.key, stored.row] for stored in sorted(self.among)])

    def shortlists(self, run: Run, images: Sequence[Stored], length: int) -> Shortlists:
        numbered = sorted({*self.among, *images})
        tasks = self._tasks(run.workspace, numbered, set(images)) if images else ()
        rankings = defaultdict(list)
        for ranked in run.stage("search images", partial(_rank, run.workspace, length), tasks, size=len):
            for number, ranking in ranked:
                rankings[number].append(ranking)
        return {stored: [] for stored in images} | {
            numbered[number]: [numbered[other] for other in shortlist_of(own, length) if other != number]
            for number, own in rankings.items()
        }

    def crowd(self, image: Stored, length: int) -> float:
        return length - 2

    def _tasks(self, workspace: Workspace, numbered: list[Stored], asked: set[Stored]) -> Iterator["_IndexTask"]:
        among = set(self.among)
        count = math.ceil(len(among) / _IMAGES_PER_INDEX)
        vectors = read_vectors(workspace, numbered) if count > 1 else np.empty((len(numbered), 0), "f")
        for members, visitors in cells_of(vectors, count, _INDEXES_SEARCHED):
            indexed = {number: numbered[number] for number in members.tolist() if numbered[number] in among}
            searches = [(number, numbered[number]) for number in visitors.tolist() if numbered[number] in asked]
            if indexed:
                yield from (_IndexTask(indexed, dict(some)) for some in in_batches(searches, _SEARCHES_PER_TASK))


@dataclass(frozen=True)
class _IndexTask:
    indexed: dict[int, Stored]
    asked: dict[int, Stored]

    def __len__(self) -> int:
        return len(self.asked)


@timed("searching")
def _rank(workspace: Workspace, length: int, tasks: Sequence[_IndexTask]) -> list[tuple[int, Ranking]]:
    [task] = tasks
    index = ImageIndex(list(task.indexed), read_signatures(workspace, list(task.indexed.values())))
    signatures = read_signatures(workspace, list(task.asked.values()))
    return [(number, index.rank(each, length)) for number, each in zip(task.asked, signatures, strict=True)]


class LeadSearch:
    """An `IndexSearch` that leaves out the followers: the memes that borrowed from a lead. That stands for them.

    A follower is given its lead, and whoever is given a lead is also given its likest followers.
    """

    def __init__(self, among: Mapping[str, Outline]) -> None:
        self._among = among
        self._followers: dict[str, list[Outline]] = {}
        for image in sorted(among):
            lead = self._lead_of(image)
            if lead:
                self._followers.setdefault(lead, []).append(among[image])
        self._index = IndexSearch([outline.stored for image, outline in among.items() if not self._lead_of(image)])

    @property
    def name(self) -> str:
        return IndexSearch([outline.stored for outline in self._among.values()]).name

    def shortlists(self, run: Run, images: Sequence[Stored], length: int) -> Shortlists:
        found = self._index.shortlists(run, [each for each in images if not self._lead_of(each.image)], length)
        shortlists = {}
        for stored in images:
            lead = self._lead_of(stored.image)
            others = [self._among[lead].stored] if lead else found[stored]
            followers = (self._likest_followers(each, stored, length) for each in (stored, *others))
            shortlists[stored] = [*others, *chain(*followers)]
        return shortlists

    def crowd(self, image: Stored, length: int) -> float:
        return length // _PLACES_PER_FOLLOWER if self._lead_of(image.image) else self._index.crowd(image, length)

    def _lead_of(self, image: str) -> str | None:
        lead = self._among[image].lead
        return lead if lead in self._among else None

    def _likest_followers(self, lead: Stored, asking: Stored, length: int) -> list[Stored]:
        if lead.image not in self._followers:
            return []
        [own] = thumbnail_vectors([self._among[asking.image].thumbnail])
        cosines = self._vectors[lead.image] @ own
        most = length // _PLACES_PER_FOLLOWER
        likest = np.argsort(-cosines, kind="stable")[: most + 1]
        if self._lead_of(asking.image):  # it has a relative in its lead, so only its copies are left to find
            likest = likest[cosines[likest] > _MAYBE_A_COPY]
        followers = [self._followers[lead.image][row].stored for row in likest]
        return [each for each in followers if each != asking][:most]

    @cached_property
    def _vectors(self) -> dict[str, Vectors]:
        return {lead: thumbnail_vectors(each.thumbnail for each in own) for lead, own in self._followers.items()}
