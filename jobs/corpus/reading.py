"""Has the workers read a source and store its images. What they read waits in the workspace, in parts."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.stage import SECONDS_PER_OBJECT
from ...cluster.worker import timed
from ...corpus.meme_fields import TEXT_FIELDS
from ...corpus.memes import runs_of
from ...corpus.schema import ID_LENGTH, table_of
from ...corpus.sources.entries import ENTRY, Entry, Reader, Source, check_further_columns
from ...corpus.sources.linking import store_images, with_embedded_stored
from ...corpus.sources.names import IMAGE_ENDING
from ...storage.archives import batches_to_read
from ...storage.errors import InputError, some_of
from ...storage.files import File
from ...storage.parquet import parquet_bytes, read_parquets
from ...storage.workspace import Workspace, digest, json_bytes
from ..run import Run
from .settings import ImportSettings

_IMAGES_PER_UNIT = 100
_SECONDS_PER_IMAGE_BYTE = 5e-8
_SECONDS_PER_TABLE_BYTE = 1e-6
_PART_ROWS = 2**15
_BATCH_BYTES = 200 * 2**20  # a commit takes about six times as much memory


@dataclass(frozen=True)
class Staged:
    """A source's entries, too many perhaps to hold at once."""

    rows: int
    batches: list[list[str]]
    """The keys of the parts that make each batch."""
    notes: list[str]


def read_source(run: Run, settings: ImportSettings, source: Source, removed: pa.ChunkedArray, staging: str) -> Staged:
    """Stages the source's entries. Images that it carries are stored on the way, except those of `removed` memes."""
    url = str(settings.source)
    stem = f"{staging}/rows-{digest(removed.to_pylist())}"
    keys = [f"{stem}-{number:06d}.json" for number in range(len(source.readers))]
    units = {key: (key, reader) for key, reader in zip(keys, source.readers, strict=True)}
    task = partial(_read_piece, run.workspace, url, removed)
    table_bytes = sum(file.size for file in source.files if not IMAGE_ENDING.search(file.name))
    seconds = SECONDS_PER_OBJECT * len(source.files) + _SECONDS_PER_TABLE_BYTE * table_bytes
    _forget_pieces_without_parts(run, keys)
    run.stored_stage("import files", task, units, runner=run.runner(seconds=seconds, sources=(url,)))

    pieces = [json.loads(data) for data in run.workspace.concurrently(run.workspace.read, keys)]
    parts = {key: size for piece in pieces for key, size in piece["parts"].items()}
    if not parts:
        raise InputError(f"{url} has no rows. Check that it is the right file.")
    require_chosen_columns(settings, {field for piece in pieces for field in piece["fields"]})
    check_further_columns(len({name for piece in pieces for name in piece["further"]}), url)
    notes = [*source.notes, *[note for piece in pieces for note in piece["notes"]][:3]]
    rows, sizes = zip(*parts.values(), strict=True)
    return Staged(sum(rows), runs_of(list(parts), sizes, _BATCH_BYTES), notes)


def _forget_pieces_without_parts(run: Run, keys: list[str]) -> None:
    """A run that died while it cleared its staging may have left a piece's list, and not all that it lists."""
    listed = run.stored(keys)
    pieces = [json.loads(data) for data in run.workspace.concurrently(run.workspace.read, listed)]
    stored_parts = set(run.stored([part for piece in pieces for part in piece["parts"]]))
    for key, piece in zip(listed, pieces, strict=True):
        if not stored_parts.issuperset(piece["parts"]):
            run.workspace.delete(key)


def require_chosen_columns(settings: ImportSettings, found: Collection[str]) -> None:
    """Refuses a chosen column that none of a folder's images had. Any one of them may lack it."""
    # Of several forms of the text, only one is read.
    fields = {*found, *(TEXT_FIELDS if settings.columns.keys() & {*found} & {*TEXT_FIELDS} else ())}
    lost = [header for field, header in settings.columns.items() if header and field not in fields]
    if found and lost:
        raise InputError(f"Nothing in {settings.source} has the column {some_of(lost)}. --dry-run lists those it has.")


def tables_of(entries: Iterable[Entry], url: str) -> Iterator[pa.Table]:
    entries = iter(entries)
    while rows := list(islice(entries, _PART_ROWS)):
        check_further_columns(len(set().union(*rows).difference(ENTRY.names)), url)
        yield table_of(rows, ENTRY)


@timed("reading")
def _read_piece(workspace: Workspace, url: str, removed: pa.ChunkedArray, unit: tuple[str, Reader]) -> bytes:
    """Writes the piece's entries in parts, and returns what lists them."""
    key = unit[0]
    reading = unit[1]()
    entries = with_embedded_stored(workspace, reading.entries, set(removed.to_pylist()))
    parts = {}
    further = set()
    for number, part in enumerate(tables_of(entries, url)):
        part_key = f"{key.removesuffix('.json')}-{number}.parquet"
        workspace.write(part_key, parquet_bytes(part))
        parts[part_key] = (len(part), part.nbytes)
        further |= {*part.column_names[len(ENTRY) :]}
    return json_bytes(
        {"parts": parts, "further": sorted(further), "fields": [*reading.columns], "notes": reading.notes}
    )


def store_files(run: Run, folder: str, files: Iterable[File], removed: pa.ChunkedArray, staging: str) -> list[pa.Table]:
    """Stores the images that rows name by path, and returns what became of each."""
    hashes = sorted(removed.filter(pc.match_substring_regex(removed, f"^[0-9a-f]{{{ID_LENGTH}}}$")).to_pylist())
    batches = batches_to_read(files, _IMAGES_PER_UNIT, lambda file: file)
    stem = f"{staging}/images-{digest(hashes)}"
    units = {f"{stem}-{digest(*map(astuple, batch))}.parquet": batch for batch in batches}
    task = partial(_copy_images, run.workspace, frozenset(hashes))
    seconds = sum(SECONDS_PER_OBJECT + _SECONDS_PER_IMAGE_BYTE * file.size for batch in batches for file in batch)
    run.stored_stage("import images", task, units, size=len, runner=run.runner(seconds=seconds, sources=(folder,)))
    return read_parquets(run.workspace, list(units))


@timed("images")
def _copy_images(workspace: Workspace, removed: frozenset[str], files: Sequence[File]) -> bytes:
    return parquet_bytes(store_images(workspace, files, removed))
