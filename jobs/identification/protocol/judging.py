"""The protocol over many entries: describe, search, compare, and give each candidate its verdict."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from ....analysis.memetics.protocol import Evidence, apply_protocol
from ....analysis.memetics.text import letters
from ....analysis.memetics.trends import same_texts, unlike
from ....cluster.stage import nearly_all
from ....features.descriptions.store import Outline, Stored, read_description
from ....results.verdicts import Entry, Judged, Verdict
from ....storage.errors import InputError
from ...run import ClusterLike, Run, WorkspaceLike, as_workspace
from ..settings import ProtocolSettings
from .describing import Describer
from .kinship import Kinship
from .matching import Matches, match
from .search import LocalSearch
from .web import require_key, search_web

_TREND_RELATIVES = 5
_ALIKE_COSINE = 0.9


@contextmanager
def open_run(
    step: str, workspace: WorkspaceLike | None, settings: ProtocolSettings, cluster: ClusterLike
) -> Iterator[Run]:
    """Opens a `Run`. Without a workspace it has a temporary one, so its cache lasts only as long as it does."""
    if settings.web:
        require_key()
    with ExitStack() as stack:
        if not settings.with_workspace:
            workspace = as_workspace(workspace or stack.enter_context(TemporaryDirectory(prefix="memetrics-")))
            workspace.initialize()
        yield stack.enter_context(Run(step, workspace, settings, cluster))


def judge(run: Run, settings: ProtocolSettings, entries: list[Entry], candidates: Sequence[int]) -> Judged:
    """Applies the protocol to the candidates, given by their numbers among the entries. All are references."""
    inquiry = _Inquiry(run, Describer(run, settings.encoder), entries, candidates)
    inquiry.search_locally()
    verdicts, notes, retryable = inquiry.verdicts(), inquiry.notes(), 0
    if settings.web:
        lonely = {each.entry.image: inquiry.outlines[each.entry.image] for each in verdicts if each.verdict == "nMIT"}
        found = search_web(run, settings, inquiry.describer, lonely)
        inquiry.add(found.entries, match(run, found.search, [lonely[image].stored for image in found.search.results]))
        verdicts, notes, retryable = inquiry.verdicts(), notes + found.notes, found.retryable
    borrowings = [(each.entry.image, each.relative.image) for each in verdicts if each.relative and each.comparison]
    return Judged(
        verdicts=verdicts,
        entries=inquiry.entries,
        outlines=inquiry.outlines,
        families=inquiry.kinship.families(borrowings),
        same_pictures=list(inquiry.kinship.same_pictures()),
        references=sum(entry.image in inquiry.outlines for entry in inquiry.entries),
        described=inquiry.describer.described,
        notes=notes,
        retryable=retryable,
    )


class _Inquiry:
    """Holds what is known of the entries, to which each search adds."""

    def __init__(self, run: Run, describer: Describer, entries: list[Entry], candidates: Sequence[int]) -> None:
        self._run, self.describer, self._candidates = run, describer, candidates
        self.entries: list[Entry] = []
        self.outlines: dict[str, Outline] = {}
        self._matches: dict[str, Matches] = {}
        self._trends: dict[int, list[int]] = {}
        describer.describe(entries)
        self.add(entries, {})
        failed = [entries[number] for number in candidates if entries[number].image not in self.outlines]
        if nearly_all(len(failed), len(candidates)):
            raise InputError(
                f"{len(failed):,} of {len(candidates):,} images are unusable, such as {failed[0]}: "
                f"{self._problem(failed[0])}. Check that these are the right images."
            )

    def add(self, entries: Sequence[Entry], matches: dict[str, Matches]) -> None:
        described = self.describer.outlines
        self.entries += entries
        self.outlines |= {entry.image: described[entry.image] for entry in entries if entry.image in described}
        for image, new in matches.items():
            self._matches[image] = self._matches.get(image, new) | new
        self.kinship = Kinship(self.entries, self.outlines, self._matches)

    def search_locally(self) -> None:
        """Compares each candidate with its look-alikes. The look of an image that is only text says nothing."""
        pictorial = {image: each.stored for image, each in self.outlines.items() if each.layout.imagery >= 1}
        asked = {self.entries[number].image for number in self._candidates}.intersection(pictorial)
        search = LocalSearch.among(self._run.workspace, pictorial.values())
        self.add([], match(self._run, search, [pictorial[image] for image in asked]))
        self._find_trends(pictorial)

    def _find_trends(self, pictorial: dict[str, Stored]) -> None:
        @cache
        def vector(image: str) -> NDArray[np.float32]:
            return np.asarray(read_description(self._run.workspace, pictorial[image]).crops[0])

        def are_alike(*numbers: int) -> bool:
            one, other = (self.entries[number].image for number in numbers)
            return self.kinship.are_matched(one, other) or bool(vector(one) @ vector(other) > _ALIKE_COSINE)

        texts = [letters(self.kinship.caption(each)) if each.image in pictorial else "" for each in self.entries]
        for number, others in same_texts(texts, self._candidates).items():
            self._trends[number] = unlike(number, others, are_alike, _TREND_RELATIVES)

    def verdicts(self) -> list[Verdict]:
        return [self._verdict(number) for number in self._candidates]

    def notes(self) -> list[str]:
        unusable = [entry for entry in self.entries if entry.image not in self.outlines]
        if not unusable:
            return []
        return [f"{len(unusable):,} images are unusable, such as {unusable[0]}: {self._problem(unusable[0])}."]

    def _verdict(self, number: int) -> Verdict:
        entry = self.entries[number]
        if entry.image not in self.outlines:
            return Verdict(entry, problem=self._problem(entry))
        kin, matches = self.kinship.of(entry), self._matches.get(entry.image)
        nearest = matches.nearest if matches else 0
        findings = apply_protocol(
            Evidence(self.kinship.layout(entry), kin.relatives, self._trends.get(number, []), nearest)
        )
        return Verdict.of(entry, findings, self.entries, kin.copies, self.kinship.caption(entry))

    def _problem(self, entry: Entry) -> str:
        return entry.problem or self.describer.problems[entry.image]
