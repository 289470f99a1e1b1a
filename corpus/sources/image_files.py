"""Sources that are images, one a meme: plain folders, Hugging Face's, img2dataset's, and WebDataset's shards."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ...storage.archives import FileReader, batches_to_read
from ...storage.errors import RowError, some_of
from ...storage.files import File
from ...storage.tables import Embedded, Row
from ...storage.tables.cells import without_surrogates
from ...storage.tables.reader import tables_among
from ..image_bytes import read_image_file
from ..meme_fields import MEME_FIELDS
from ..schema import FINISHED, ID_LENGTH, content_id
from .entries import Entry, Folder, Reader, Reading, ReadOptions, Source, rejected_entry
from .names import archive_names
from .samples import (
    METADATA,
    Sample,
    class_of,
    sample_rows,
    sample_table,
    samples_in,
    samples_in_shard,
    shards_in,
    splits_of,
)
from .table import RowReader

_IMAGES_PER_PIECE = 100


def open_image_files(folder: Folder, options: ReadOptions) -> Source | None:
    samples = samples_in(folder.files, options.columns, options.dialect)
    if not samples:
        return None
    readers: list[Reader] = [partial(_read, folder.url, batch, options) for batch in _batches(samples)]
    has_table = any(each.listed for each in samples)
    has_sidecars = any(each.sidecars for each in samples)
    others = (file for name, file in folder.files.items() if not (has_table and METADATA.search(name)))
    sidecars = {file for sample in samples for file in sample.sidecars}
    unread = archive_names(folder.files) + _unread(file for file in others if file not in sidecars)
    layout = "images"
    if has_table:
        layout += " with a metadata table"
    if has_sidecars:
        layout += " with sidecar files"
    return Source(
        layout,
        readers,
        notes=_notes_on(unread, folder),
        has_classes=_may_be_classes([sample.name for sample in samples]),
    )


def open_shards(folder: Folder, options: ReadOptions) -> Source | None:
    """Each is listed by the worker that reads it, since listing a tar reads all of it."""
    shards = shards_in(folder)
    if not shards:
        return None
    readers: list[Reader] = [partial(_read_shard, name, file, options) for name, file in shards.items()]
    return Source("shards of images", readers, notes=_notes_on(_unread(folder.files.values()), folder))


def _unread(files: Iterable[File]) -> list[str]:
    """Returns the tables' names, less img2dataset's numbered ones, which repeat its sidecars."""
    return [file.name for file in tables_among(files) if not re.search(r"\d{5}\.parquet$", file.name)]


def _notes_on(unread: Sequence[str], folder: Folder) -> list[str]:
    advice = "For captions in one, give --column caption=HEADER." if folder.is_archive else "To import one, name it."
    return [f"Read the images, and not {some_of(unread, 3)}. {advice}"] if unread else []


def _may_be_classes(names: Sequence[str]) -> bool:
    """Numbered folders are the parts of one download."""
    folders = set(filter(None, map(class_of, names, splits_of(names))))
    return len(folders) > 1 and not all(re.fullmatch(r"\d{4,}", folder) for folder in folders)


def _batches(samples: Sequence[Sample]) -> list[Sequence[Sample]]:
    return batches_to_read(samples, _IMAGES_PER_PIECE, lambda sample: sample.image)


def _read_shard(name: str, shard: File, options: ReadOptions) -> Reading:
    samples = samples_in_shard(name, shard, options.columns, options.dialect)
    return _read(shard.url, [sample for batch in _batches(samples) for sample in batch], options)


def _read(url: str, samples: Sequence[Sample], options: ReadOptions) -> Reading:
    notes: list[str] = []
    rows = sample_rows(samples, options.dialect, notes)
    # One sample may have a caption where the next has two boxes, so each kind of row finds its own columns.
    kinds: defaultdict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in rows:
        kinds[tuple(row.cells)].append(row)
    tables = {kind: sample_table(url, kinds[kind], MEME_FIELDS, options.columns, options.dialect) for kind in kinds}
    memes = {kind: RowReader(table, options.columns) for kind, table in tables.items()}

    def entries() -> Iterator[Entry]:
        with FileReader() as reader:
            for sample, row in zip(samples, rows, strict=True):
                file = without_surrogates(sample.image.url)
                try:
                    entry = _entry(memes[tuple(row.cells)], row)
                    image = Embedded.of(read_image_file(sample.image, reader), sample.name)
                except RowError as error:
                    yield rejected_entry(file, row, str(error))
                else:
                    own = {FINISHED: options.finished or None, "_file": file, "_line": None, "_rendered_file": image}
                    yield entry | own | _ids(entry, image, has_id=not entry["_known_by_file"])

    columns = {field: header for each in memes.values() for field, header in each.columns.items()}
    return Reading(entries(), columns, notes=notes)


def _entry(reader: RowReader, row: Row) -> Entry:
    try:
        return reader.finished_entry(row)
    except RowError as error:
        raise error if row.problem else RowError(f"{error} (--column FIELD= ignores a field)") from None


def _ids(entry: Entry, image: Embedded, *, has_id: bool) -> Entry:
    """An image's id is the start of its hash, unless it is given one. Then it may have been imported without that."""
    meme_id = entry["meme_id"] if has_id else image.sha256[:ID_LENGTH]
    # The images of one post share its id, and the copies of one image its hash.
    spare = content_id(meme_id, entry["boxes"], image.sha256)
    return {"meme_id": meme_id, "_spare_id": spare, "_known_by_file": has_id}
