"""Finds the tables of labels at an address: a table, a folder or archive of them, or images in folders by class."""

from collections.abc import Callable, Mapping

from ..storage.errors import InputError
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
    return {url: sample_table(url, rows, fields, chosen, dialect)} if rows else {file.url: file for file in tables}


def _add_folders(row: Row, split: str | None, written: Mapping[str, str]) -> None:
    """Adds the split and the class that an image's folders name, unless something written gives those."""
    if "split" not in written and split:
        row.cells["split"] = split
    folder = None if written.keys() & _VALUES else class_of(row.cells[FILE], split)
    if folder:
        row.cells["label"] = folder
