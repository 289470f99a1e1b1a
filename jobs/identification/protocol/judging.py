"""Runs the protocol over many entries: describe, search and compare on the workers, and then judge."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory

from ....cluster.stage import nearly_all
from ....features.descriptions.store import read_vectors
from ....results.corrections import Corrections
from ....results.judging import Judge, with_like_beginnings
from ....results.peoples_verdicts import with_peoples_verdicts
from ....results.verdicts import Entry, Judged
from ....storage.errors import InputError
from ....storage.workspace import Workspace
from ...run import ClusterLike, Run, WorkspaceLike, create_workspace
from ..settings import ProtocolSettings
from .describing import Describer
from .matching import match
from .search import LeadSearch
from .web import require_key, search_web


@contextmanager
def open_run(
    step: str, workspace: WorkspaceLike | None, settings: ProtocolSettings, cluster: ClusterLike
) -> Iterator[Run]:
    """Opens a `Run` of the protocol."""
    if settings.web:
        require_key()
    with ExitStack() as stack:
        if not settings.with_workspace:
            workspace = stack.enter_context(cache_workspace(workspace))
        yield stack.enter_context(Run(step, workspace, settings, cluster))


@contextmanager
def cache_workspace(workspace: WorkspaceLike | None) -> Iterator[Workspace]:
    """Yields the workspace, which it makes if need be. Without one, it yields a temporary one."""
    with ExitStack() as stack:
        yield create_workspace(workspace or stack.enter_context(TemporaryDirectory(prefix="memetrics-")))


def judge_entries(run: Run, settings: ProtocolSettings, entries: list[Entry], candidates: Sequence[int]) -> Judged:
    """Applies the protocol to the candidates, given by their numbers among the entries. All are references."""
    judge = Judge(candidates)
    describer = Describer(run, settings.encoder)
    describer.describe(entries, read_all=settings.needs_all_text())
    while alike := with_like_beginnings(entries, describer.outlines, describer.problems):
        describer.describe(alike, read_all=True)
    judge.add_entries(entries, describer.outlines, describer.problems)
    _require_usable(judge, len(candidates))

    search = LeadSearch(judge.pictures())
    judge.add_matches(match(run, search, judge.candidate_pictures()))
    judge.find_trends(lambda stored: read_vectors(run.workspace, [stored])[0])
    notes = judge.notes()
    retryable = 0

    if settings.web:
        lonely = judge.without_relatives()
        found = search_web(run, settings, describer, lonely)
        judge.add_entries(found.entries, describer.outlines, describer.problems)
        judge.add_matches(match(run, found.search, [lonely[image].stored for image in found.search.results]))
        notes += found.notes
        retryable = found.retryable
    return judge.conclude(described=len(describer.described), notes=notes, retryable=retryable)


def apply_corrections(run: Run, judged: Judged, given: Corrections, places: Sequence[Workspace]) -> Judged:
    """Stores the verdicts that people have `given` in each of the places, and lays all of theirs over the machine's."""
    run.take_turn("corrections")
    verdicts, notes = with_peoples_verdicts(places, judged.verdicts, given)
    return replace(judged, verdicts=verdicts, notes=[*judged.notes, *notes])


def _require_usable(judge: Judge, candidates: int) -> None:
    failed = judge.unusable_candidates()
    if nearly_all(len(failed), candidates):
        raise InputError(
            f"{len(failed):,} of {candidates:,} images are unusable, such as {failed[0]}: "
            f"{judge.problem(failed[0])}. Check that these are the right images."
        )
