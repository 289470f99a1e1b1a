"""Adds, corrects and removes memes. Each change is one commit, and starts again if another writer gets there first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..storage.manifest import Draft
from ..storage.parquet import parquet_bytes
from ..storage.workspace import Workspace
from . import memes
from .amendments import Amendments, Ids
from .corrections import correct
from .memes import AMENDMENTS_FOLDER, FOLDER, Contents, Corpus, MemeFile, Versions
from .revisions import revise


@dataclass(frozen=True)
class Addition:
    added: int
    revised: int
    conflicts: NDArray[np.bool_]
    """Which of the offered rows were refused, for other captions or another template under a known id."""
    removed: NDArray[np.bool_]
    """Which were passed over, as their meme has been removed."""
    corrected: pa.ChunkedArray
    """The ids of the memes that got another caption, template or image."""


def add_memes(workspace: Workspace, offered: pa.Table, *, replace: bool = False) -> Addition:
    """Stores the new and changed memes. With `replace`, a known meme takes whatever captions and images are offered."""
    while True:
        corpus = Corpus(workspace)
        version, amendments = corpus.version, corpus.amendments
        removed = np.asarray(pc.is_in(offered["meme_id"], amendments.removed))
        allowed = offered.filter(~removed) if removed.any() else offered
        known, conflicts = corpus.look_up(allowed["meme_id"]), np.zeros(len(offered), bool)
        changes, added, conflicts[~removed], corrected = (
            correct(corpus, known, allowed) if replace else (*revise(known, allowed), known["meme_id"][:0])
        )
        addition = Addition(added, len(changes) - added, conflicts, removed, corrected)
        if not len(changes):
            return addition
        if (draft := corpus.manifest.draft()).version != version + 1:  # it has been read again since
            continue
        # A meme that comes back after its erasure or loss may still have a row among the vectors.
        is_known = addition.revised or pc.any(pc.is_in(changes["meme_id"], amendments.ids)).as_py()
        span = (0 if is_known else draft.version, draft.version)
        files = [*corpus.files, *write_memes(draft, changes, span, revises=addition.revised > 0)]
        marked = amendments.marking(corrected, corrected=draft.version) if len(corrected) else None
        if _commit(corpus, draft, files, marked):
            return addition


def write_memes(draft: Draft, rows: pa.Table, added: Versions, *, revises: bool) -> list[MemeFile]:
    batches = (rows.slice(start, memes.FILE_ROWS) for start in range(0, len(rows), memes.FILE_ROWS))
    return [MemeFile(draft.write(FOLDER, parquet_bytes(batch)), len(batch), added, revises) for batch in batches]


def remove_memes(workspace: Workspace, ids: Ids) -> None:
    """Takes the memes out of use, and keeps later imports from adding them. Their rows stay until compaction."""
    _amend(workspace, lambda amendments, version: amendments.marking(ids, removed=version))


def restore_memes(workspace: Workspace, ids: Ids) -> None:
    """Undoes `remove_memes`. A meme that has been erased can then be imported again."""
    _amend(workspace, lambda amendments, version: amendments.marking(ids, removed=None, doubted=version))


def give_up_files(workspace: Workspace, lost: Sequence[str], used: Ids) -> None:
    """Goes on without some lost files. Of the `used` memes, those that this may affect are put in doubt."""
    while True:
        corpus = Corpus(workspace)
        draft, amendments = corpus.manifest.draft(), corpus.manifest.content.amendments
        files = [file for file in corpus.files if file.key not in lost]
        if amendments in lost:
            corpus.manifest.content, affected = Contents(files), used
        else:
            corpus.manifest.content = Contents(files, amendments)
            affected = memes.without(pa.table({"meme_id": used}), corpus.look_up(used, [])["meme_id"])["meme_id"]
        marked = corpus.amendments.marking(affected, doubted=draft.version)
        if _commit(corpus, draft, files, marked):
            return


def _amend(workspace: Workspace, change: Callable[[Amendments, int], Amendments]) -> None:
    while True:
        draft = (corpus := Corpus(workspace)).manifest.draft()
        if _commit(corpus, draft, corpus.files, change(corpus.amendments, draft.version)):
            return


def _commit(corpus: Corpus, draft: Draft, files: list[MemeFile], amendments: Amendments | None) -> bool:
    key = draft.write(AMENDMENTS_FOLDER, parquet_bytes(amendments.table)) if amendments else None
    is_committed = draft.commit(Contents(files, key or corpus.manifest.content.amendments))
    if key or not is_committed:
        corpus.manifest.sweep()
    return is_committed
