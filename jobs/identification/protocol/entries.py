"""The files in folders, as entries to compare. The workers hash them."""

from collections.abc import Sequence
from itertools import chain

from ....cluster.stage import SECONDS_PER_OBJECT
from ....corpus.image_bytes import image_id_of, read_image_file
from ....corpus.sources.names import image_names
from ....results.verdicts import Entry
from ....storage.errors import InputError, RowError
from ....storage.files import File, is_folder, list_files
from ...run import Run

_FILES_PER_TASK = 200


def list_images(folder: str) -> dict[str, File]:
    if not is_folder(folder):
        raise InputError(f"There is no folder {folder}. Give a folder of images.")
    files = list_files(folder)
    names = image_names(files)
    if not names:
        raise InputError(f"{folder} holds no images. Check the path.")
    return {name: files[name] for name in names}


def folder_entries(run: Run, folders: dict[str, dict[str, File]]) -> list[Entry]:
    """Returns an entry for each file, which workers hash. One that lies in two folders belongs to the first."""
    named: dict[File, tuple[str, str]] = {}
    for folder, files in folders.items():
        for name, file in files.items():
            named.setdefault(file, (folder, name))
    runner = run.runner(seconds=SECONDS_PER_OBJECT * len(named), sources=tuple(folders))
    hashed = chain(*run.stage("hash images", _hash_files, named, per_task=_FILES_PER_TASK, runner=runner))
    return [
        Entry(*where, image_id, file, problem=problem)
        for (file, where), (image_id, problem) in zip(named.items(), hashed, strict=True)
    ]


def _hash_files(files: Sequence[File]) -> list[tuple[str, str | None]]:
    outcomes: list[tuple[str, str | None]] = []
    for file in files:
        try:
            outcomes.append((image_id_of(read_image_file(file)), None))
        except RowError as error:
            outcomes.append(("", str(error)))
    return outcomes
