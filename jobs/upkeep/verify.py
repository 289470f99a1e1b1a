"""verify: workers read back what is stored. Repair withdraws what a rerun can make again."""

from contextlib import suppress
from dataclasses import dataclass, replace

from ...corpus.changes import give_up_files
from ...corpus.memes import MEMES, Corpus
from ...corpus.stored_images import IMAGES
from ...features.store.layout import read_embeddings
from ...results.implied_tables import checks_of_implied_tables
from ...results.import_marks import IMPORT_MARKS
from ...results.kinds import KINDS
from ...results.losses import has_lost_memes, memes_in_use
from ...results.summary import Summary
from ...storage.checks import NOTHING, RESTORE, Check
from ...storage.errors import DamagedError
from ...storage.log import Log
from ...storage.migration import restore_marker
from ...storage.workspace import MARKER, Workspace
from ..run import ClusterLike, Run, WorkspaceLike, as_workspace
from .cache_checks import verify_embedding
from .examiner import Examiner, Problem
from .settings import VerifySettings


@dataclass(frozen=True)
class VerifySummary(Summary):
    ok: bool
    """Whether the workspace is sound now, so after any repair."""
    checked: int
    problems: list[Problem]

    @property
    def complete(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        verdict = f"found {len(self.problems):,} with a fault" if self.problems else "all are sound"
        return "\n".join([f"Checked {self.checked:,} objects: {verdict}.", *map(str, self.problems[:20])])


def verify(
    workspace: WorkspaceLike, settings: VerifySettings | None = None, cluster: ClusterLike = None
) -> VerifySummary:
    """Checks that every table, image and shard is there, and against its checksum. Only a repair needs write access.

    >>> verify("my-memes", cluster=cluster).problems
    []
    """
    workspace = as_workspace(workspace)
    settings = settings or VerifySettings()
    repairs = settings.repair or settings.accept_loss
    problems = _verify_marker(workspace, repairs=repairs)
    if problems and not repairs:
        return VerifySummary(False, 1, problems)
    with Run("verify", workspace, settings, cluster, only_reads=not repairs) as run:
        workspace = run.workspace
        examine = Examiner(run, repairs=repairs)
        # Whether the images can be checked depends on what is found among the memes.
        checks = [check for kind in KINDS if kind not in (MEMES, IMAGES) for check in kind.checks(workspace)]
        problems += examine([*checks, *checks_of_implied_tables(workspace)], "verify tables")
        for kind in KINDS:
            for log in kind.logs(workspace):
                problems += _verify_log(examine, log, accepts_loss=settings.accept_loss)
        of_corpus = _verify_corpus(examine, accepts_loss=settings.accept_loss)
        problems += of_corpus
        has_corpus = all(each.repaired or each.repairable for each in of_corpus)
        if has_corpus:
            problems += examine(IMAGES.checks(workspace), "verify images")
        for embedding in read_embeddings(workspace).values():
            problems += verify_embedding(examine, embedding, has_corpus=has_corpus)
        return run.finish(VerifySummary(all(problem.repaired for problem in problems), examine.checked, problems))


def _verify_marker(workspace: Workspace, *, repairs: bool) -> list[Problem]:
    with suppress(DamagedError):
        workspace.check()
        return []
    fault = "damaged" if workspace.exists(MARKER) else "missing"
    if repairs:
        restore_marker(workspace)
    return [Problem(MARKER, fault, NOTHING, True, repairs)]


def _verify_log(examine: Examiner, log: Log, *, accepts_loss: bool) -> list[Problem]:
    checks = [*log.manifest.checks(), *(Check(key, RESTORE) for key in log.files)]
    found = examine(checks, f"verify {log.folder}")
    lost = [each.key for each in found if not each.repairable]
    if accepts_loss and lost:
        log.drop(lost)
        return _accepted(found, "import or collect what it held again")
    return found


def _verify_corpus(examine: Examiner, *, accepts_loss: bool) -> list[Problem]:
    workspace = examine.run.workspace
    found = examine(MEMES.checks(workspace), "verify memes")
    corpus = Corpus(workspace)  # another job may have replaced a file since
    found = [each for each in found if each.repairable or each.key in corpus.stamp]
    lost = [each.key for each in found if not each.repairable]
    if not lost and has_lost_memes(corpus):
        found.append(Problem("memes/", "missing memes that sets or labels have", RESTORE, repairable=False))
    if accepts_loss and not all(each.repairable for each in found):
        IMPORT_MARKS.delete(workspace)
        give_up_files(workspace, lost, memes_in_use(workspace)["meme_id"])
        return _accepted(found, "run your imports and scrapes again, and then any corrections and removals")
    return found


def _accepted(problems: list[Problem], remedy: str) -> list[Problem]:
    return [each if each.repaired else replace(each, remedy=remedy, repaired=True) for each in problems]
