"""The things that are compared: files in folders, and the workspace's memes."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....cluster.runner import in_batches
from ....corpus.images import image_id_of, read_image_file
from ....corpus.memes import Corpus
from ....corpus.sets import within
from ....corpus.sources.detect import image_names
from ....storage.errors import InputError, RowError
from ....storage.files import File, is_folder, list_files
from ....storage.workspace import Workspace
from ...run import Run

WORKSPACE, WEB = "workspace", "web"
INFERRED = "inferred"
"""The further column that names the fields which identify filled in."""

_UNREAD = "-unread"
_FILES_PER_BLOCK = 200


@dataclass(frozen=True, slots=True)
class Entry:
    source: str
    """A folder, `WORKSPACE` or `WEB`."""
    name: str
    """A path in that folder, a meme's id or a URL."""
    image_id: str = ""
    file: File | None = None
    """None if the workspace has the image."""
    boxes: tuple[str, ...] | None = None
    """The captions, where a table supplied them."""
    template: str | None = None
    """If the image is a blank template, its name."""
    adopted: tuple[str, str] | None = None
    """The name and id of the template that an earlier run inferred."""
    problem: str | None = None

    @property
    def needs_reading(self) -> bool:
        """A blank is read for its own words. A finished image whose text is known only needs its lines found."""
        return self.boxes is None or self.template is not None

    @property
    def image(self) -> str:
        """What its description is kept under."""
        return self.image_id + _UNREAD * (not self.needs_reading)

    def __str__(self) -> str:
        return self.name if self.source in (WORKSPACE, WEB) else f"{self.source}/{self.name}"


def list_images(folder: str) -> dict[str, File]:
    if not is_folder(folder):
        raise InputError(f"There is no folder {folder}. Give a folder of images.")
    files = list_files(folder)
    if not (names := image_names(files)):
        raise InputError(f"{folder} holds no images. Check the path.")
    return {name: files[name] for name in names}


def folder_entries(run: Run, folders: dict[str, dict[str, File]]) -> list[Entry]:
    """Workers hash the files. One that lies in two of the folders belongs to the first."""
    named: dict[File, tuple[str, str]] = {}
    for folder, files in folders.items():
        for name, file in files.items():
            named.setdefault(file, (folder, name))
    blocks = in_batches(list(named), _FILES_PER_BLOCK)
    hashed = {
        file: outcome
        for block, outcomes in run.runner(sources=tuple(folders)).map(_hash_files, blocks, "hash images", len)
        for file, outcome in zip(block, outcomes, strict=True)
    }
    return [Entry(*where, hashed[file][0], file, problem=hashed[file][1]) for file, where in named.items()]


def _hash_files(files: Sequence[File]) -> list[tuple[str, str | None]]:
    outcomes: list[tuple[str, str | None]] = []
    for file in files:
        try:
            outcomes.append((image_id_of(read_image_file(file)), None))
        except RowError as error:
            outcomes.append(("", str(error)))
    return outcomes


def meme_entries(workspace: Workspace, set_name: str | None) -> list[Entry]:
    """A template and captions stand for their finished image, so a template is described once for all its memes."""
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
