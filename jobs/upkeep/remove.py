"""remove: take memes and named things out of use at once. `compact` erases them."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.changes import remove_memes, restore_memes
from ...corpus.erasure import ERASED
from ...corpus.memes import Corpus, without
from ...corpus.stored_images import IMAGE_COLUMNS, image_key
from ...features.store.publish import publish_all
from ...results.import_marks import IMPORT_MARKS
from ...results.losses import require_whole_corpus
from ...results.removal import Named, removed_things
from ...results.staleness import dependents_of, dependents_of_memes
from ...results.summary import Summary
from ...storage.errors import InputError, some_of
from ...storage.workspace import Workspace
from ..run import Run, WorkspaceLike, open_workspace
from .settings import RemoveSettings


@dataclass(frozen=True)
class RemoveSummary(Summary):
    removed: int
    """The memes and the named things together. In a dry run, those that it would remove."""
    restored: int
    memes: int
    things: list[str]
    dependents: list[str]
    """What rests on them, and stays."""
    dry_run: bool
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        if not (self.removed or self.restored):
            return "\n".join(self.notes) or "There is nothing to do: it is so already, or no meme matches."
        parts = list(self.things)
        if self.memes:
            parts.insert(0, "1 meme" if self.memes == 1 else f"{self.memes:,} memes")
        what = ", ".join(parts)
        verb = "remove" if self.removed else "restore"
        lines = [f"Would {verb} {what}. Nothing was changed." if self.dry_run else f"{verb.title()}d {what}."]
        if self.dependents:
            lines += ["What depends on that:", *(f"  {each}" for each in self.dependents)]
        if self.removed and not self.dry_run:
            lines.append(
                "`memetrics compact` erases it for good. Until then, `memetrics remove --undo` brings it back."
            )
        return "\n".join([*lines, *self.notes])


def remove(workspace: WorkspaceLike, settings: RemoveSettings) -> RemoveSummary:
    """Takes memes, sets, labels, encoders, experiments and models out of use, and tells what depends on them.

    >>> remove("my-memes", RemoveSettings(ids=["m0-0", "m0-1"], dry_run=True)).removed
    2
    """
    remove_or_undo = _undo if settings.undo else _remove
    if settings.dry_run:
        return remove_or_undo(open_workspace(workspace), settings)
    # The condition describes what is to be erased, so it stays out of the run's record.
    recorded = settings.model_copy(update={"where": ERASED}) if settings.where else settings
    with Run("remove", workspace, recorded) as run:
        return run.finish(remove_or_undo(run.workspace, settings))


def _named_things(workspace: Workspace, settings: RemoveSettings) -> list[Named]:
    things = [Named(workspace, option, name) for option, name in settings.named()]
    for each in things:
        each.require_known()
    return things


def _remove(workspace: Workspace, settings: RemoveSettings) -> RemoveSummary:
    things = [each for each in _named_things(workspace, settings) if each.is_in_use]
    ids = _chosen_memes(workspace, settings)
    going = [(kind, each.name) for each in things for kind in each.parts]
    dependents = [*dependents_of_memes(workspace, ids, going), *dependents_of(workspace, going)]
    if not settings.dry_run:
        if len(ids):
            require_whole_corpus(workspace)
            remove_memes(workspace, ids)
        for each in things:
            each.remove()
        publish_all(workspace)
    return RemoveSummary(len(ids) + len(things), 0, len(ids), list(map(str, things)), dependents, settings.dry_run)


def _chosen_memes(workspace: Workspace, settings: RemoveSettings) -> pa.Array:
    corpus = Corpus(workspace)
    ids = _removable(corpus, settings.all_ids).chunks
    if settings.where is not None:
        from ...results.expressions.evaluation import matching_memes

        ids += matching_memes(workspace, settings.where, None).ids.chunks
    return pc.unique(pa.chunked_array(ids, pa.string()))


def _removable(corpus: Corpus, ids: tuple[str, ...]) -> pa.ChunkedArray:
    """Returns those of the ids that are not removed. An unknown one raises: a slip must not pass for a takedown."""
    asked = pa.table({"meme_id": pa.array(ids, pa.string())})
    others = without(asked, corpus.amendments.ids)
    unknown = without(others, corpus.look_up(others["meme_id"], [])["meme_id"])["meme_id"].to_pylist()
    if unknown:
        corpus.require_memes()
        raise InputError(f"No meme has the id {some_of(unknown)}, so nothing was changed. Check the ids.")
    return without(asked, corpus.amendments.removed)["meme_id"]


def _undo(workspace: Workspace, settings: RemoveSettings) -> RemoveSummary:
    things = _named_things(workspace, settings)
    corpus = Corpus(workspace)
    _removable(corpus, settings.all_ids)
    named = corpus.amendments.removed
    if things or settings.ids:
        named = named.filter(pc.is_in(named, pa.array(settings.all_ids, pa.string())))
        things = [each for each in things if each.is_removed]
        for each in things:
            if each.has_namesake:
                raise InputError(f"Restoring {each} would overwrite a newer thing of that name. Remove that first.")
    else:
        things = [each for each in removed_things(workspace) if not each.has_namesake]
    stored = corpus.revisions(IMAGE_COLUMNS, named)
    ids = pc.unique(stored["meme_id"])
    erased = named.filter(pc.invert(pc.is_in(named, ids))) if settings.ids else named[:0]  # others stay barred
    notes = []
    if len(erased):
        notes.append(f"{len(erased):,} of the memes have been erased. They may now be imported again.")
    if not _has_images(workspace, stored):
        notes.append("A compaction that was cut short has erased images of theirs. Import their source with --again.")
    if not settings.dry_run:
        if len(ids) or len(erased):
            IMPORT_MARKS.delete(workspace)  # so that an import can add what has been erased
            restore_memes(workspace, ids, erased)
        for each in things:
            each.restore()
        publish_all(workspace)
    return RemoveSummary(0, len(ids) + len(things), len(ids), list(map(str, things)), [], settings.dry_run, notes)


def _has_images(workspace: Workspace, memes: pa.Table) -> bool:
    images = {image for name in IMAGE_COLUMNS for image in memes[name].drop_null().to_pylist()}
    return all(workspace.concurrently(workspace.exists, map(image_key, images)))
