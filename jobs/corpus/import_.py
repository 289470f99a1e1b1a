"""import: workers parse the source and store its images, then one commit adds the memes."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.stage import in_batches, nearly_all
from ...cluster.worker import timed
from ...corpus.memes import Corpus, add_memes
from ...corpus.rejects import Reject, keep_rejects
from ...corpus.schema import FILE, INFERRED, MEME, table_of, with_columns
from ...corpus.sources.detect import open_source
from ...corpus.sources.entries import ENTRY, Entry, Reader, Source
from ...corpus.sources.finder import ImageFinder
from ...corpus.sources.linking import ids_of_known_files, link_images, locate_images, store_images
from ...corpus.splits import splits_of_files
from ...results.summary import Summary
from ...storage.errors import InputError, quoted, some_of
from ...storage.files import File
from ...storage.parquet import parquet_bytes, read_parquets
from ...storage.workspace import Workspace, digest, json_bytes
from ..run import ClusterLike, Run, WorkspaceLike, as_workspace, enter_cluster
from ..settings import one_or_many
from .captions import read_captions
from .hints import finished_hints, label_hints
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
    """Adds each source's memes to the workspace, which is created if need be.

    >>> import_memes("new-memes", ImportSettings(source="memes.csv"), cluster).added
    24
    """
    sources = {url: open_source(url, settings.columns, settings.finished) for url in one_or_many(settings.source)}
    finders = {url: ImageFinder(source.folder, settings.images or source.images) for url, source in sources.items()}
    as_workspace(workspace).initialize()
    with ExitStack() as stack:
        cluster = enter_cluster(cluster, stack)
        done = [_import(workspace, settings, cluster, url, sources[url], finders[url]) for url in sources]
    return ImportSummary(
        rows=sum(each.rows for each in done),
        added=sum(each.added for each in done),
        revised=sum(each.revised for each in done),
        rejected=sum(each.rejected for each in done),
        notes=list(dict.fromkeys(note for each in done for note in each.notes)),
    )


def _import(
    workspace: WorkspaceLike, asked: ImportSettings, cluster: ClusterLike, url: str, source: Source, finder: ImageFinder
) -> ImportSummary:
    """Imports one of the sources, in a run and a commit of its own."""
    settings = asked.model_copy(update={"source": url})
    files = [astuple(file) for file in (*source.files, *finder.files.values())]
    unused = {flag for flag in ("finished", "read_captions") if not getattr(settings, flag)}  # older marks lack these
    name = digest(settings.model_dump(exclude={"again", *unused}), files)
    with Run("import", workspace, settings, cluster) as run:
        run.take_turn(f"import-{name}")
        mark, staging = f"imports/{name}.json", run.staging(f"import-{name}")
        if settings.again:
            run.workspace.clear(staging)
        elif run.workspace.exists(mark):
            return run.finish(replace(run.workspace.read_json(mark, ImportSummary), added=0, revised=0))

        entries = _read_entries(run, source, staging)
        located = locate_images(entries, finder)
        stored = _store_images(run, settings.images or url, located.files, staging)
        entries, notes = link_images(entries, located, stored)
        summary, memes = _commit(run.workspace, url, settings.id_prefix, entries, notes)
        if settings.read_captions:
            read, bare = read_captions(run, memes["meme_id"], staging)
            notes.append(
                f"OCR read {read:,} captions, marked in the column {INFERRED!r}. {bare:,} images show no text."
            )
        elif settings.finished and not pc.count(memes["boxes"]).as_py():
            notes.append("No row has a caption. Import again with --column caption=HEADER, or with --read-captions.")
        notes += finished_hints(run.workspace.url, asked, entries)
        notes += label_hints(
            run.workspace.url, asked if splits_of_files(one_or_many(asked.source)) else settings, memes
        )
        summary = replace(summary, notes=notes)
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


def _store_images(run: Run, folder: str, files: Sequence[File], staging: str) -> list[pa.Table]:
    batches = in_batches(files, _IMAGES_PER_UNIT)
    units = {f"{staging}/images-{digest(*map(astuple, batch))}.parquet": batch for batch in batches}
    runner = run.runner(sources=(folder,))
    run.stored_stage("import images", partial(_copy_images, run.workspace), units, size=len, runner=runner)
    return read_parquets(run.workspace, list(units))


@timed("images")
def _copy_images(workspace: Workspace, files: Sequence[File]) -> bytes:
    return parquet_bytes(store_images(workspace, files))


def _commit(
    workspace: Workspace, url: str, id_prefix: str, entries: pa.Table, notes: list[str]
) -> tuple[ImportSummary, pa.Table]:
    """Adds the usable entries to the workspace, and what is worth telling to `notes`. Also returns their memes."""
    if not len(entries):
        raise InputError(f"{url} has no rows. Check that it is the right file.")
    unusable = pc.is_valid(entries["_problem"])
    rejects = [_reject(entry, entry["_problem"]) for entry in entries.filter(unusable).to_pylist()]
    usable = entries.filter(pc.invert(unusable))
    record = f"import-{digest(url)}"
    if nearly_all(len(rejects), len(entries)):
        details = "\n".join(keep_rejects(workspace, record, rejects))
        raise InputError(f"{len(rejects):,} of {len(entries):,} rows are unusable, so none was imported.\n{details}")

    memes = usable.drop_columns([name for name in ENTRY.names if name not in MEME.names])
    ids = pc.binary_join_element_wise(id_prefix, memes["meme_id"], "")
    if pc.any(usable["_has_no_id"]).as_py():
        known = Corpus(workspace).read(["rendered_id", "boxes", FILE])
        ids = ids_of_known_files(ids, usable, known.filter(pc.starts_with(known["meme_id"], id_prefix)))
    memes = with_columns(memes, {"meme_id": ids})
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
    if further := [name for name in memes.column_names[len(MEME) :] if name != FILE]:
        notes.append(f"Kept as further columns: {some_of(further, 12)}. If one holds a field, name it with --column.")
    summary = ImportSummary(len(entries), addition.added, addition.revised, len(rejects), notes)
    return summary, memes.filter(~addition.conflicts)


def _reject(entry: Entry, reason: str) -> Reject:
    content = {key: value for key, value in entry.items() if value is not None and not key.startswith("_")}
    return Reject(entry["_file"], entry["_line"], reason, entry["_row"] or json.dumps(content, ensure_ascii=False))
