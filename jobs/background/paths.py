"""Makes a job's files independent of the submitter's disk: inputs are uploaded, and the rest checked or refused."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from ...cluster.survey import Survey
from ...corpus.sources.detect import open_source
from ...corpus.sources.finder import finder_for
from ...corpus.sources.linking import IMAGES
from ...results.uploads import Upload
from ...storage.archives import is_archive
from ...storage.errors import InputError, quoted
from ...storage.files import File, find_file, is_local, list_files, plain_errors
from ...storage.tables import Embedded
from ...storage.workspace import Workspace
from ..corpus.import_ import read_options
from ..corpus.settings import ImportSettings
from ..identification.settings import AuditSettings
from ..job_files.reading import Job
from ..settings import Settings

_FILES_COMPARED = 20


@dataclass
class Shipment:
    """A job as its cluster will run it."""

    job: Job
    uploads: dict[str, Upload] = field(default_factory=dict)
    """By folder."""
    sources: list[str] = field(default_factory=list)
    """The inputs that workers must see once the uploads are stored."""


def plan_shipment(job: Job, workspace: Workspace, survey: Survey) -> Shipment:
    """Returns the job with the addresses that its inputs will have. It raises if that cannot make it run."""
    shipment = Shipment(replace(job, steps=[]))
    written = list[str]()
    for number, (name, settings) in enumerate(job.steps, 1):
        try:
            _check_checkpoints(settings, survey)
            _check_outputs(settings, workspace, survey)
            shipment.job.steps.append((name, _with_uploads(settings, workspace, survey, written, shipment)))
        except InputError as error:
            raise InputError(f"Step {number} ({name}): {error}") from None
        written += [path for paths in settings.paths("output").values() for path in paths]
    return shipment


def _check_checkpoints(settings: Settings, survey: Survey) -> None:
    """They are not uploaded: the cache names the folder, and loads it again long after `compact` has erased uploads."""
    for folders in settings.paths("checkpoint").values():
        for folder in folders:
            machine = survey.blind_to(folder)
            if machine:
                raise InputError(
                    f"{machine} cannot see the checkpoint {folder}. Put it at that path on every worker, or give a "
                    "name on the Hugging Face hub."
                )


def _check_outputs(settings: Settings, workspace: Workspace, survey: Survey) -> None:
    if isinstance(settings, AuditSettings) and not settings.out:
        raise InputError(f'Say where its results go, as in out = "{workspace.url_of("audit")}".')
    for key, paths in settings.paths("output").items():
        for path in filter(is_local, paths):
            if _is_inside(path, workspace.url):
                continue
            with _probe_near(path) as probe:
                machine = survey.blind_to(probe)
                if machine:
                    raise InputError(
                        f"{machine} cannot write {path}, which is on this machine's disk. Give a place that the "
                        f'cluster shares, as in {key} = "{workspace.url_of(f"out/{Path(path).name}")}".'
                    )


@contextmanager
def _probe_near(path: str) -> Iterator[str]:
    """Yields a new file where `path` will be. Another machine may have a folder of that name, but not this file."""
    folder = next(each for each in (Path(path), *Path(path).parents) if each.is_dir())
    with plain_errors(path), NamedTemporaryFile(dir=folder, prefix=".memetrics-") as probe:
        yield probe.name


def _with_uploads(
    settings: Settings, workspace: Workspace, survey: Survey, written: list[str], shipment: Shipment
) -> Settings:
    changes: dict[str, str | tuple[str, ...]] = {}
    for key, paths in settings.paths("input").items():
        present = [path for path in paths if not any(_is_inside(path, each) for each in written)]
        local = [path for path in present if is_local(path) and not _is_inside(path, workspace.url)]
        files = [file for path in local for file in _files_of(path)]
        moved = {}
        # Without a shared workspace, a worker that sees them may only be one that runs on this machine.
        if files and not (is_local(workspace.url) and survey.all_have(files[:: len(files) // _FILES_COMPARED + 1])):
            if isinstance(settings, ImportSettings) and key == "source":
                files += [image for path in local for image in _images_beside(path, settings)]
            moved = _plan_upload(local, files, workspace, shipment)
            new = tuple(moved.get(path, path) for path in paths)
            changes[key] = new[0] if isinstance(getattr(settings, key), str) else new
        shipment.sources += [moved.get(path, path) for path in present]
    return settings.model_copy(update=changes)


def _plan_upload(paths: list[str], files: list[File], workspace: Workspace, shipment: Shipment) -> dict[str, str]:
    """Returns the paths' new addresses. They keep their names and folders, which name splits and data sets."""
    base = os.path.commonpath([Path(path).parent for path in paths])
    upload = Upload.of({Path(file.url).relative_to(base).as_posix(): file for file in files})
    folder = upload.folder
    shipment.uploads[folder] = upload
    return {path: workspace.url_of(f"{folder}/{Path(path).relative_to(base).as_posix()}") for path in paths}


def _files_of(path: str) -> list[File]:
    file = find_file(path)
    if file:
        return [file]
    files = list_files(path)
    if files:
        return list(files.values())
    raise InputError(f"There is no file in {path}. Check the path.")


def _images_beside(table: str, settings: ImportSettings) -> list[File]:
    """Returns the images that import would find by a table's folder. The rest of that folder stays here."""
    if not find_file(table) or is_archive(table):
        return []
    source = open_source(table, read_options(settings))
    finder = finder_for(source, settings.images)
    in_images = set(finder.files.values())
    cells = (entry.get(key) for reader in source.readers for entry in reader().entries for key in IMAGES)
    written = sorted({cell for cell in cells if cell and not isinstance(cell, Embedded)})
    found = finder.by_paths(posixpath.dirname(table), written)
    beside = {path: file for path, file in found.items() if file and file not in in_images}
    for path in filter(os.path.isabs, beside):
        raise InputError(
            f"{table} names the image {quoted(path)} by a path that only this machine has. Add images = "
            '"FOLDER" to the step, or make the paths start at the table\'s folder.'
        )
    return list(beside.values())


def _is_inside(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")
