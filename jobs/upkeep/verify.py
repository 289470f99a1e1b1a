"""verify: workers read back what is stored. Repair withdraws what a rerun can make again."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow.compute as pc

from ...corpus import template_links
from ...corpus.images import image_key
from ...corpus.memes import Corpus
from ...corpus.sets import names_in, read_set
from ...features.store.layout import ROOT, Embedding, read_embeddings
from ...features.store.ledger import Ledger
from ...features.store.publish import is_published, publish
from ...results.models import MODELS, weights_name
from ...results.studies.store import study_names
from ...results.summary import Summary
from ...storage.errors import DamagedError
from ...storage.lease import lease
from ...storage.parquet import gap_in_log, read_parquet
from ...storage.workspace import Workspace
from ..run import ClusterLike, Run, WorkspaceLike
from .settings import VerifySettings

_OBJECTS_PER_TASK = 50
_RESTORE = "restore it from a backup"
_TABLES = {
    "sets": "run the filter, set, labels or identify command that made it",
    "labels": "run the labels or bws analyze command that made it",
    "filters": "run memetrics filter again",
    "identifications": "delete it, and run memetrics identify again with any --corrections",
    "leakage": "run memetrics leakage again",
    "descriptions": "run memetrics identify again",
    "comparisons": "run memetrics identify again",
    "fits": "run memetrics cv again",
    "predictions": "run memetrics predict again",
    "experiments": "run memetrics cv again",
}
_DERIVED = ("sets", "filters", "leakage", "descriptions", "comparisons", "fits", "predictions")


@dataclass(frozen=True)
class _Check:
    key: str
    remedy: str
    sha256: str | None = None
    """If there is none, the object is Parquet or JSON and must parse."""
    withdraw: tuple[str, ...] = ()
    """What repair deletes, in this order."""


@dataclass(frozen=True)
class Problem:
    key: str
    fault: str
    remedy: str
    repairable: bool
    repaired: bool = False

    def __str__(self) -> str:
        first = "run memetrics verify --repair, then " if self.repairable and not self.repaired else ""
        return f"{self.key} is {self.fault}{' (repaired)' * self.repaired}. Next: {first}{self.remedy}."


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
    """Checks every table, image and shard against its checksum.

    >>> verify("my-memes", cluster=cluster).problems
    []
    """
    settings = settings or VerifySettings()
    with Run("verify", workspace, settings, cluster) as run:
        checked: list[str] = []

        def examine(checks: Sequence[_Check], label: str) -> list[Problem]:
            checked.extend(check.key for check in checks)
            return _examine(run, checks, label, repair=settings.repair)

        problems = examine(_table_checks(run.workspace), "verify tables")
        if not any(problem.key.startswith("memes/") for problem in problems):
            problems += examine(_image_checks(run.workspace), "verify images")
        if not problems:
            problems += _lost_memes(run.workspace)
        for embedding in read_embeddings(run.workspace).values():
            problems += _verify_embedding(run.workspace, embedding, examine, repair=settings.repair)
        return run.finish(VerifySummary(all(problem.repaired for problem in problems), len(checked), problems))


def _table_checks(workspace: Workspace) -> list[_Check]:
    others = [
        _Check(key, remedy, withdraw=(key,) if folder in _DERIVED else ())
        for folder, remedy in _TABLES.items()
        for key in workspace.keys(folder)
    ]
    others += [_Check(key, "run memetrics train again") for key in workspace.keys(MODELS)]
    logs = ["memes", template_links.FOLDER]
    for name in study_names(workspace):
        logs += [f"studies/{name}/rounds", f"studies/{name}/answers"]
        others += [_Check(key, "run memetrics bws analyze again") for key in workspace.keys(f"studies/{name}/analysis")]
    return [check for folder in logs for check in _log_checks(workspace, folder)] + others


def _log_checks(workspace: Workspace, folder: str) -> list[_Check]:
    keys = workspace.keys(folder)
    return [_Check(key, _RESTORE) for key in filter(None, [*keys, gap_in_log(folder, keys)])]


def _lost_memes(workspace: Workspace) -> list[Problem]:
    """Finds memes that a set has and the corpus lacks, since the loss of its newest file leaves no gap to notice."""
    known = Corpus(workspace).read([])["meme_id"].combine_chunks()
    return [
        Problem("memes/", f"missing memes of the set {name!r}", _RESTORE, repairable=False)
        for name in names_in(workspace, "sets")
        if not pc.all(pc.is_in(read_set(workspace, name), known), min_count=0).as_py()
    ]


def _image_checks(workspace: Workspace) -> list[_Check]:
    memes = Corpus(workspace).read(["template_id", "rendered_id"])
    ids = {each for name in ("template_id", "rendered_id") for each in pc.unique(memes[name]).drop_null().to_pylist()}
    remedy = "import its source with --again, or run memetrics fetch --again with a new --crawl name"
    return [_Check(image_key(image_id), remedy, image_id) for image_id in sorted(ids)]


def _verify_embedding(
    workspace: Workspace,
    embedding: Embedding,
    examine: Callable[[Sequence[_Check], str], list[Problem]],
    *,
    repair: bool,
) -> list[Problem]:
    rerun = f"run {embedding.command}"
    with lease(workspace, f"embed-{embedding.name}"):
        checks = []
        for axis in embedding.axes:
            checks += _log_checks(workspace, f"{axis.ledger}/reserved")
            checks += [_Check(key, rerun, withdraw=(key,)) for key in workspace.keys(f"{axis.ledger}/done")]
        problems = examine(checks, f"verify {embedding.name} ledger")
        if not all(problem.repaired for problem in problems):
            return problems
        # The shard goes before its mark: a repair that is cut short then leaves a fault that verify finds.
        checks = [
            _Check(axis.shard_key(shard), rerun, mark.sha256, (axis.shard_key(shard), axis.mark_key(shard)))
            for axis in embedding.axes
            for shard, mark in Ledger(workspace, axis).marks.items()
            if mark.sha256
        ]
        problems += examine(checks, f"verify {embedding.name} shards")
        if not problems and not is_published(workspace, embedding):
            problems.append(Problem(f"{ROOT}/{embedding.name}", "out of step with its ledger", rerun, True, repair))
        if repair:
            publish(workspace, embedding)
    return problems


def _examine(run: Run, checks: Sequence[_Check], stage: str, *, repair: bool) -> list[Problem]:
    found = run.stage(stage, partial(_faults, run.workspace), checks, per_task=_OBJECTS_PER_TASK)
    problems = []
    for check, fault in (pair for some in found for pair in some):
        for key in check.withdraw if repair else ():
            run.workspace.delete(key)
        problems.append(Problem(check.key, fault, check.remedy, bool(check.withdraw), repair and bool(check.withdraw)))
    return sorted(problems, key=lambda problem: problem.key)


def _faults(workspace: Workspace, checks: Sequence[_Check]) -> list[tuple[_Check, str]]:
    return [(check, fault) for check in checks if (fault := _fault(workspace, check))]


def _fault(workspace: Workspace, check: _Check) -> str | None:
    try:
        if check.sha256:
            return None if hashlib.sha256(workspace.read(check.key)).hexdigest() == check.sha256 else "damaged"
        if check.key.endswith(".parquet"):
            read_parquet(workspace, check.key)
        elif check.key.endswith(".safetensors"):
            return None if check.key.endswith(weights_name(workspace.read(check.key))) else "damaged"
        elif check.key.endswith(".json"):
            json.loads(workspace.read(check.key))
    except FileNotFoundError:
        return "missing"
    except (DamagedError, ValueError):
        return "damaged"
    return None
