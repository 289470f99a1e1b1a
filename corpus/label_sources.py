"""Finds the tables of labels at an address: a table, a folder or archive of them, or images in folders by class."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath

from ..storage.errors import InputError, quoted
from ..storage.files import File, find_file
from ..storage.tables import Dialect, Row, Table
from ..storage.tables.columns import Fields
from .schema import FILE
from .sources.folders import open_folder
from .sources.samples import class_of, sample_rows, sample_table, samples_in, samples_in_shard, shards_in, splits_of
from .sources.table_files import own_tables, tables_that
from .splits import split_of_path

_VALUES = {"label", "score"}


def label_source(
    url: str, fields: Fields, chosen: Mapping[str, str], dialect: Dialect, has_labels: Callable[[File], bool]
) -> dict[str, File | Table]:
    """Returns by address the tables to open or, for images, the table of what their sidecars and folders say."""
    folder = open_folder(url)
    if not folder:
        return {file.url: file for file in [find_file(url)] if file}
    shards = shards_in(folder)
    samples = [each for name, shard in shards.items() for each in samples_in_shard(name, shard, chosen, dialect)]
    rows = sample_rows(samples or samples_in(folder.files, chosen, dialect), dialect, [])
    written = sample_table(url, rows, fields, chosen, dialect).columns if rows else {}
    tables = [] if shards or written.keys() & _VALUES else own_tables(folder)
    labelled = tables_that(has_labels, tables)
    if labelled:
        return {file.url: file for file in tables if file in labelled or split_of_path(file.name)}
    if not (rows or tables):
        raise InputError(f"{url} holds no tables and no images. Check the path.")
    for header in filter(None, (chosen.get(field) for field in _VALUES - written.keys() if rows)):
        raise InputError(f"Nothing in {url} has the column {header!r}. Leave it out to take the folders as classes.")
    for row, split in zip(rows, splits_of([row.cells[FILE] for row in rows]), strict=True):
        _add_folders(row, split, written)
    if not written.keys() & _VALUES:
        _require_no_class_in_another(url, rows)
    return {url: sample_table(url, rows, fields, chosen, dialect)} if rows else {file.url: file for file in tables}


def _add_folders(row: Row, split: str | None, written: Mapping[str, str]) -> None:
    """Adds the split and the class that an image's folders name, unless something written gives those."""
    if "split" not in written and split:
        row.cells["split"] = split
    folder = None if written.keys() & _VALUES else class_of(row.cells[FILE], split)
    if folder:
        row.cells["label"] = folder


def _require_no_class_in_another(url: str, rows: Sequence[Row]) -> None:
    """Of `funny/1.png` and `funny/thumbs/1.png`, the second may be funny, of a class `thumbs`, or no meme at all."""
    classes = {PurePosixPath(row.cells[FILE]).parent: row.cells["label"] for row in rows if "label" in row.cells}
    for inner, name in classes.items():
        for outer in inner.parents:
            if classes.get(outer, name) != name:
                raise InputError(
                    f"In {url}, {quoted(str(outer))} has images, and so has its folder {quoted(str(inner))}. Put each "
                    "image straight in the folder of its class, and move the others out."
                )
