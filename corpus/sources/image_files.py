"""Sources that are images, one a meme: plain folders, Hugging Face's, img2dataset's, and WebDataset's shards."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from ...storage.archives import FileReader, batches_to_read
from ...storage.errors import RowError, some_of
from ...storage.files import File
from ...storage.tables import Embedded, Row
from ...storage.tables.cells import without_surrogates
from ...storage.tables.reader import tables_among
from ..images import read_image_file
from ..schema import FINISHED, ID_LENGTH, content_id
from .entries import Entry, Folder, Reader, Reading, ReadOptions, Source, rejected_entry
from .names import archive_names
from .samples import METADATA, Sample, class_of, sample_rows, sample_table, samples_in, samples_in_shard, shards_in
from .table import MEME_FIELDS, RowReader

_IMAGES_PER_PIECE = 100


def open_image_files(folder: Folder, options: ReadOptions) -> Source | None:
    if not (samples := samples_in(folder.files, options.columns, options.dialect)):
        return None
    readers: list[Reader] = [partial(_read, folder.url, batch, options) for batch in _batches(samples)]
    has_table, has_sidecars = any(each.listed for each in samples), any(each.sidecars for each in samples)
    others = {name: file for name, file in folder.files.items() if not (has_table and METADATA.search(name))}
    tables = [] if has_sidecars else tables_among(others)  # img2dataset's repeat its sidecars
    unread = [*archive_names(folder.files), *(file.name for file in tables)]
    return Source(
        "images" + " with a metadata table" * has_table + " with sidecar files" * has_sidecars,
        readers,
        notes=[f"Read the images, and not {some_of(unread, 3)}. To import such a file, name it."] if unread else [],
        has_classes=_may_be_classes({class_of(sample.name) or "" for sample in samples} - {""}),
    )


def open_shards(folder: Folder, options: ReadOptions) -> Source | None:
    """Each is listed by the worker that reads it, since listing a tar reads all of it."""
    if not (shards := shards_in(folder)):
        return None
    readers: list[Reader] = [partial(_read_shard, name, file, options) for name, file in shards.items()]
    return Source(f"{len(shards):,} shards of images", readers)


def _may_be_classes(folders: set[str]) -> bool:
    """Numbered folders are the parts of one download."""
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
                    entry = memes[tuple(row.cells)].finished_entry(row)
                    image = Embedded.of(read_image_file(sample.image, reader), sample.name)
                except RowError as error:
                    yield rejected_entry(file, row, str(error))
                else:
                    own = {FINISHED: options.finished or None, "_file": file, "_line": None, "_rendered_file": image}
                    yield entry | own | _ids(entry, image, has_id=not entry["_known_by_file"])

    columns = {field: header for each in memes.values() for field, header in each.columns.items()}
    return Reading(entries(), columns, notes=notes)


def _ids(entry: Entry, image: Embedded, *, has_id: bool) -> Entry:
    """An image's id is the start of its hash, unless it is given one. Then it may have been imported without that."""
    made = {"meme_id": image.sha256[:ID_LENGTH], "_spare_id": content_id(None, entry["boxes"], image.sha256)}
    return ({} if has_id else made) | {"_known_by_file": has_id}
