"""Adds, corrects and removes memes. Each change is one commit, and starts again if another writer gets there first."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..storage.manifest import Draft
from ..storage.parquet import parquet_bytes, read_parquet, row_group_sizes
from ..storage.workspace import Workspace
from . import memes
from .amendments import Amendments, Ids
from .corrections import correct, corrected_by, without_outdone_guesses
from .memes import AMENDMENTS_FOLDER, FOLDER, Contents, Corpus, MemeFile, Versions, spanning, without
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
        version = corpus.version
        removed = np.asarray(pc.is_in(offered["meme_id"], corpus.amendments.removed))
        allowed = offered.filter(~removed) if removed.any() else offered
        known = corpus.look_up(allowed["meme_id"])
        if replace:
            changes, added, refused = correct(corpus, known, allowed)
        else:
            changes, added, refused = revise(without_outdone_guesses(known, allowed), allowed)
        conflicts = np.zeros(len(offered), bool)
        conflicts[~removed] = refused
        addition = Addition(added, len(changes) - added, conflicts, removed, corrected_by(known, changes))
        if not len(changes):
            return addition
        draft = corpus.manifest.draft()
        if draft.version == version + 1 and _commit_addition(corpus, draft, changes, addition):  # or it was read again
            return addition


def _commit_addition(corpus: Corpus, draft: Draft, changes: pa.Table, addition: Addition) -> bool:
    # A meme that comes back after its erasure or loss may still have a row among the vectors.
    returning = changes["meme_id"].filter(pc.is_in(changes["meme_id"], corpus.amendments.doubtful))
    span = (0 if addition.revised or len(returning) else draft.version, draft.version)
    files = [*corpus.files, *write_memes(draft, changes, span, revises=addition.revised > 0)]
    amendments = corpus.amendments.marking(returning, doubted=None).marking(addition.corrected, corrected=draft.version)
    return _commit(corpus, draft, files, amendments if len(returning) or len(addition.corrected) else None)


def write_memes(draft: Draft, rows: pa.Table, added: Versions, *, revises: bool) -> list[MemeFile]:
    batches = (rows.slice(start, memes.FILE_ROWS) for start in range(0, len(rows), memes.FILE_ROWS))
    return [MemeFile(draft.write(FOLDER, parquet_bytes(batch)), len(batch), added, revises) for batch in batches]


def merged_files(corpus: Corpus, draft: Draft, batch: list[MemeFile]) -> list[MemeFile]:
    """Returns files with just the batch's memes that are in use. One file that has no others stays."""
    stored = sum(row_group_sizes(corpus.workspace, batch[0].key))
    if len(batch) == 1 and len(corpus.read_batch(batch, [])) == stored <= memes.FILE_ROWS:
        return [dataclasses.replace(batch[0], rows=stored, revises=False)]
    return write_memes(draft, corpus.read_batch(batch), spanning(file.added for file in batch), revises=False)


def remove_memes(workspace: Workspace, ids: Ids) -> None:
    """Takes the memes out of use, and keeps later imports from adding them. Their rows stay until compaction."""
    _amend(workspace, lambda amendments, version: amendments.marking(ids, removed=version))


def restore_memes(workspace: Workspace, ids: Ids, erased: Ids) -> None:
    """Undoes `remove_memes`. Those that are `erased` can then be imported again, and count as corrected."""

    def restore(amendments: Amendments, version: int) -> Amendments:
        return amendments.marking(ids, removed=None).marking(erased, removed=None, doubted=version, corrected=version)

    _amend(workspace, restore)


def give_up_files(workspace: Workspace, lost: Sequence[str], used: Ids) -> None:
    """Goes on without some lost files. Of the `used` memes, those that this may affect are put in doubt."""
    while True:
        corpus = Corpus(workspace)
        draft = corpus.manifest.draft()
        files = [file for file in corpus.files if file.key not in lost]
        if corpus.manifest.content.amendments in lost:
            amendments = Amendments().marking(used, doubted=draft.version)
        else:
            absent = pa.table({"meme_id": used})
            for file in files:
                absent = without(absent, read_parquet(workspace, file.key, ["meme_id"])["meme_id"])
            amendments = corpus.amendments.marking(absent["meme_id"], doubted=draft.version)
        if _commit(corpus, draft, files, amendments):
            return


def _amend(workspace: Workspace, change: Callable[[Amendments, int], Amendments]) -> None:
    while True:
        corpus = Corpus(workspace)
        draft = corpus.manifest.draft()
        if _commit(corpus, draft, corpus.files, change(corpus.amendments, draft.version)):
            return


def _commit(corpus: Corpus, draft: Draft, files: list[MemeFile], amendments: Amendments | None) -> bool:
    key = draft.write(AMENDMENTS_FOLDER, parquet_bytes(amendments.table)) if amendments else None
    is_committed = draft.commit(Contents(files, key or corpus.manifest.content.amendments))
    if key or not is_committed:
        corpus.manifest.sweep()
    return is_committed
