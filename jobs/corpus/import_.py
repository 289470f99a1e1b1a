"""import: workers parse the source and store its images, then one commit adds the memes."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.stage import in_batches, nearly_all
from ...cluster.worker import timed
from ...corpus.labels import likely_columns
from ...corpus.memes import add_memes
from ...corpus.rejects import Reject, keep_rejects
from ...corpus.schema import MEME, table_of, with_columns
from ...corpus.sources.detect import open_source
from ...corpus.sources.entries import ENTRY, Entry, Reader, Source
from ...corpus.sources.finder import ImageFinder
from ...corpus.sources.linking import link_images, locate_images, store_images
from ...results.summary import Summary
from ...storage.errors import InputError, quoted, some_of
from ...storage.files import File
from ...storage.parquet import parquet_bytes, read_parquets
from ...storage.workspace import Workspace, digest, json_bytes
from ..run import ClusterLike, Run, WorkspaceLike, as_workspace
from .settings import ImportSettings

_IMAGES_PER_UNIT = 100


@dataclass(frozen=True)
class ImportSummary(Summary):
    rows: int
    added: int
    revised: int
    rejected: int
    notes: list[str]

    def __str__(self) -> str:
        counts = f"{self.added:,} added, {self.revised:,} revised, {self.rejected:,} rejected"
        return "\n".join([f"Read {self.rows:,} rows: {counts}.", *self.notes])


def import_memes(workspace: WorkspaceLike, settings: ImportSettings, cluster: ClusterLike = None) -> ImportSummary:
    """Adds a source's memes to the workspace, which is created if need be.

    >>> import_memes("new-memes", ImportSettings(source="memes.csv"), cluster).added
    24
    """
    source = open_source(settings.source, settings.columns)
    finder = ImageFinder(source.folder, settings.images or source.images)
    as_workspace(workspace).initialize()
    files = [astuple(file) for file in (*source.files, *finder.files.values())]
    name = digest(settings.model_dump(exclude={"again"}), files)
    with Run("import", workspace, settings, cluster) as run:
        run.take_turn(f"import-{name}")
        mark, staging = f"imports/{name}.json", run.staging(f"import-{name}")
        if settings.again:
            run.workspace.clear(staging)
        elif run.workspace.exists(mark):
            return run.finish(replace(run.workspace.read_json(mark, ImportSummary), added=0, revised=0))

        entries = _read_entries(run, source, staging)
        located = locate_images(entries, finder)
        stored = _store_images(run, settings, located.files, staging)
        entries, notes = link_images(entries, located, stored)
        summary = _commit(run.workspace, settings, entries, notes)
        # An image that is missing or bad now may be mended, with no change to what `name` covers.
        if not (located.missing or summary.rejected):
            run.workspace.write(mark, json_bytes(summary.as_dict()))
        return run.finish(summary)


def _read_entries(run: Run, source: Source, staging: str) -> pa.Table:
    units = {f"{staging}/rows-{number:06d}.parquet": reader for number, reader in enumerate(source.readers)}
    run.stored_stage("import files", _read_rows, units, runner=run.runner(sources=(source.files[0].url,)))
    return pa.concat_tables(read_parquets(run.workspace, list(units)), promote_options="default")


@timed("reading")
def _read_rows(reader: Reader) -> bytes:
    return parquet_bytes(table_of(list(reader()), ENTRY))


def _store_images(run: Run, settings: ImportSettings, files: Sequence[File], staging: str) -> list[pa.Table]:
    batches = in_batches(files, _IMAGES_PER_UNIT)
    units = {f"{staging}/images-{digest(*map(astuple, batch))}.parquet": batch for batch in batches}
    runner = run.runner(sources=(settings.images or settings.source,))
    run.stored_stage("import images", partial(_copy_images, run.workspace), units, size=len, runner=runner)
    return read_parquets(run.workspace, list(units))


@timed("images")
def _copy_images(workspace: Workspace, files: Sequence[File]) -> bytes:
    return parquet_bytes(store_images(workspace, files))


def _commit(workspace: Workspace, settings: ImportSettings, entries: pa.Table, notes: list[str]) -> ImportSummary:
    if not len(entries):
        raise InputError(f"{settings.source} has no rows. Check that it is the right file.")
    unusable = pc.is_valid(entries["_problem"])
    rejects = [_reject(entry, entry["_problem"]) for entry in entries.filter(unusable).to_pylist()]
    usable = entries.filter(pc.invert(unusable))
    record = f"import-{digest(settings.source)}"
    if nearly_all(len(rejects), len(entries)):
        details = "\n".join(keep_rejects(workspace, record, rejects))
        raise InputError(f"{len(rejects):,} of {len(entries):,} rows are unusable, so none was imported.\n{details}")

    memes = usable.drop_columns([name for name in ENTRY.names if name not in MEME.names])
    memes = with_columns(memes, {"meme_id": pc.binary_join_element_wise(settings.id_prefix, memes["meme_id"], "")})
    addition = add_memes(workspace, memes)
    for entry in usable.filter(addition.conflicts).to_pylist():
        reason = f"the id {quoted(entry['meme_id'])} is taken by a meme with other captions or another template"
        rejects.append(_reject(entry, f"{reason}; to keep both, import with --id-prefix"))
    notes += keep_rejects(workspace, record, rejects)
    if nearly_all(len(rejects), len(entries)) and not addition.added + addition.revised:
        raise InputError("\n".join([f"{len(rejects):,} of {len(entries):,} rows were refused.", *notes]))
    accepted = memes["meme_id"].filter(~addition.conflicts)
    if repeats := len(accepted) - pc.count_distinct(accepted).as_py():
        notes.append(f"{repeats:,} rows repeat an earlier row's meme. The last one's counts were kept.")
    if further := memes.column_names[len(MEME) :]:
        notes.append(f"Kept as further columns: {some_of(further, 12)}. If one holds a field, name it with --column.")
    notes += _label_hints(workspace, settings, memes.column_names)
    return ImportSummary(len(entries), addition.added, addition.revised, len(rejects), notes)


def _reject(entry: Entry, reason: str) -> Reject:
    content = {key: value for key, value in entry.items() if value is not None and not key.startswith("_")}
    return Reject(entry["_file"], entry["_line"], reason, entry["_row"] or json.dumps(content, ensure_ascii=False))


def _label_hints(workspace: Workspace, settings: ImportSettings, headers: list[str]) -> list[str]:
    hints = []
    for header, field in likely_columns(headers).items():
        chosen = settings.columns | {field: header}
        columns = [word for pair in chosen.items() for word in ("--column", "=".join(pair))]
        prefix = ["--id-prefix", settings.id_prefix] if settings.id_prefix else []
        command = ["memetrics", "labels", settings.source, "--name", f"{field}s", *columns, *prefix]
        hints.append(f"To use {header!r} as {field}s: {shlex.join([*command, '-w', workspace.url])}")
    return hints
