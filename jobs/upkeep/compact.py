"""compact: erase what was removed or replaced, and merge small objects.

The corpus is rewritten after the other kinds have erased their copies. Until then its old rows tell what is left to
erase, so a rerun finishes a run that died.
"""

from dataclasses import dataclass
from functools import partial

from ...corpus.erasure import Eraser, Erasure
from ...corpus.memes import Corpus
from ...corpus.stored_images import IMAGES, delete_images
from ...corpus.web.archive_files import PAGES
from ...features.store.layout import read_embeddings
from ...results.bookkeeping import UNFINISHED_ERASURE
from ...results.erasing import due_for_erasure, erasure_of, stray_images
from ...results.kinds import KINDS, is_owned, top_level_names
from ...results.losses import require_whole_corpus
from ...results.removal import removed_things
from ...results.summary import Summary
from ...results.uploads import UPLOADS
from ...storage.old_versions import delete_old_versions
from ...storage.space import delete_half_written, sizes_of
from ...storage.workspace import Workspace
from ..run import ClusterLike, Run, WorkspaceLike
from .rewriting import rewrite_corpus, rewrite_embedding
from .settings import CompactSettings


@dataclass(frozen=True)
class CompactSummary(Summary):
    bytes_freed: int
    memes_erased: int
    images_erased: int
    pages_erased: int
    """Archived pages that showed an erased caption."""
    uploads_kept: int
    """Files that unfinished jobs need. They are copies of sources, and may hold what was erased."""
    old_versions_erased: int
    """Earlier versions of objects, in a bucket that keeps them."""
    notes: list[str]
    """Copies that stay, and why."""

    def __str__(self) -> str:
        erased = f"{self.memes_erased:,} memes, {self.images_erased:,} images and {self.pages_erased:,} archived pages"
        lines = [f"Erased {erased}, and freed {self.bytes_freed / 1e6:,.1f} MB."]
        if self.old_versions_erased:
            lines.append(f"Deleted {self.old_versions_erased:,} earlier versions of objects from the bucket.")
        if self.uploads_kept:
            lines.append(
                f"Unfinished jobs keep {self.uploads_kept:,} uploaded files, until a compaction after their end."
            )
        return "\n".join([*lines, *self.notes])


def compact(
    workspace: WorkspaceLike, settings: CompactSettings | None = None, cluster: ClusterLike = None
) -> CompactSummary:
    """Erases for good what `remove` took out of use and what corrections replaced, and merges small objects.

    It waits for the steps that are running, and new ones wait for it. Readers go on as before.

    >>> compact("my-memes", cluster=cluster).memes_erased
    0
    """
    with Run("compact", workspace, settings or CompactSettings(), cluster) as run:
        workspace = run.workspace
        require_whole_corpus(workspace)
        corpus = Corpus(workspace)
        draft = corpus.manifest.draft()
        sizes_before = _sizes(workspace)
        memes_erased = len(corpus.revisions([], corpus.amendments.removed)["meme_id"].unique())

        erasure = _begin_erasure(corpus)
        eraser = Eraser(workspace, erasure or Erasure(), run.over_objects)
        if erasure:
            for kind in KINDS:
                kind.erase(eraser)
        for embedding in read_embeddings(workspace).values():
            rewrite_embedding(run, corpus, embedding, eraser.erasure.images)
        rewrite_corpus(run, corpus, draft)
        _tidy(corpus)
        old_versions = _end_erasure(workspace)

        sizes_after = _sizes(workspace)
        deleted = sizes_before.keys() - sizes_after.keys()
        summary = CompactSummary(
            bytes_freed=max(0, sum(sizes_before.values()) - sum(sizes_after.values())),
            memes_erased=memes_erased,
            images_erased=sum(map(IMAGES.owns, deleted)),
            pages_erased=sum(map(PAGES.owns, deleted)),
            uploads_kept=sum(map(UPLOADS.owns, sizes_after)),
            old_versions_erased=old_versions,
            notes=eraser.notes,
        )
        return run.finish(summary)


def _begin_erasure(corpus: Corpus) -> Erasure | None:
    """Returns what is to be erased, if anything. A mark stays until all is done, also in the bucket's old versions."""
    workspace = corpus.workspace
    erasure = due_for_erasure(corpus)
    if erasure is None and workspace.exists(UNFINISHED_ERASURE):
        erasure = erasure_of(corpus, {}, None, set())
    if erasure or removed_things(workspace):
        workspace.write(UNFINISHED_ERASURE, b"{}\n")
    return erasure


def _tidy(corpus: Corpus) -> None:
    """Merges the logs, and deletes what nothing needs."""
    workspace = corpus.workspace
    delete_images(workspace, stray_images(corpus))  # first, since leftovers tell which these are
    for kind in KINDS:
        for log in kind.logs(workspace):
            log.merge()
        workspace.delete_many(kind.leftovers(workspace))
    delete_half_written(workspace, top_level_names())


def _end_erasure(workspace: Workspace) -> int:
    if not workspace.exists(UNFINISHED_ERASURE):
        return 0
    old_versions = delete_old_versions(workspace, is_owned)
    workspace.delete(UNFINISHED_ERASURE)
    return old_versions


def _sizes(workspace: Workspace) -> dict[str, int]:
    """Returns the size of each object by its key, but for those that this very run writes."""
    by_folder = workspace.concurrently(partial(sizes_of, workspace), top_level_names() - {"leases", "runs"})
    return {key: size for sizes in by_folder for key, size in sizes.items()}
