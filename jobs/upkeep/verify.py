"""verify: workers read back what is stored. Repair withdraws what a rerun can make again."""

from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow.compute as pc

from ...corpus import memes, template_links
from ...corpus.changes import give_up_files
from ...corpus.images import image_key
from ...corpus.memes import Corpus
from ...corpus.sets import SET_MAKERS, names_in, set_key
from ...features.store.layout import read_embeddings
from ...results.losses import has_lost_memes, memes_in_use
from ...results.models import MODELS, expected_files
from ...results.runs import read_record, run_ids, step_of
from ...results.studies.terms import terms_key
from ...results.summary import Summary
from ...storage.errors import DamagedError
from ...storage.log import Log
from ...storage.parquet import read_note
from ...storage.workspace import MARKER, Workspace, upgrade_format
from ..corpus.marks import forget_marks
from ..run import ClusterLike, Run, WorkspaceLike, as_workspace
from .cache_checks import verify_embedding
from .checks import NOTHING, Check, Examiner, Problem, dispensable
from .settings import VerifySettings

_RESTORE = "restore it from a backup, or else run memetrics verify --accept-loss"
_REMAKE_SET = "run the filter, set, labels, suggest or identify command that made it"
_DISPENSABLE = {
    "sets": _REMAKE_SET,
    "filters": "run memetrics filter again",
    "leakage": "run memetrics leakage again",
    **dict.fromkeys(["descriptions", "comparisons", "searches"], "run memetrics identify again"),
    "fits": "run memetrics cv again",
    "drafts": "run memetrics suggest again",
    "predictions": "run memetrics predict again",
    "rejected": NOTHING,
    "hub": "run the command that stopped again",
    "staging": "run the command that stopped again",
}
_PRECIOUS = {
    "labels": "run the labels or bws analyze command that made it",
    "identifications": "run memetrics remove --set with its name, and memetrics identify again",
    "corrections": "restore it from a backup, or else delete it and give --corrections again",
    "positions": "delete it, and run memetrics positions again",
}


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
    workspace, settings = as_workspace(workspace), settings or VerifySettings()
    repairs = settings.repair or settings.accept_loss
    if (problems := _verify_marker(workspace, repairs=repairs)) and not repairs:
        return VerifySummary(False, 1, problems)
    with Run("verify", workspace, settings, cluster) as run:
        examine = Examiner(run, repairs=repairs)
        problems += examine(_table_checks(workspace), "verify tables")
        problems += _verify_logs(examine, accepts_loss=settings.accept_loss)
        problems += (own := _verify_corpus(examine, accepts_loss=settings.accept_loss))
        if has_corpus := all(each.repaired or each.repairable for each in own):
            problems += examine(_image_checks(workspace), "verify images")
        for embedding in read_embeddings(workspace).values():
            problems += verify_embedding(examine, embedding, has_corpus=has_corpus)
        return run.finish(VerifySummary(all(problem.repaired for problem in problems), examine.checked, problems))


def _verify_marker(workspace: Workspace, *, repairs: bool) -> list[Problem]:
    with suppress(DamagedError):
        workspace.check()
        return []
    fault = "damaged" if workspace.exists(MARKER) else "missing"
    if repairs:
        upgrade_format(workspace)
    return [Problem(MARKER, fault, NOTHING, True, repairs)]


