"""Joins a source's entries to their images: find the files, store them, and fill in their hashes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ...storage.archives import FileReader
from ...storage.errors import RowError, quoted, some_of
from ...storage.files import File
from ...storage.tables import Embedded
from ...storage.workspace import Workspace
from ..image_bytes import check_file_size, image_id_of, read_image_file
from ..images import store_image
from ..schema import ID_LENGTH, look_up, with_columns
from .entries import Entry
from .finder import ImageFinder

IMAGES = {"_template_file": "template_id", "_rendered_file": "rendered_id"}
"""The keys by which an entry points at its images, and the fields that take their hashes."""

_OUTCOME = pa.schema({"url": pa.string(), "image_id": pa.string(), "problem": pa.string()})
_APART = "\0"  # no folder's name holds it


@dataclass(frozen=True)
class Located:
    """The image file, or None, that each path and each template name in a source stands for."""

    by_path: dict[tuple[str, str], File | None]
    """By the table's folder and the path as written."""
    by_template: dict[str, File | None]
    """For templates whose rows name no file."""
    had_folder: bool

    @property
    def files(self) -> set[File]:
        return set(filter(None, [*self.by_path.values(), *self.by_template.values()]))

    @property
    def missing(self) -> list[str]:
        return [path for (_, path), file in self.by_path.items() if file is None]

    @property
    def expects_images(self) -> bool:
        """False for a table whose images were never meant to come along."""
        return self.had_folder or any(self.by_path.values())

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.missing and not self.expects_images:
            notes.append(f"Found none of the images ({some_of(self.missing, 2)}). To add them, give --images DIR.")
        bare = sorted(name for name, file in self.by_template.items() if not file)
        if self.had_folder and bare:
            notes.append(f"Templates with no image of their name, imported without one: {some_of(bare, 3)}.")
        return notes


def locate_images(batches: Iterable[pa.Table], finder: ImageFinder) -> Located:
    paths: defaultdict[str, dict[str, None]] = defaultdict(dict)
    names: dict[str, None] = {}
    for entries in batches:
        for key in (key for column in IMAGES for key in _distinct(_path_keys(entries, column))):
            folder, path = key.split(_APART, 1)
            paths[folder][path] = None
        names |= dict.fromkeys(_distinct(_bare_templates(entries)))
    return Located(
        {(folder, path): file for folder in paths for path, file in finder.by_paths(folder, paths[folder]).items()},
        {name: finder.by_template(name) for name in names},
        had_folder=bool(finder.files),
    )


def store_images(workspace: Workspace, files: Sequence[File], removed: Collection[str] = ()) -> pa.Table:
    """Stores the files' images. Returns a row for each file, with its hash or what is wrong with it.

    An image that would give its meme one of the `removed` ids is not stored.
    """
    outcomes = []
    with FileReader() as reader:
        for file in files:
            try:
                data = read_image_file(file, reader)
                image_id = image_id_of(data)
                if image_id[:ID_LENGTH] not in removed:
                    store_image(workspace, data)
                outcomes.append({"url": file.url, "image_id": image_id})
            except RowError as error:
                outcomes.append({"url": file.url, "problem": f"{quoted(file.name)}: {error}"})
    return pa.Table.from_pylist(outcomes, _OUTCOME)


def with_embedded_stored(
    workspace: Workspace | None, entries: Iterable[Entry], removed: Collection[str]
) -> Iterator[Entry]:
    """Stores the images that entries carry, if there is a workspace, and gives the entries their hashes instead."""
    stored = set()
    for entry in entries:
        for key, field in IMAGES.items():
            image = entry.get(key)
            if isinstance(image, Embedded):
                entry |= {key: None, field: image.sha256}
                ids = (entry["meme_id"], entry.get("_spare_id"), image.sha256[:ID_LENGTH])
                try:
                    check_file_size(len(image.data))
                    if workspace and image.sha256 not in stored and not any(each in removed for each in ids):
                        stored.add(store_image(workspace, image.data))
                except RowError as error:
                    entry |= {field: None, "_problem": f"{quoted(image)}: {error}"}
        yield entry


class Links:
    """What became of each path and template name in a source."""

    def __init__(self, located: Located, stored: Sequence[pa.Table], finder: ImageFinder) -> None:
        outcomes = {outcome["url"]: outcome for table in stored for outcome in table.to_pylist()}
        self._by_template = {name: outcomes[file.url] for name, file in located.by_template.items() if file}
        self._by_path = {
            folder + _APART + path: outcomes[file.url] if file else {"problem": _not_found(path, finder)}
            for (folder, path), file in (located.by_path.items() if located.expects_images else ())
        }

    def apply(self, entries: pa.Table) -> pa.Table:
        """Fills in the image hashes, and a `_problem` where an image is unusable."""
        blank, finished = (_outcomes(_path_keys(entries, column), self._by_path) for column in IMAGES)
        named = _outcomes(_bare_templates(entries), self._by_template)
        linked = {
            "template_id": pc.coalesce(entries["template_id"], blank["image_id"], named["image_id"]),
            "rendered_id": pc.coalesce(entries["rendered_id"], finished["image_id"]),
            "_problem": pc.coalesce(entries["_problem"], *(each["problem"] for each in (blank, named, finished))),
        }
        return with_columns(entries, linked)


def _not_found(path: str, finder: ImageFinder) -> str:
    namesake = finder.namesake(path)
    doubt = f"; {quoted(namesake)} has its name, but may be another image, so give the path in full" if namesake else ""
    return f"the image {quoted(path)} was not found{doubt}"


def _path_keys(entries: pa.Table, column: str) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(entries["_folder"], entries[column], _APART)


def _bare_templates(entries: pa.Table) -> pa.ChunkedArray:
    has_image = pc.is_valid(pc.coalesce(entries["_template_file"], entries["template_id"], entries["_problem"]))
    return pc.if_else(has_image, None, entries["template"])


def _outcomes(keys: pa.ChunkedArray, outcomes: Mapping[str, Mapping[str, str]]) -> dict[str, pa.ChunkedArray]:
    used = [key for key in _distinct(keys) if key in outcomes]
    return {field: look_up(keys, {key: outcomes[key].get(field) for key in used}) for field in ("image_id", "problem")}


def _distinct(values: pa.ChunkedArray) -> list[str]:
    return list(pc.unique(values).drop_null().to_pylist())
