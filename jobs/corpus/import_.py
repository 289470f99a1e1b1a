"""import: workers read the source and store its images, and then its memes are committed."""

from contextlib import ExitStack
from dataclasses import astuple, dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.memes import Corpus
from ...corpus.own_images import have_own_images
from ...corpus.schema import INFERRED
from ...corpus.sources.detect import open_source
from ...corpus.sources.entries import ReadOptions, Source
from ...corpus.sources.finder import ImageFinder, finder_for
from ...corpus.sources.ids import removed_ids
from ...corpus.sources.linking import Links, Located, locate_images
from ...corpus.splits import splits_of_files
from ...results.import_marks import finished_before, mark_finished
from ...results.losses import require_whole_corpus
from ...results.staging import STAGING
from ...results.summary import Summary
from ...storage.errors import InputError, quoted
from ...storage.tables import Dialect
from ...storage.workspace import Workspace, digest
from ..run import ClusterLike, Run, WorkspaceLike, create_workspace, enter_cluster
from ..settings import one_or_many
from .batches import Batches
from .captions import read_captions
from .committing import Intake
from .hints import class_hints, finished_hints, finished_or_blanks, label_hints
from .preview import Preview, preview_source
from .reading import read_source, store_files
from .settings import ImportSettings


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


@dataclass(frozen=True)
class DryRunSummary(ImportSummary):
    sources: list[Preview]

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self.sources), *self.notes])


def import_memes(
    workspace: WorkspaceLike | None, settings: ImportSettings, cluster: ClusterLike = None
) -> ImportSummary:
    """Adds each source's memes to the workspace, which is created if need be.

    >>> import_memes("new-memes", ImportSettings(source="memes.csv"), cluster).added
    24
    """
    sources = {url: open_source(url, read_options(settings)) for url in one_or_many(settings.source)}
    finders = {url: finder_for(source, settings.images) for url, source in sources.items()}
    if settings.dry_run:
        seen = [preview_source(_for_one(settings, url), sources[url], finders[url]) for url in sources]
        note = "Nothing was written. Images were not decoded, and ids not compared."
        return DryRunSummary(sum(each.rows for each in seen), 0, 0, sum(each.unreadable for each in seen), [note], seen)
    workspace = create_workspace(workspace)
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


def read_options(settings: ImportSettings) -> ReadOptions:
    dialect = Dialect(settings.encoding, settings.decimal)
    return ReadOptions(
        settings.columns, settings.finished, settings.replace, dialect, settings.separator, settings.folders
    )


def _for_one(settings: ImportSettings, url: str) -> ImportSettings:
    return settings.model_copy(update={"source": url})


def _import(
    workspace: WorkspaceLike, asked: ImportSettings, cluster: ClusterLike, url: str, source: Source, finder: ImageFinder
) -> ImportSummary:
    """Imports one of the sources, in a run of its own."""
    settings = _for_one(asked, url)
    files = [astuple(file) for file in (*source.files, *finder.files.values())]
    name = digest(settings.model_dump(exclude={"again", "blanks"}), files)
    with Run("import", workspace, settings, cluster) as run:
        run.take_turn(f"import-{name}")
        require_whole_corpus(run.workspace)
        staging = run.staging(f"import-{name}")
        earlier = finished_before(run.workspace, name, ImportSummary)
        if settings.again:
            STAGING.delete(run.workspace, f"import-{name}")
        elif earlier:
            return run.finish(replace(earlier, added=0, revised=0))

        removed = removed_ids(Corpus(run.workspace), settings.id_prefix)
        staged = read_source(run, settings, source, removed, staging)
        batches = Batches(run.workspace, settings, staged, removed)
        if settings.separator:
            _require_several_boxes(batches, settings.separator, url)
        located = locate_images(batches, finder)
        if _is_unclear_what_images_are(run.workspace, settings, batches, located):
            raise finished_or_blanks(run.workspace.url, asked)
        links = Links(located, store_files(run, settings.images or url, located.files, removed, staging), finder)
        notes = [*staged.notes, *located.notes]
        intake = Intake(run.workspace, settings, passed_over=batches.passed_over)
        notes += intake.take(partial(batches.linked, links), staged.rows - batches.passed_over)

        if settings.read_captions:
            read, bare = read_captions(run, pa.chunked_array(intake.ids, pa.string()), staging)
            notes.append(
                f"OCR read {read:,} captions, marked in the column {INFERRED!r}. {bare:,} images show no text."
            )
        elif settings.finished and not settings.replace and not intake.captioned:
            notes.append("No row has a caption. Import again with --column caption=HEADER, or with --read-captions.")
        if not settings.replace:
            notes += finished_hints(run.workspace.url, asked, next(batches.linked(links, [])))
        labelled = asked if splits_of_files(one_or_many(asked.source)) else settings
        hints = label_hints(run.workspace.url, labelled, intake.further)
        notes += hints or (class_hints(run.workspace.url, labelled) if source.has_classes else [])
        summary = ImportSummary(staged.rows, intake.added, intake.revised, len(intake.rejects), notes)
        # An image that is missing or bad now may be mended, with no change to what `name` covers.
        # And a correction must hold again after any other.
        if not (located.missing or summary.rejected or settings.replace):
            mark_finished(run.workspace, name, summary)
        return run.finish(summary)


def _require_several_boxes(batches: Batches, separator: str, url: str) -> None:
    """A misspelt separator would stay in every caption, and only --replace could mend that."""
    if not any(pc.any(pc.greater(pc.list_value_length(each["boxes"]), 1)).as_py() for each in batches):
        raise InputError(f"No caption in {url} has {quoted(separator)}. Check --separator, or leave it out.")


def _is_unclear_what_images_are(
    workspace: Workspace, settings: ImportSettings, batches: Batches, located: Located
) -> bool:
    if settings.finished or settings.blanks or settings.replace or (located.missing and not located.expects_images):
        return False
    if not have_own_images(batches, known_templates=[]):  # which spares most imports a reading of the corpus
        return False
    blanks = Corpus(workspace).read(["template", "template_id"]).drop_null()
    return have_own_images(batches, blanks["template"].unique().to_pylist())
