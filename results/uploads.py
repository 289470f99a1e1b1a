"""Copies of a submitter's files in `uploads/`, for a cluster that cannot see them."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Self

from ..corpus.erasure import Eraser
from ..corpus.kind import Kind
from ..storage.errors import IncompleteError
from ..storage.files import File, open_file, plain_errors
from ..storage.space import sizes_of
from ..storage.workspace import Workspace, digest
from .job_states import job_states
from .runs import SUBMIT, run_ids, step_of

_UPLOADS = "uploads"
_FILES_AT_ONCE = 64


@dataclass(frozen=True)
class Upload:
    """Some files that keep their places relative to each other, in a folder that is named by their content."""

    files: Mapping[str, File]
    """By their paths in that folder."""
    hashes: Mapping[str, str]

    @classmethod
    def of(cls, files: Mapping[str, File]) -> Self:
        return cls(files, {name: _hash(file) for name, file in files.items()})

    @property
    def folder(self) -> str:
        return f"{_UPLOADS}/{digest(self.hashes)}"

    def missing(self, workspace: Workspace) -> list[str]:
        """Returns the paths of the files that are not stored whole."""
        folder = self.folder
        sizes = sizes_of(workspace, folder)
        return [name for name, file in self.files.items() if sizes.get(f"{folder}/{name}") != file.size]

    def store(self, workspace: Workspace, names: list[str], advance: Callable[[int], None]) -> None:
        folder = self.folder

        def store_one(name: str) -> None:
            with open_file(self.files[name].url) as file:
                data = file.read()
            if hashlib.sha256(data).hexdigest() != self.hashes[name]:
                raise IncompleteError(f"{self.files[name].url} changed while it was uploaded. Submit the job again.")
            workspace.write(f"{folder}/{name}", data)

        for start in range(0, len(names), _FILES_AT_ONCE):
            advance(len(workspace.concurrently(store_one, names[start : start + _FILES_AT_ONCE])))


class Uploads(Kind):
    name = "upload"
    patterns = ("uploads/{digest}/{path}",)
    remedy = None  # a job compares their sizes when it is submitted

    def erase(self, eraser: Eraser) -> None:
        """Those that no job needs are left over. `compact` counts the others."""

    def keys(self, workspace: Workspace, name: str | None = None) -> list[str]:
        """Also returns those whose names start with a dot."""
        return sorted(filter(self.owns, sizes_of(workspace, _UPLOADS)))

    def leftovers(self, workspace: Workspace) -> list[str]:
        return unneeded_uploads(workspace)


UPLOADS = Uploads()


def unneeded_uploads(workspace: Workspace, ended: str | None = None) -> list[str]:
    """Returns the keys under `uploads/` that no running or waiting job needs, but for one that has just `ended`."""
    keys = UPLOADS.keys(workspace)  # listed first, as a job is on record before it uploads
    submitted = [run for run in run_ids(workspace) if step_of(run) == SUBMIT] if keys else []
    needed: set[str] = set()
    recorded: set[str] = set()
    for job in job_states(workspace, submitted):
        if job.may_go_on and job.id != ended:
            if job.record is None:  # it may need any
                return []
            needed.update(job.record.uploads)
        if job.record:
            recorded.update(job.record.uploads)
    unneeded = []
    for folder, in_folder in groupby(keys, lambda key: "/".join(key.split("/")[:2])):
        files = list(in_folder)
        if folder not in needed and (folder in recorded or _is_named_by_content(workspace, folder, files)):
            unneeded += files
    return unneeded


def _is_named_by_content(workspace: Workspace, folder: str, keys: list[str]) -> bool:
    """Tells an upload whose job has no record from a user's folder with a name of the same shape."""
    hashes = {key.removeprefix(f"{folder}/"): hashlib.sha256(workspace.read(key)).hexdigest() for key in keys}
    return folder == f"{_UPLOADS}/{digest(hashes)}"


def _hash(file: File) -> str:
    with plain_errors(file.url), Path(file.url).open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