def _table_checks(workspace: Workspace) -> list[Check]:
    """Returns a check for each table that is there, and for each that another one implies."""
    checks = [check for folder, remedy in _DISPENSABLE.items() for check in dispensable(workspace, folder, remedy)]
    checks += [Check(key, remedy) for folder, remedy in _PRECIOUS.items() for key in workspace.keys(folder)]
    sets, made = set(names_in(workspace, "sets")), {name for each in SET_MAKERS for name in names_in(workspace, each)}
    checks += [Check(set_key(name), _REMAKE_SET) for name in sorted(made - sets)]
    for name in sorted(sets - made):
        with suppress(DamagedError):
            if not read_note(workspace, set_key(name)):  # which only set and suggest write
                remedy = f"run the labels, filter or identify command that made it, or memetrics remove --set {name}"
                checks.append(Check(f"{_maker_of(workspace, name)}/{name}.parquet", remedy))
    for name in workspace.folders(MODELS):
        remedy = f"run memetrics train again, or memetrics remove --model {name}"
        checks += [Check(key, remedy) for key in expected_files(workspace, name)]
    pairs = {"experiments": ("", "predictions", "cv"), "studies": ("/analysis", "scores", "bws analyze")}
    for parent, (inner, table, command) in pairs.items():
        for folder in filter(workspace.keys, (f"{parent}/{name}{inner}" for name in workspace.folders(parent))):
            remedy = f"run memetrics {command} again"
            checks += [Check(f"{folder}/{name}", remedy) for name in ("result.json", f"{table}.parquet")]
    served = filter(workspace.exists, map(terms_key, workspace.folders("studies")))
    return checks + [
        Check(key, "delete it, and run memetrics bws serve with --database and its options") for key in served
    ]


def _maker_of(workspace: Workspace, name: str) -> str:
    """Returns the folder in which a set's lost table would have been, going by the last run that had its name."""
    folders = {"labels": "labels", "filter": "filters", "identify": "identifications"}
    for run in reversed(run_ids(workspace)):
        record = read_record(workspace, run) if step_of(run) in folders else None
        if record and record.state == "done" and record.settings.get("name") == name:
            return folders[record.step]
    return "labels"


def _verify_logs(examine: Examiner, *, accepts_loss: bool) -> list[Problem]:
    workspace, problems = examine.run.workspace, []
    folders = [f"studies/{name}/{part}" for name in workspace.folders("studies") for part in ("rounds", "answers")]
    for folder in [template_links.FOLDER, *folders]:
        log = Log(workspace, folder)
        checks = [*dispensable(workspace, log.manifest.folder, NOTHING), *(Check(key, _RESTORE) for key in log.files)]
        found = examine(checks, f"verify {folder}")
        if accepts_loss and (lost := [each.key for each in found if not each.repairable]):
            log.drop(lost)
            found = _accepted(found, "import or collect what it held again")
        problems += found
    return problems


def _verify_corpus(examine: Examiner, *, accepts_loss: bool) -> list[Problem]:
    corpus = Corpus(workspace := examine.run.workspace)
    checks = [*dispensable(workspace, corpus.manifest.folder, NOTHING), *(Check(key, _RESTORE) for key in corpus.stamp)]
    found = examine(checks, "verify memes")
    corpus.manifest.refresh()  # another job may have replaced a file since
    found = [each for each in found if each.repairable or each.key in corpus.stamp]
    lost = [each.key for each in found if not each.repairable]
    if not lost and has_lost_memes(corpus):
        found.append(Problem(f"{memes.FOLDER}/", "missing memes that sets or vectors have", _RESTORE, repairable=False))
    if accepts_loss and not all(each.repairable for each in found):
        forget_marks(workspace)
        give_up_files(workspace, lost, memes_in_use(workspace)["meme_id"])
        return _accepted(found, "run your imports and scrapes again, and then any corrections and removals")
    return found


def _accepted(problems: list[Problem], remedy: str) -> list[Problem]:
    return [each if each.repaired else replace(each, remedy=remedy, repaired=True) for each in problems]


def _image_checks(workspace: Workspace) -> list[Check]:
    corpus, ids = Corpus(workspace), set()
    for batch in corpus.batches():
        for column in corpus.read_batch(batch, ["template_id", "rendered_id"]).columns[1:]:
            ids.update(pc.unique(column).drop_null().to_pylist())
    remedy = "import its source with --again, or run memetrics fetch --again with a new --crawl name"
    return [Check(image_key(image_id), remedy, image_id) for image_id in sorted(ids)]
