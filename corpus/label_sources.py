"""Finds the tables of labels at an address: a table, a folder or archive of them, or images in folders by class."""

from collections.abc import Callable, Mapping, Sequence

from ..storage.errors import InputError
from ..storage.files import File
from ..storage.tables import Dialect, Row, Table
from ..storage.tables.columns import Fields
from .schema import FILE
from .sources.detect import open_folder
from .sources.samples import class_of, sample_rows, sample_table, samples_in, samples_in_shard, shards_in
from .sources.table_files import own_tables, tables_that
from .splits import split_of_path


def label_source(
    url: str, fields: Fields, chosen: Mapping[str, str], dialect: Dialect, has_labels: Callable[[File], bool]
) -> Sequence[str | File | Table]:
    """Returns the tables to open or, for images, the table of what their sidecars and folders say."""
    if not (folder := open_folder(url)):
        return [url]
    shards = shards_in(folder)
    samples = [each for name, shard in shards.items() for each in samples_in_shard(name, shard, chosen, dialect)]
    tables = [] if shards else own_tables(folder)
    if labelled := tables_that(has_labels, tables):
        return [file for file in tables if file in labelled or split_of_path(file.name)]
    if samples := samples or samples_in(folder.files, chosen, dialect):
        return [_table_of_images(url, sample_rows(samples, dialect, []), fields, chosen, dialect)]
    if not tables:
        raise InputError(f"{url} holds no tables and no images. Check the path.")
    return tables


def _table_of_images(url: str, rows: list[Row], fields: Fields, chosen: Mapping[str, str], dialect: Dialect) -> Table:
    """Adds the splits that the images' folders name, and their classes unless something written gives those."""
    written = sample_table(url, rows, fields, chosen, dialect)
    has_classes = not {"label", "score"}.isdisjoint({*written.columns, *chosen})
    for row in rows:
        name = row.cells[FILE]
        named = {"split": split_of_path(name.rpartition("/")[0]), "label": None if has_classes else class_of(name)}
        row.cells.update({field: cell for field, cell in named.items() if cell and field not in written.columns})
    return sample_table(url, rows, fields, chosen, dialect)
