"""import: workers parse the source and store its images, then one commit adds the memes."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.stage import in_batches, nearly_all
from ...cluster.worker import timed
from ...corpus.changes import add_memes
from ...corpus.memes import Corpus
from ...corpus.rejects import Reject, keep_rejects
from ...corpus.schema import FILE, INFERRED, MEME, table_of, with_columns
from ...corpus.sources.detect import open_source
from ...corpus.sources.entries import ENTRY, Entry, Reader, Source
from ...corpus.sources.finder import ImageFinder
from ...corpus.sources.linking import ID_LENGTH, ids_of_known_files, link_images, locate_images, store_images
from ...corpus.splits import splits_of_files
from ...results.losses import require_whole_corpus
from ...results.summary import Summary
from ...storage.errors import InputError, quoted, some_of
from ...storage.files import File
from ...storage.parquet import parquet_bytes, read_parquets
from ...storage.workspace import Workspace, digest
from ..run import ClusterLike, Run, WorkspaceLike, as_workspace, enter_cluster
from ..settings import one_or_many
from .captions import read_captions
from .correcting import after_correcting, as_corrections
from .hints import finished_hints, label_hints
from .marks import finished_before, mark_finished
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
    sources = {
        url: open_source(url, settings.columns, settings.finished, settings.replace)
        for url in one_or_many(settings.source)
    }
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
    name = digest(settings.model_dump(exclude={"again"}), files)
    with Run("import", workspace, settings, cluster) as run:
        run.take_turn(f"import-{name}")
        require_whole_corpus(run.workspace)
        staging = run.staging(f"import-{name}")
        if settings.again:
            run.workspace.clear(staging)
        elif earlier := finished_before(run.workspace, name, ImportSummary):
            return run.finish(replace(earlier, added=0, revised=0))

        entries, removed = _read_entries(run, source, staging), _removed_ids(run.workspace, settings.id_prefix)
        # Their images must not come back either. A row whose id is its image's hash has none yet.
        is_removed = pc.is_in(entries["meme_id"], removed)
        passed_over, entries = entries.filter(is_removed), entries.filter(pc.invert(is_removed))
        located = locate_images(entries, finder)
        stored = _store_images(run, settings.images or url, located.files, removed, staging)
        entries, notes = link_images(entries, located, stored)
        if settings.replace:
            entries = as_corrections(Corpus(run.workspace), entries, settings.id_prefix, notes)
        summary, memes = _commit(run.workspace, settings, entries, len(passed_over), notes)
        if settings.read_captions:
            read, bare = read_captions(run, memes["meme_id"], staging)
            notes.append(
                f"OCR read {read:,} captions, marked in the column {INFERRED!r}. {bare:,} images show no text."
            )
        elif settings.finished and not settings.replace and not pc.count(memes["boxes"]).as_py():
            notes.append("No row has a caption. Import again with --column caption=HEADER, or with --read-captions.")
        notes += [] if settings.replace else finished_hints(run.workspace.url, asked, entries)
        notes += label_hints(
            run.workspace.url, asked if splits_of_files(one_or_many(asked.source)) else settings, memes
        )
        summary = replace(summary, notes=notes)
        # An image that is missing or bad now may be mended, with no change to what `name` covers.
        # And a correction must hold again after any other.
        if not (located.missing or summary.rejected or settings.replace):
            mark_finished(run.workspace, name, summary)
        return run.finish(summary)


def _read_entries(run: Run, source: Source, staging: str) -> pa.Table:
    units = {f"{staging}/rows-{number:06d}.parquet": reader for number, reader in enumerate(source.readers)}
    run.stored_stage("import files", _read_rows, units, runner=run.runner(sources=(source.files[0].url,)))
    return pa.concat_tables(read_parquets(run.workspace, list(units)), promote_options="default")


@timed("reading")
def _read_rows(reader: Reader) -> bytes:
    return parquet_bytes(table_of(list(reader()), ENTRY))


def _removed_ids(workspace: Workspace, prefix: str) -> pa.ChunkedArray:
    """Returns the removed memes' ids as a source with this prefix would give them."""
    removed = Corpus(workspace).amendments.removed
    return pc.utf8_slice_codeunits(removed.filter(pc.starts_with(removed, prefix)), len(prefix))


def _store_images(
    run: Run, folder: str, files: Sequence[File], removed: pa.ChunkedArray, staging: str
) -> list[pa.Table]:
    hashes = sorted(removed.filter(pc.match_substring_regex(removed, f"^[0-9a-f]{{{ID_LENGTH}}}$")).to_pylist())
    batches, stem = in_batches(files, _IMAGES_PER_UNIT), f"{staging}/images-{digest(hashes)}"
    units = {f"{stem}-{digest(*map(astuple, batch))}.parquet": batch for batch in batches}
    runner = run.runner(sources=(folder,))
    run.stored_stage(
        "import images", partial(_copy_images, run.workspace, frozenset(hashes)), units, size=len, runner=runner
    )
    return read_parquets(run.workspace, list(units))


