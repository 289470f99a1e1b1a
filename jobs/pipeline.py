"""Runs a job's steps in order on one cluster. Each step skips what it has finished before."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..cluster.connection import Cluster
from ..corpus.sets import names_in
from ..features.recipes import Recipe, default_groups
from ..features.store.layout import Group, read_groups
from ..storage.errors import InputError, suggest
from ..storage.files import find_file, is_folder
from ..storage.workspace import MARKER, Workspace
from .identification.settings import IdentifySettings
from .job_file import Job, read_job
from .models import model_names
from .run import ClusterLike, Summary, WorkspaceLike, as_workspace, enter_cluster
from .settings import (
    CrossValidationSettings,
    EmbedSettings,
    FilterSettings,
    LabelsSettings,
    PredictSettings,
    Settings,
    TrainSettings,
    one_or_many,
)
from .steps import STEPS
from .steps.embedding import planned_groups
from .study.settings import AnalyzeSettings, DesignSettings, ImportAnswersSettings, JudgmentsSettings
from .study.store import Study, study_names

log = logging.getLogger(__name__)

_INPUT_PATHS = (
    "source",
    "image",
    "images",
    "file",
    "words",
    "extra_words",
    "folder",
    "folders",
    "references",
    "corrections",
)
_NAMES = {"set": "set", "labels": "labels", "truth": "labels", "study": "study"}


@dataclass(frozen=True)
class StepOutcome:
    step: str
    settings: dict[str, Any]
    summary: Summary | None
    """None in a dry run."""


@dataclass(frozen=True)
class JobSummary(Summary):
    workspace: str
    steps: list[StepOutcome]
    report: str | None
    paused: str | None = None
    """What the job waits for."""

    @property
    def complete(self) -> bool:
        return not self.paused and all(outcome.summary.complete for outcome in self.steps if outcome.summary)

    def __str__(self) -> str:
        lines = []
        for number, outcome in enumerate(self.steps, 1):
            planned = ", ".join(f"{key} = {value}" for key, value in outcome.settings.items())
            lines += [
                f"{number}. {outcome.step}",
                *(f"   {line}" for line in str(outcome.summary or planned).splitlines()),
            ]
        if self.paused:
            lines.append(f"Paused. {self.paused} Then run the job again.")
        elif not any(outcome.summary for outcome in self.steps):
            lines.append(f"The job is valid for {self.workspace}. Nothing was run.")
        return "\n".join(lines)


def run_job(
    path: str | Path, workspace: WorkspaceLike | None = None, cluster: ClusterLike = None, *, dry_run: bool = False
) -> JobSummary:
    """Runs a job file. A workspace or cluster given here takes the place of the file's."""
    job = read_job(path)
    if (workspace := workspace or job.workspace) is None:
        raise InputError(f'{path} names no workspace. Add workspace = "..." at its top, or give --workspace.')
    workspace = as_workspace(workspace)
    if job.workspace and job.workspace != workspace.url:
        log.warning("Using the workspace %s, in place of the job file's %s.", workspace.url, job.workspace)
    with ExitStack() as stack:
        cluster = cluster or stack.enter_context(Cluster(job.scheduler, job.workers))
        return run_steps(job, workspace, enter_cluster(cluster, stack), dry_run=dry_run)


def run_steps(job: Job, workspace: Workspace, cluster: Cluster, *, dry_run: bool = False) -> JobSummary:
    _check(job, workspace)
    outcomes, paused = [], None
    for number, (name, settings) in enumerate(job.steps, 1):
        summary = None
        if not dry_run:
            if paused := _awaited(workspace, settings):
                break
            log.info("Step %d of %d: %s", number, len(job.steps), name)
            summary = STEPS[name](workspace, settings, cluster)
        outcomes.append(StepOutcome(name, settings.model_dump(mode="json", exclude_defaults=True), summary))
    reports = [getattr(outcome.summary, "report", None) for outcome in outcomes]
    return JobSummary(workspace.url, outcomes, next(filter(None, reversed(reports)), None), paused)


def _awaited(workspace: Workspace, settings: Settings) -> str | None:
    if isinstance(settings, JudgmentsSettings) and settings.study and settings.wait:
        return Study(workspace, settings.study).progress().next_step
    return None


def _check(job: Job, workspace: Workspace) -> None:
    """Follows the names that steps make and use, so that a typo in the last is found before the first runs."""
    if workspace.exists(MARKER):
        workspace.check()
    made = {"set": set(names_in(workspace, "sets")), "labels": set(names_in(workspace, "labels"))}
    made |= {"study": set(study_names(workspace)), "model": set(model_names(workspace))}
    groups = read_groups(workspace)
    for number, (name, settings) in enumerate(job.steps, 1):
        try:
            STEPS[name].load()
            _check_step(settings, made, groups)
        except InputError as error:
            raise InputError(f"Step {number} ({name}): {error}") from None


def _check_step(settings: Settings, made: dict[str, set[str]], groups: dict[str, Group]) -> None:
    for field in _INPUT_PATHS:
        for url in one_or_many(getattr(settings, field, None) or ()):
            if not (find_file(url) or is_folder(url)):
                raise InputError(f"There is no file or folder {url}. Paths start at the job file's folder.")
    if isinstance(settings, DesignSettings | ImportAnswersSettings):
        made["study"].add(settings.study)
    for field, kind in _NAMES.items():
        if (name := getattr(settings, field, None)) and name not in made[kind]:
            raise InputError(f"No earlier step makes the {kind} {name!r}. {suggest(name, made[kind])}")
    match settings:
        case FilterSettings() | IdentifySettings(folder=None):
            made["set"].add(settings.name)
        case LabelsSettings(name=name) | AnalyzeSettings(save_labels=str(name)):
            made["set"].add(name)
            made["labels"].add(name)
        case EmbedSettings():
            groups |= {group.name: group for group in planned_groups(settings)}
        case CrossValidationSettings():
            for recipe in settings.models:
                Recipe.parse(recipe, groups)
        case TrainSettings():
            groups |= Recipe.parse(settings.model, default_groups() | groups).groups
            made["model"].add(settings.name)
        case PredictSettings(model=name) if "/" not in name and name not in made["model"]:
            raise InputError(f"No earlier step makes the model {name!r}. {suggest(name, made['model'])}")
