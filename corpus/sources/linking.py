"""Joins a source's entries to their images: find the files, store them, and fill in their hashes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ...storage.errors import RowError, quoted, some_of
from ...storage.files import File
from ...storage.workspace import Workspace
from ..images import image_id_of, read_image_file, store_image
from ..schema import FILE, captions, look_up, with_columns
from .finder import ImageFinder

_OUTCOME = pa.schema({"url": pa.string(), "image_id": pa.string(), "problem": pa.string()})
ID_LENGTH = 16


@dataclass(frozen=True)
class Located:
    """The image file, or None, that each path and each template name in a source stands for."""

    by_path: dict[str, File | None]
    by_template: dict[str, File | None]
    """For templates whose rows name no file."""
    had_folder: bool

    @property
    def files(self) -> list[File]:
        found = {*self.by_path.values(), *self.by_template.values()}
        return sorted(filter(None, found), key=lambda file: file.url)

    @property
    def missing(self) -> list[str]:
        return [path for path, file in self.by_path.items() if file is None]


def locate_images(entries: pa.Table, finder: ImageFinder) -> Located:
    paths = [*_distinct(entries["_template_file"]), *_distinct(entries["_rendered_file"])]
    names = _distinct(entries["template"].filter(pc.is_null(entries["_template_file"])))
    return Located(
        {path: finder.by_path(path) for path in paths},
        {name: finder.by_template(name) for name in names},
        had_folder=bool(finder.files),
    )


def store_images(workspace: Workspace, files: Sequence[File], removed: Collection[str] = ()) -> pa.Table:
    """Stores the files' images. Returns a row for each file, with its hash or what is wrong with it.

    An image that would give its meme one of the `removed` ids is not stored.
    """
    outcomes = []
    for file in files:
        try:
            if (image_id := image_id_of(data := read_image_file(file)))[:ID_LENGTH] not in removed:
                store_image(workspace, data)
            outcomes.append({"url": file.url, "image_id": image_id})
        except RowError as error:
            outcomes.append({"url": file.url, "problem": f"{quoted(file.name)}: {error}"})
    return pa.Table.from_pylist(outcomes, _OUTCOME)


def link_images(entries: pa.Table, located: Located, stored: Sequence[pa.Table]) -> tuple[pa.Table, list[str]]:
    """Fills in the image hashes, and a `_problem` where an image is unusable. Also returns notes for the user."""
    outcomes = {outcome["url"]: outcome for table in stored for outcome in table.to_pylist()}
    by_path = {path: outcomes[file.url] for path, file in located.by_path.items() if file}
    by_template = {name: outcomes[file.url] for name, file in located.by_template.items() if file}
    notes = []
    if by_path or located.had_folder:
        by_path |= {path: {"problem": f"the image {quoted(path)} was not found"} for path in located.missing}
    elif located.missing:  # a table whose images were never meant to come along
        notes.append(f"Found none of the images ({some_of(located.missing, 2)}). To add them, give --images DIR.")
    if located.had_folder and (bare := sorted(located.by_template.keys() - by_template.keys())):
        notes.append(f"Templates with no image of their name, imported without one: {some_of(bare, 3)}.")

    nameless = pc.if_else(pc.is_null(entries["_template_file"]), entries["template"], None)

    def template(field: str) -> pa.ChunkedArray:
        return pc.coalesce(
            _outcome_field(entries["_template_file"], by_path, field), _outcome_field(nameless, by_template, field)
        )

    rendered_id = _outcome_field(entries["_rendered_file"], by_path, "image_id")
    linked = {
        "template_id": template("image_id"),
        "rendered_id": rendered_id,
        "meme_id": pc.coalesce(entries["meme_id"], pc.utf8_slice_codeunits(rendered_id, 0, ID_LENGTH)),
        "_problem": pc.coalesce(
            entries["_problem"], template("problem"), _outcome_field(entries["_rendered_file"], by_path, "problem")
        ),
    }
    return with_columns(entries, linked), notes


def ids_of_known_files(ids: pa.ChunkedArray, entries: pa.Table, known: pa.Table) -> pa.ChunkedArray:
    """Returns the entries' ids, or that of a `known` meme which is the same finished file, with that caption or none.

    An id that is made from a row's content changes when its caption is added, and that must not make a second meme.
    """

    def files(table: pa.Table) -> pa.ChunkedArray:
        return pc.binary_join_element_wise(table["rendered_id"], table[FILE], " ")

    earlier = known.take(pc.index_in(files(entries), files(known), skip_nulls=True))
    fits = pc.equal(captions(earlier["boxes"]), captions(entries["boxes"])).fill_null(True)
    is_new = pc.and_(entries["_has_no_id"].fill_null(False), pc.invert(pc.is_in(ids, known["meme_id"])))
    return pc.coalesce(pc.if_else(pc.and_(is_new, fits), earlier["meme_id"], None), ids)


def _outcome_field(keys: pa.ChunkedArray, outcomes: Mapping[str, Mapping[str, str]], field: str) -> pa.ChunkedArray:
    return look_up(keys, {key: outcome.get(field) for key, outcome in outcomes.items()})


def _distinct(values: pa.ChunkedArray) -> list[str]:
    return list(pc.unique(values).drop_null().to_pylist())
