"""set: the memes that meet a condition, or a random sample of them, kept under a name."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...corpus.sets import read_set, require_free_name, write_set
from ...results.expressions.evaluation import matching_memes
from ...results.summary import Summary
from ...storage.errors import InputError
from ...storage.workspace import Workspace
from ..run import Run, WorkspaceLike
from .settings import SetSettings


@dataclass(frozen=True)
class SetSummary(Summary):
    name: str
    memes: int
    matched: int
    """The memes that met the conditions, before any sample was drawn."""
    undecided: int
    """The memes for which the expression was null."""

    def __str__(self) -> str:
        drawn = f", drawn from {self.matched:,}" if self.memes < self.matched else ""
        return f"The set {self.name!r} has {self.memes:,} memes{drawn}.{_nulls(self.undecided)}"


def make_set(workspace: WorkspaceLike, settings: SetSettings) -> SetSummary:
    """Stores the chosen memes as a set, in place of one that was made this way under the same name.

    >>> make_set("my-memes", SetSettings(name="few", where="template IN ('t0', 't1')", sample=5)).memes
    5
    """
    with Run("set", workspace, settings) as run:
        require_free_name(run.workspace, settings.name, "set")
        matches = matching_memes(run.workspace, "true" if settings.where is None else settings.where, settings.set)
        ids = matches.ids
        if not len(ids):
            raise InputError(_explain_empty(run.workspace, settings, matches.undecided))
        size = _sample_size(run.workspace, settings)
        if size is not None:
            ids = _sample(ids, size, settings.seed)
        write_set(run.workspace, settings.name, ids, {"settings": settings.model_dump(mode="json")})
        return run.finish(SetSummary(settings.name, len(ids), len(matches.ids), matches.undecided))


def _sample_size(workspace: Workspace, settings: SetSettings) -> int | None:
    if settings.sample_like is None:
        return settings.sample
    size = len(read_set(workspace, settings.sample_like))
    if not size:
        raise InputError(f"The set {settings.sample_like!r} is empty. Choose another with --sample-like.")
    return size


def _sample(ids: pa.ChunkedArray, size: int, seed: int) -> pa.ChunkedArray:
    if size > len(ids):
        raise InputError(f"A sample of {size:,} cannot be drawn from {len(ids):,} memes. Ask for fewer, or match more.")
    # Sorted first, so that the order of import has no say.
    return ids.sort().take(np.sort(np.random.default_rng(seed).permutation(len(ids))[:size]))


def _explain_empty(workspace: Workspace, settings: SetSettings, undecided: int) -> str:
    if settings.set and not len(read_set(workspace, settings.set)):
        return f"The set {settings.set!r} is empty. Choose another with --set."
    scope = f" of the set {settings.set!r}" if settings.set else ""
    return f"No meme{scope} matches, so nothing was stored.{_nulls(undecided)} Check the values, and their case."


def _nulls(count: int) -> str:
    return f" Left out {count:,} memes that lack a value which the expression needs." if count else ""
