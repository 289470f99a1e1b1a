"""Where images are kept, under their SHA-256, and which of them a workspace may delete.

Users link several workspaces to one folder of images. So an image is never deleted just because no meme here has it:
this workspace must have stored it, and no other that is known to share the folder may use it.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.checks import Check
from ..storage.errors import IncompleteError
from ..storage.files import is_local
from ..storage.migration import for_reading
from ..storage.workspace import MARKER, Workspace, digest, json_bytes, read_mark
from .erasure import Eraser
from .kind import Kind
from .memes import Corpus

IMAGE_COLUMNS = ("template_id", "rendered_id")
_FOLDER = "images"
_SHARERS = f"{_FOLDER}/_workspaces"


class Images(Kind):
    name = "image"
    patterns = ("images/{word}/{sha256}", "images/_workspaces/{digest}.json")
    remedy = "import its source with --again, or run `memetrics fetch --again --crawl NEW_NAME`"
    may_precede_workspace = True

    def erase(self, eraser: Eraser) -> None:
        kept = delete_images(eraser.workspace, eraser.erasure.images)
        for url, count in kept.items():
            eraser.notes.append(f"{count:,} images stay, since the workspace {url} shares {_FOLDER}/ and uses them.")

    def checks(self, workspace: Workspace) -> list[Check]:
        """Returns a check for each image that a meme has, stored or not."""
        ids = set()
        for used in _images_in_use(Corpus(workspace)):
            ids.update(pc.unique(used).drop_null().to_pylist())
        return [Check(image_key(image_id), self.remedy, is_sound=_has_its_hash) for image_id in sorted(ids)]


class SpareImages(Kind):
    """Lists of the images that were stored for rows which an import then refused."""

    name = "list of spare images"
    patterns = ("imports/spare-images/{digest}.json",)
    remedy = None

    def erase(self, eraser: Eraser) -> None:
        """They hold only hashes."""

    def leftovers(self, workspace: Workspace) -> list[str]:
        return self.keys(workspace)

    def note(self, workspace: Workspace, image_ids: Iterable[str]) -> None:
        listed = sorted(image_ids)
        if listed:
            workspace.write(self.patterns[0].format(digest=digest(listed)), json_bytes(listed))

    def read(self, workspace: Workspace) -> set[str]:
        return {image for key in self.keys(workspace) for image in read_mark(workspace, key, list[str]) or []}


IMAGES = Images()
SPARE_IMAGES = SpareImages()


def image_key(image_id: str) -> str:
    return f"{_FOLDER}/{image_id[:2]}/{image_id}"


def _has_its_hash(workspace: Workspace, key: str) -> bool:
    return key.endswith(hashlib.sha256(workspace.read(key)).hexdigest())


def unused_images(corpus: Corpus, image_ids: Collection[str]) -> set[str]:
    """Returns those of the images that no meme in use has."""
    if not image_ids:
        return set()
    unused = pa.array(list(image_ids), pa.string())
    for used in _images_in_use(corpus):
        unused = unused.filter(pc.invert(pc.is_in(unused, used)))
    return set(unused.to_pylist())


def _images_in_use(corpus: Corpus) -> Iterator[pa.ChunkedArray]:
    """Yields the ids of the memes' images, a batch at a time. They may repeat, or be null."""
    for batch in corpus.batches():
        yield from corpus.read_batch(batch, IMAGE_COLUMNS).select(IMAGE_COLUMNS).columns


def delete_images(workspace: Workspace, image_ids: Collection[str]) -> dict[str, int]:
    """Deletes those that no other workspace uses. Returns how many stay for each other one, by its address."""
    deletable = set(image_ids)
    kept = {}
    for other in _sharers(workspace) if deletable else []:
        # Its removed memes count too, since it can still bring them back.
        theirs = Corpus(other).revisions(IMAGE_COLUMNS)
        used = {image for name in IMAGE_COLUMNS for image in pc.unique(theirs[name]).to_pylist()} & deletable
        if used:
            kept[other.url] = len(used)
            deletable -= used
    workspace.delete_many(map(image_key, deletable))
    return kept


def announce_if_sharing(workspace: Workspace) -> None:
    """Leaves the workspace's address in a folder of images that it only links to, for the others there to find."""
    if is_local(workspace.url) and Path(workspace.url, _FOLDER).is_symlink():
        key = f"{_SHARERS}/{digest(workspace.url)}.json"
        if not workspace.exists(key):
            workspace.write(key, json_bytes(workspace.url))


def _sharers(workspace: Workspace) -> list[Workspace]:
    """Returns the other workspaces with the same folder of images: those that said so, and the one that holds it."""
    if not is_local(workspace.url):
        return []
    folder = Path(workspace.url, _FOLDER).resolve()
    addresses = {str(folder.parent)} if Path(folder.parent, MARKER).exists() else set()
    for key in workspace.keys(_SHARERS):
        url = read_mark(workspace, key, str)
        if url is None or not Path(url, MARKER).exists():
            raise IncompleteError(
                f"No image was deleted: the workspace {url} shared {folder}, and is no longer there. If it has moved, "
                f"run its verify command. Then, or if it is gone, delete {workspace.url_of(key)} and "
                "compact again."
            )
        addresses.add(url)
    others = sorted(addresses - {workspace.url})
    return [for_reading(Workspace(url)) for url in others if Path(url, _FOLDER).resolve() == folder]
