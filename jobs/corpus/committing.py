"""Adds an import's entries to the corpus, a batch and a commit at a time, and keeps count of what became of them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from ...cluster.stage import nearly_all
from ...corpus.changes import add_memes
from ...corpus.memes import Corpus
from ...corpus.rejects import Naming, Reject, keep_rejects
from ...corpus.schema import FILE, MEME, with_columns
from ...corpus.sources.entries import ENTRY, Entry
from ...corpus.sources.ids import ids_in_workspace
from ...corpus.stored_images import IMAGE_COLUMNS, SPARE_IMAGES
from ...storage.errors import InputError, quoted, some_of
from ...storage.workspace import Workspace, digest
from .correcting import after_correcting
from .settings import ImportSettings


@dataclass
class Intake:
    """What one source has brought so far."""

    workspace: Workspace
    settings: ImportSettings
    added: int = 0
    revised: int = 0
    repeats: int = 0
    passed_over: int = 0
    captioned: int = 0
    rejects: list[Reject] = field(default_factory=list)
    spare_images: set[str] = field(default_factory=set)
    """Those that were stored for rows which were not taken."""
    ids: list[pa.Array] = field(default_factory=list)
    """Of the accepted memes, if their captions are to be read."""
    corrected: list[pa.Array] = field(default_factory=list)
    further: dict[str, str] = field(default_factory=dict)
    """Each further column, with one of its cells."""

    def take(self, batches: Callable[[list[str]], Iterator[pa.Table]], rows: int) -> list[str]:
        """Commits the batches, unless nearly all their rows are unusable. Returns what is worth telling."""
        usable = accumulate(entries["_problem"].null_count for entries in batches([]))
        if all(nearly_all(rows - so_far, rows) for so_far in usable):
            for entries in batches([]):
                self._reject_unusable(entries)
            cause = f"{len(self.rejects):,} of {rows:,} rows are unusable, so none was imported."
            raise InputError("\n".join([cause, *self._keep_rejects()]))
        notes: list[str] = []
        for entries in batches(notes):
            self._commit(entries)
        notes += self._keep_rejects()
        if nearly_all(len(self.rejects), rows) and not self.added + self.revised:
            raise InputError("\n".join([f"{len(self.rejects):,} of {rows:,} rows were refused.", *notes]))
        return notes + self._conclude()

    def _reject_unusable(self, entries: pa.Table) -> pa.Table:
        """Returns the usable entries."""
        if entries["_problem"].null_count == len(entries):
            return entries
        unusable = pc.is_valid(entries["_problem"])
        self.rejects += (_reject(entry, entry["_problem"]) for entry in _one_by_one(entries.filter(unusable)))
        self._note_images(entries.filter(unusable))
        return entries.filter(pc.invert(unusable))

    def _note_images(self, untaken: pa.Table) -> None:
        for name in IMAGE_COLUMNS:
            self.spare_images.update(untaken[name].drop_null().to_pylist())

    def _commit(self, entries: pa.Table) -> None:
        usable = self._reject_unusable(entries)
        corpus = Corpus(self.workspace)
        memes = usable.drop_columns([name for name in ENTRY.names if name not in MEME.names])
        memes = with_columns(memes, {"meme_id": ids_in_workspace(corpus, usable, self.settings.id_prefix)})
        addition = add_memes(self.workspace, memes, replace=self.settings.replace)
        self.rejects += self._conflicts(corpus, usable.filter(addition.conflicts))
        self._note_images(usable.filter(addition.conflicts | addition.removed))

        accepted = memes.select(["meme_id", "boxes"]).filter(~addition.conflicts & ~addition.removed)
        self.added += addition.added
        self.revised += addition.revised
        self.repeats += len(accepted) - pc.count_distinct(accepted["meme_id"]).as_py()
        self.passed_over += int(addition.removed.sum())
        self.captioned += pc.count(accepted["boxes"]).as_py()
        if self.settings.read_captions:
            self.ids += accepted["meme_id"].chunks
        self.corrected += addition.corrected.chunks
        for name in memes.column_names[len(MEME) :]:
            self.further[name] = self.further.get(name) or pc.first(memes[name]).as_py() or ""

    def _keep_rejects(self) -> list[str]:
        SPARE_IMAGES.note(self.workspace, self.spare_images)
        naming = Naming(self.settings.id_prefix, self.settings.columns)
        return keep_rejects(self.workspace, f"import-{digest(str(self.settings.source))}", self.rejects, naming)

    def _conclude(self) -> list[str]:
        """Withdraws what corrections have outdated, and returns what is worth telling."""
        notes = []
        corrected = pa.chunked_array(self.corrected, pa.string())
        if self.passed_over:
            notes.append(
                f"Passed over {self.passed_over:,} rows of removed memes. `memetrics remove --undo --id ID` admits one."
            )
        if self.settings.replace and self.added:
            notes.append("A row corrects the meme that has its id. Rows with other ids, or none, were added.")
        if self.settings.replace or len(corrected):
            notes += after_correcting(self.workspace, corrected)
        if self.repeats:
            notes.append(f"{self.repeats:,} rows repeat an earlier row's meme. The last one's counts were kept.")
        further = [name for name in self.further if name != FILE]
        if further:
            notes.append(
                f"Kept as further columns: {some_of(further, 12)}. If one holds a field, name it with --column."
            )
        return notes

    def _conflicts(self, corpus: Corpus, entries: pa.Table) -> Iterator[Reject]:
        corrected = set(corpus.amendments.since("corrected", 0).to_pylist())
        advice = "to keep both, import with --id-prefix" + (
            "" if self.settings.replace else ", and to correct it, with --replace"
        )
        for entry in _one_by_one(entries):
            reason = f"the id {quoted(entry['meme_id'])} is taken by a meme with other captions or another template"
            reject = _reject(entry, f"{reason}; {advice}")
            # Such a row most likely has the old caption, which may have been erased.
            yield replace(reject, row="{}") if self.settings.id_prefix + entry["meme_id"] in corrected else reject


def _one_by_one(entries: pa.Table) -> Iterator[Entry]:
    return (entry for batch in entries.to_batches(10_000) for entry in batch.to_pylist())


def _reject(entry: Entry, reason: str) -> Reject:
    content = {key: value for key, value in entry.items() if value is not None and not key.startswith("_")}
    return Reject(entry["_file"], entry["_line"], reason, entry["_row"] or json.dumps(content, ensure_ascii=False))
