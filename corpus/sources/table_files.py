"""Sources that are tables: one, a folder of them, or an archive with them and their images."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...storage.archives import require_few_tables
from ...storage.errors import some_of
from ...storage.files import File
from ...storage.tables.columns import MissingColumnError
from ...storage.tables.reader import split_table, tables_among
from .entries import Folder, Reader, ReadOptions, Source
from .names import archive_names, image_names
from .samples import METADATA, with_sidecars
from .table import read_table

_OF_A_HUB = re.compile(r"-\d{5}-of-\d{5}.*\.parquet$")
_MOST_TRIED = 10  # more tables than this are the shards of one


def tables_source(tables: Sequence[File], options: ReadOptions) -> Source:
    readers: list[Reader] = [partial(read_table, file, options, rows) for file in tables for rows in split_table(file)]
    return Source("a table" if len(tables) == 1 else f"{len(tables):,} tables", readers, tables)


def open_table_files(folder: Folder, options: ReadOptions) -> Source | None:
    images = {name: folder.files[name] for name in image_names(folder.files)}
    tables = own_tables(folder)
    # A folder's tables can be named, so there the images win. An archive's cannot, and a hub's are surely its data.
    is_from_hub = any(_OF_A_HUB.search(file.name) for file in tables)
    if (images or archive_names(folder.files)) and not (folder.is_archive or is_from_hub):
        return None
    fitting = tables_that(lambda file: bool(read_table(file, options)), tables)
    used = fitting or ([] if images else tables)
    if not used:
        return None
    others = [file.name for file in tables if file not in used]
    notes = [f"Passed over {some_of(others)}, in which no memes were found."] if others else []
    return replace(tables_source(used, options), images=Folder(folder.url, images), notes=notes)


def own_tables(folder: Folder) -> list[File]:
    """Returns the tables that stand for themselves, and do not only describe the images beside them."""
    sidecars = {file for sample in with_sidecars(folder.files) for file in sample.sidecars}
    has_images = bool(image_names(folder.files))
    files = (file for name, file in folder.files.items() if not (has_images and METADATA.search(name)))
    return tables_among(file for file in files if file not in sidecars)


def tables_that(fits: Callable[[File], bool], tables: Sequence[File]) -> list[File]:
    """Returns the tables that fit. One that lacks a column does not, and one that is damaged raises."""

    def tried(file: File) -> bool:
        with suppress(MissingColumnError):
            return fits(file)
        return False

    require_few_tables(tables)
    if len(tables) > _MOST_TRIED:
        return list(tables) if any(map(tried, tables[:_MOST_TRIED])) else []
    return list(filter(tried, tables))
