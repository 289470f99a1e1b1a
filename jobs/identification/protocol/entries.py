"""The things that are compared: files in folders, and the workspace's memes."""

from collections.abc import Sequence
from itertools import chain

from ....cluster.stage import SECONDS_PER_OBJECT
from ....corpus.images import image_id_of, read_image_file
from ....corpus.memes import Corpus
from ....corpus.schema import INFERRED
from ....corpus.sets import within
from ....corpus.sources.names import image_names
from ....results.verdicts import WORKSPACE, Entry
from ....storage.errors import InputError, RowError
from ....storage.files import File, is_folder, list_files
from ....storage.workspace import Workspace
from ...run import Run

_FILES_PER_TASK = 200


def list_images(folder: str) -> dict[str, File]:
    if not is_folder(folder):
        raise InputError(f"There is no folder {folder}. Give a folder of images.")
    files = list_files(folder)
    if not (names := image_names(files)):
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


def meme_entries(workspace: Workspace, set_name: str | None) -> list[Entry]:
    """Returns an entry for each meme. It names the template if it can, which is then described once for them all."""
    memes = within(workspace, set_name, Corpus(workspace).require_memes().read())
    if not len(memes):
        raise InputError(f"The set {set_name!r} is empty. Choose another with --set.")
    used = {"meme_id", "template", "template_id", "rendered_id", "boxes", INFERRED}.intersection(memes.column_names)
    entries = []
    for meme in (meme for batch in memes.select(list(used)).to_batches(10_000) for meme in batch.to_pylist()):
        name, inferred = meme["meme_id"], (meme.get(INFERRED) or "").split()
        boxes = tuple(meme["boxes"]) if meme["boxes"] and "boxes" not in inferred else None
        if meme["template_id"] and "template_id" not in inferred and (boxes or not meme["rendered_id"]):
            template = meme["template"] or meme["template_id"]
            entries.append(Entry(WORKSPACE, name, meme["template_id"], boxes=boxes or (), template=template))
        elif meme["rendered_id"]:
            adopted = (meme["template"], meme["template_id"]) if "template_id" in inferred else None
            entries.append(Entry(WORKSPACE, name, meme["rendered_id"], boxes=boxes, adopted=adopted))
        else:
            entries.append(Entry(WORKSPACE, name, problem="it has no image"))
    return entries