@timed("images")
def _copy_images(workspace: Workspace, removed: frozenset[str], files: Sequence[File]) -> bytes:
    return parquet_bytes(store_images(workspace, files, removed))


def _commit(
    workspace: Workspace, settings: ImportSettings, entries: pa.Table, passed_over: int, notes: list[str]
) -> tuple[ImportSummary, pa.Table]:
    """Adds the usable entries to the workspace, and what is worth telling to `notes`. Also returns their memes."""
    url, id_prefix, rows = str(settings.source), settings.id_prefix, len(entries) + passed_over
    if not rows:
        raise InputError(f"{url} has no rows. Check that it is the right file.")
    unusable = pc.is_valid(entries["_problem"])
    rejects = [_reject(entry, entry["_problem"]) for entry in entries.filter(unusable).to_pylist()]
    usable = entries.filter(pc.invert(unusable))
    record = f"import-{digest(url)}"
    if nearly_all(len(rejects), len(entries)):
        details = "\n".join(keep_rejects(workspace, record, rejects))
        raise InputError(f"{len(rejects):,} of {len(entries):,} rows are unusable, so none was imported.\n{details}")

    memes = usable.drop_columns([name for name in ENTRY.names if name not in MEME.names])
    corpus = Corpus(workspace)
    memes = with_columns(memes, {"meme_id": _ids_in_workspace(corpus, usable, id_prefix)})
    addition = add_memes(workspace, memes, replace=settings.replace)
    rejects += _conflicts(corpus, settings, usable.filter(addition.conflicts))
    notes += keep_rejects(workspace, record, rejects)
    if nearly_all(len(rejects), len(entries)) and not addition.added + addition.revised:
        raise InputError("\n".join([f"{len(rejects):,} of {len(entries):,} rows were refused.", *notes]))
    accepted = memes.filter(~addition.conflicts & ~addition.removed)
    if passed_over := passed_over + int(addition.removed.sum()):
        notes.append(
            f"Passed over {passed_over:,} rows of removed memes. `memetrics remove --undo --id ID` admits one."
        )
    if settings.replace and addition.added:
        notes.append("A row corrects the meme that has its id. Rows with other ids, or none, were added.")
    if settings.replace or len(addition.corrected):
        notes += after_correcting(workspace, addition)
    if repeats := len(accepted) - pc.count_distinct(accepted["meme_id"]).as_py():
        notes.append(f"{repeats:,} rows repeat an earlier row's meme. The last one's counts were kept.")
    if further := [name for name in memes.column_names[len(MEME) :] if name != FILE]:
        notes.append(f"Kept as further columns: {some_of(further, 12)}. If one holds a field, name it with --column.")
    return ImportSummary(rows, addition.added, addition.revised, len(rejects), notes), accepted


def _ids_in_workspace(corpus: Corpus, entries: pa.Table, prefix: str) -> pa.ChunkedArray:
    """Returns the entries' ids. A finished image without one takes that of the meme which it is, removed or not."""
    ids = pc.binary_join_element_wise(prefix, entries["meme_id"], "")
    if not pc.any(entries["_has_no_id"]).as_py():
        return ids
    known = corpus.read(["rendered_id", "boxes", FILE])
    ids = ids_of_known_files(ids, entries, known.filter(pc.starts_with(known["meme_id"], prefix)))
    by_image = pc.binary_join_element_wise(prefix, pc.utf8_slice_codeunits(entries["rendered_id"], 0, ID_LENGTH), "")
    is_removed = pc.and_(entries["_has_no_id"].fill_null(False), pc.is_in(by_image, corpus.amendments.removed))
    return pc.if_else(is_removed, by_image, ids)


def _conflicts(corpus: Corpus, settings: ImportSettings, entries: pa.Table) -> Iterator[Reject]:
    corrected = set(corpus.amendments.since("corrected", 0).to_pylist())
    advice = "to keep both, import with --id-prefix" + (
        "" if settings.replace else ", and to correct it, with --replace"
    )
    for entry in entries.to_pylist():
        reason = f"the id {quoted(entry['meme_id'])} is taken by a meme with other captions or another template"
        reject = _reject(entry, f"{reason}; {advice}")
        # Such a row most likely has the old caption, which may have been erased.
        yield replace(reject, row="{}") if settings.id_prefix + entry["meme_id"] in corrected else reject


def _reject(entry: Entry, reason: str) -> Reject:
    content = {key: value for key, value in entry.items() if value is not None and not key.startswith("_")}
    return Reject(entry["_file"], entry["_line"], reason, entry["_row"] or json.dumps(content, ensure_ascii=False))
