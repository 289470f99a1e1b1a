"""Finds what would stop a job half way, before its first step runs."""

from ...corpus.sets import names_in
from ...features.recipes import Recipe, default_embeddings
from ...features.store.layout import Embedding, read_embeddings
from ...results.models import model_names
from ...results.studies.store import study_names
from ...storage.errors import InputError, suggest
from ...storage.files import find_file, is_folder
from ...storage.workspace import MARKER, Workspace
from ..embedding.embed import planned_embeddings
from ..fields import Settings, one_or_many
from ..identification.settings import IdentifySettings
from ..settings import (
    CrossValidationSettings,
    EmbedSettings,
    FilterSettings,
    LabelsSettings,
    PredictSettings,
    TrainSettings,
)
from ..steps import STEPS
from ..studies.settings import AnalyzeSettings, DesignSettings, ImportAnswersSettings
from .reading import Job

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


def check_job(job: Job, workspace: Workspace) -> None:
    """Follows the names that steps make and use, so that a typo in the last is found before the first runs."""
    if workspace.exists(MARKER):
        workspace.check()
    made = {"set": set(names_in(workspace, "sets")), "labels": set(names_in(workspace, "labels"))}
    made |= {"study": set(study_names(workspace)), "model": set(model_names(workspace))}
    groups = read_embeddings(workspace)
    for number, (name, settings) in enumerate(job.steps, 1):
        try:
            STEPS[name].load()
            _check_step(settings, made, groups)
        except InputError as error:
            raise InputError(f"Step {number} ({name}): {error}") from None


def _check_step(settings: Settings, made: dict[str, set[str]], groups: dict[str, Embedding]) -> None:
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
            groups |= {group.name: group for group in planned_embeddings(settings)}
        case CrossValidationSettings():
            for recipe in settings.models:
                Recipe.parse(recipe, groups)
        case TrainSettings():
            groups |= Recipe.parse(settings.model, default_embeddings() | groups).embeddings
            made["model"].add(settings.name)
        case PredictSettings(model=name) if "/" not in name and name not in made["model"]:
            raise InputError(f"No earlier step makes the model {name!r}. {suggest(name, made['model'])}")
