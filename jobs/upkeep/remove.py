"""remove: take memes and named things out of use at once. `compact` erases them."""

from contextlib import ExitStack
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.changes import remove_memes, restore_memes
from ...corpus.memes import Corpus, without
from ...features.store.publish import publish_all
from ...results.dependents import dependents_of_memes
from ...results.removal import Named, removed_things
from ...results.summary import Summary
from ...storage.errors import InputError, some_of
from ...storage.workspace import Workspace, upgrade_format
from ..corpus.marks import forget_marks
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

    def __str__(self) -> str:
        if not (self.removed or self.restored):
            return "There is nothing to do: it is so already, or no meme matches."
        what = ", ".join([f"{self.memes:,} meme{'s' * (self.memes != 1)}"] * bool(self.memes) + self.things)
        verb = "remove" if self.removed else "restore"
        lines = [f"Would {verb} {what}. Nothing was changed." if self.dry_run else f"{verb.title()}d {what}."]
        if self.dependents:
            lines += ["What depends on that:", *(f"  {each}" for each in self.dependents)]
        if self.removed and not self.dry_run:
            lines.append(
                "`memetrics compact` erases it for good. Until then, `memetrics remove --undo` brings it back."
            )
        return "\n".join(lines)


def remove(workspace: WorkspaceLike, settings: RemoveSettings) -> RemoveSummary:
    """Takes memes, sets, labels, encoders, experiments and models out of use, and tells what depends on them.

    >>> remove("my-memes", RemoveSettings(ids=["m0-0", "m0-1"], dry_run=True)).removed
    2
    """
    workspace = open_workspace(workspace)
    with ExitStack() as stack:
        run = None if settings.dry_run else stack.enter_context(Run("remove", workspace, settings))
        things = [Named(workspace, kind, name) for kind, name in settings.named()]
        for each in things:
            each.require_known()
        summary = (_undo if settings.undo else _remove)(workspace, settings, things)
        return run.finish(summary) if run else summary


def _remove(workspace: Workspace, settings: RemoveSettings, things: list[Named]) -> RemoveSummary:
    ids, things = _chosen_memes(workspace, settings), [each for each in things if each.is_in_use]
    dependents = [*dependents_of_memes(workspace, ids), *(name for each in things for name in each.dependents())]
    dependents = [name for name in dict.fromkeys(dependents) if name.partition(" (")[0] not in map(str, things)]
    if not settings.dry_run:
        upgrade_format(workspace)
        if len(ids):
            remove_memes(workspace, ids)
        for each in things:
            each.remove()
        publish_all(workspace)
    return RemoveSummary(len(ids) + len(things), 0, len(ids), list(map(str, things)), dependents, settings.dry_run)


def _chosen_memes(workspace: Workspace, settings: RemoveSettings) -> pa.Array:
    corpus = Corpus(workspace)
    ids = _known(corpus, settings.ids + settings.more_ids).chunks
    if settings.where is not None:
        from ...results.expressions.evaluation import matching_memes

        ids += matching_memes(workspace, settings.where, None).ids.chunks
    return pc.unique(pa.chunked_array(ids, pa.string()))


def _known(corpus: Corpus, ids: tuple[str, ...]) -> pa.ChunkedArray:
    """Returns those of the ids that are in use. One that never was raises, as a slip must not pass for a takedown."""
    asked = pa.table({"meme_id": pa.array(ids, pa.string())})
    known = corpus.look_up(asked["meme_id"], [])["meme_id"]
    if unknown := without(without(asked, known), corpus.amendments.ids)["meme_id"].to_pylist():
        raise InputError(f"No meme has the id {some_of(unknown)}, so nothing was changed. Check the ids.")
    return known


def _undo(workspace: Workspace, settings: RemoveSettings, things: list[Named]) -> RemoveSummary:
    corpus = Corpus(workspace)
    _known(corpus, settings.ids + settings.more_ids)
    removed = corpus.amendments.removed
    if things or settings.ids:
        ids = removed.filter(pc.is_in(removed, pa.array(settings.ids + settings.more_ids, pa.string())))
        things = [each for each in things if each.is_removed]
        for each in filter(lambda each: each.is_in_use, things):
            raise InputError(f"There is a new {each.kind} named {each.name!r}, which the old one would overwrite.")
    else:  # what has been erased stays barred
        ids = pc.unique(corpus.revisions([], removed)["meme_id"])
        things = [each for each in removed_things(workspace) if not each.is_in_use]
    if not settings.dry_run:
        if len(ids):
            forget_marks(workspace)  # so that an import can add what has been erased
            restore_memes(workspace, ids)
        for each in things:
            each.restore()
        publish_all(workspace)
    return RemoveSummary(0, len(ids) + len(things), len(ids), list(map(str, things)), [], settings.dry_run)
