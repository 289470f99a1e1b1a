"""compact: erase what was removed or replaced, and merge small objects.

The corpus is rewritten last. Until then its old rows tell what is left to erase, so a rerun finishes a run that died.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import pyarrow as pa

from ...cluster.runner import Runner
from ...cluster.stage import SECONDS_PER_ROW
from ...corpus import memes, template_links
from ...corpus.changes import write_memes
from ...corpus.erasure import due_for_erasure
from ...corpus.memes import Corpus, MemeFile, spanning
from ...features.store import merging
from ...features.store.layout import Embedding, read_embeddings
from ...features.store.ledger import Ledger
from ...features.store.publish import publish
from ...results.losses import require_whole_corpus
from ...results.models import delete_old_weights
from ...results.removal import erase_removed
from ...results.studies.store import Study, study_names
from ...results.summary import Summary
from ...results.uploads import delete_unneeded_uploads
from ...storage.errors import IncompleteError
from ...storage.lease import lease
from ...storage.log import Log
from ...storage.manifest import Draft, Listing
from ...storage.parquet import row_group_sizes
from ...storage.space import delete_drafts, sizes_of
from ...storage.workspace import Workspace
from ..corpus.pruning import erase_pages
from ..run import ClusterLike, Run, WorkspaceLike
from .erasing import delete_stray_images, erase_copies
from .settings import CompactSettings

_OVERTAKEN = "Another job changed the workspace while it was compacted. Run the command again."


@dataclass(frozen=True)
class CompactSummary(Summary):
    bytes_freed: int
    memes_erased: int
    images_erased: int
    pages_erased: int
    """Archived pages that showed an erased caption."""
    uploads_kept: int
    """Files that unfinished jobs need. They are copies of sources, and may hold what was erased."""

    def __str__(self) -> str:
        erased = f"{self.memes_erased:,} memes, {self.images_erased:,} images and {self.pages_erased:,} archived pages"
        kept = f"\nUnfinished jobs keep {self.uploads_kept:,} uploaded files, until a compaction after their end."
        return f"Erased {erased}, and freed {self.bytes_freed / 1e6:,.1f} MB.{kept * bool(self.uploads_kept)}"


def compact(
    workspace: WorkspaceLike, settings: CompactSettings | None = None, cluster: ClusterLike = None
) -> CompactSummary:
    """Erases for good what `remove` took out of use and what corrections replaced, and merges small objects.

    It waits for the steps that are running, and new ones wait for it. Readers go on as before.

    >>> compact("my-memes", cluster=cluster).memes_erased
    0
    """
    with Run("compact", workspace, settings or CompactSettings(), cluster) as run:
        require_whole_corpus(run.workspace)
        workspace, corpus = run.workspace, Corpus(run.workspace)
        before, draft = _bytes_used(workspace), corpus.manifest.draft()
        erase_removed(workspace)
        pages = erase_pages(run, (erasure := due_for_erasure(corpus)).captions)
        if erasure:
            erase_copies(run, erasure)
        for embedding in read_embeddings(workspace).values():
            _compact_embedding(run, corpus, embedding, erasure.images)
        _compact_corpus(run, corpus, draft)

        for log in [
            Log(workspace, template_links.FOLDER),
            *(Study(workspace, n).answers() for n in study_names(workspace)),
        ]:
            log.merge()
        delete_old_weights(workspace)
        workspace.clear("staging")
        images = len(erasure.images) + delete_stray_images(run, corpus)
        uploads = delete_unneeded_uploads(workspace)
        delete_drafts(workspace)
        freed = max(0, before - _bytes_used(workspace))
        return run.finish(CompactSummary(freed, len(erasure.ids), images, pages, uploads))


def _compact_embedding(run: Run, corpus: Corpus, embedding: Embedding, erased_images: pa.Array) -> None:
    with lease(run.workspace, f"embed-{embedding.name}"):
        ledger = Ledger(run.workspace, embedding)
        runner = run.runner(seconds=SECONDS_PER_ROW * sum(each.rows for each in ledger.book.reservations))
        # The memes' rows go first, because in format 1 they name their templates by rows that may move.
        for axis in embedding.axes:
            _compact_axis(run, runner, merging.Merger(ledger, corpus, axis, erased_images))
        publish(run.workspace, embedding, partial(run.stage, f"publishing {embedding.name}", runner=runner))
        merging.sweep(ledger)


def _compact_axis(run: Run, runner: Runner, merger: merging.Merger) -> None:
    ledger, axis = merger.ledger, merger.axis
    name = f"{axis.embedding.name} {axis.dimension}s".replace("_", " ")
    draft, book, merges = ledger.manifest.draft(), ledger.book, []
    for merge in chain(*run.stage(f"examining {name}", merger.plan, merger.neighbours(), runner=runner)):
        merges.append(replace(merge, first_shard=book.next_shard(axis)))
        if merge.rows:
            book = replace(
                book, extents=book.extents | {axis.dimension: merges[-1].first_shard * axis.shard_rows + merge.rows}
            )
    _commit(draft, book)  # the new rows are taken before they are written, and files of failed commits become unused
    ledger.manifest.refresh()
    if merges:
        if ledger.book != book:
            raise IncompleteError(_OVERTAKEN)
        draft = ledger.manifest.draft()
        replacements = list(chain(*run.stage(f"merging {name}", partial(merger.apply, draft), merges, runner=runner)))
        _commit(draft, merging.with_replaced(book, replacements, loses_rows=True))
        ledger.manifest.refresh()


def _compact_corpus(run: Run, corpus: Corpus, draft: Draft) -> None:
    runner = run.runner(seconds=SECONDS_PER_ROW * corpus.count_rows(corpus.files))
    merged = run.stage("merging memes", partial(_merge_memes, corpus, draft), corpus.batches(), runner=runner)
    _commit(draft, replace(corpus.manifest.content, memes=list(chain(*merged))))
    corpus.manifest.sweep()


def _merge_memes(corpus: Corpus, draft: Draft, batches: Sequence[list[MemeFile]]) -> list[MemeFile]:
    """Returns files with just the batch's memes that are in use. One file that has no others stays."""
    [batch] = batches
    stored = sum(row_group_sizes(corpus.workspace, batch[0].key))
    if len(batch) == 1 and len(corpus.read_batch(batch, [])) == stored <= memes.FILE_ROWS:
        return [replace(batch[0], rows=stored, revises=False)]
    return write_memes(draft, corpus.read_batch(batch), spanning(file.added for file in batch), revises=False)


def _commit(draft: Draft, content: Listing) -> None:
    if not draft.commit(content):
        raise IncompleteError(_OVERTAKEN)


def _bytes_used(workspace: Workspace) -> int:
    """Adds up the objects' sizes, but for those that this very run writes."""
    return sum(size for key, size in sizes_of(workspace).items() if not key.startswith(("leases/", "runs/")))
