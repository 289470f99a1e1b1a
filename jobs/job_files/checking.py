"""Finds what would stop a job half way, before its first step runs."""

import re
from typing import Any

from ...corpus.labels import LABEL_TABLES
from ...corpus.sets import SETS
from ...features.naming import require_own_name
from ...features.recipes import Recipe, default_embeddings
from ...features.store.layout import read_embeddings, read_questions
from ...results.experiments import EXPERIMENTS
from ...results.models import model_names
from ...results.studies.store import STUDIES
from ...storage.errors import InputError, suggest
from ...storage.files import find_file, is_folder
from ...storage.migration import for_reading
from ...storage.workspace import MARKER, Workspace
from ..settings import NameKind
from ..steps import STEPS
from .reading import Job


def check_job(job: Job, workspace: Workspace) -> None:
    """Raises an `InputError` if a step uses something that neither the workspace has nor an earlier step makes."""
    if workspace.exists(MARKER):
        workspace = for_reading(workspace)
    available = _Available(workspace)
    for number, (name, settings) in enumerate(job.steps, 1):
        try:
            STEPS[name].load()
            for used in settings.uses():
                available.require(*used)
            for made in settings.makes():
                available.add(*made)
        except InputError as error:
            raise InputError(f"Step {number} ({name}): {error}") from None


class _Available:
    """What the workspace will hold by the time that a step runs."""

    def __init__(self, workspace: Workspace) -> None:
        self._embeddings = read_embeddings(workspace)
        self._made_labels: list[str] = []
        self._names: dict[str, list[str]] = {
            "file": [],
            "set": SETS.names(workspace),
            "labels": LABEL_TABLES.names(workspace),
            "study": STUDIES.names(workspace),
            "model": [*model_names(workspace), *read_questions(workspace)],
            "experiment": EXPERIMENTS.names(workspace),
        }

    def require(self, kind: NameKind, name: str) -> None:
        if kind == "recipe":
            Recipe.parse(name, self._embeddings)
            return
        known = self._embeddings if kind == "embedding" else self._names[kind]
        if name in known:
            return
        if kind in ("labels", "set") and name.rpartition(".")[0] in self._made_labels:
            return  # perhaps the labels of one of several classes, whose names are not known yet
        if kind == "experiment" and re.search(r"-[0-9a-f]{8}$", name):
            return  # perhaps the name that `cv` will give one of its own accord
        if kind == "file" and not (find_file(name) or is_folder(name)):
            raise InputError(f"There is no file or folder {name}. Paths start at the job file's folder.")
        if kind != "file" and "/" not in name:  # a model may be given by its path
            raise InputError(f"No earlier step makes the {kind} {name!r}. {suggest(name, set(known))}")

    def add(self, kind: NameKind, made: Any) -> None:
        if kind == "recipe":
            self._embeddings |= Recipe.parse(made, default_embeddings() | self._embeddings).embeddings
        elif kind == "embedding":
            require_own_name(made, self._embeddings)
            self._embeddings[made.name] = made
        else:
            self._names[kind].append(made)
            if kind == "labels":
                self._made_labels.append(made)
