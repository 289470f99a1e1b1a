"""Which results would come out differently today, and what rests on what. Both follow from the kinds' inputs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.kind import Kind
from ..features.cache import Cache
from ..features.inputs import NOT_RECORDED, Present, scope_of_memes
from ..storage.errors import DamagedError, InputError
from ..storage.workspace import Workspace
from .kinds import KINDS
from .studies.analyses import ANSWERS
from .training.by_value import COLUMN

Thing = tuple[Kind, str]
"""A kind, and the name of one."""


@dataclass(frozen=True)
class Stale:
    kind: str
    name: str
    why: str
    """Words that follow "It was made", such as "on labels since REPLACED"."""
    command: str

    def __str__(self) -> str:
        state = "UNCHECKED" if self.why == NOT_RECORDED else "STALE"
        return f"{state}: the {self.kind} {self.name!r}, made {self.why}. Run `{self.command}` again."


def present_of(workspace: Workspace) -> Present:
    """Returns the workspace's inputs of every kind, as they stand."""
    return Present(Cache(workspace), {"answers": ANSWERS, "column": COLUMN})


def find_stale(workspace: Workspace) -> list[Stale]:
    present = present_of(workspace)
    stale = []
    for kind in KINDS:
        if kind.renewed_by is None:
            continue
        for name in kind.names(workspace):
            with suppress(DamagedError, InputError):  # a damaged one says so when it is used
                why = present.why_stale(kind.inputs(workspace, name))
                if why:
                    stale.append(Stale(kind.name, name, why, f"memetrics {kind.renewed_by}"))
    return stale


def dependents_of(workspace: Workspace, things: Sequence[Thing]) -> list[str]:
    """Names the other things that were made from any of these."""
    if not things:
        return []
    wanted = {(kind.name, name) for kind, name in things}
    dependents = []
    for kind, name in _possible_dependents(workspace, things):
        with suppress(DamagedError, InputError):  # which may be why something is removed
            if any((each.kind, each.name) in wanted for each in kind.inputs(workspace, name)):
                dependents.append(kind.describe(name))
    return dependents


def dependents_of_memes(workspace: Workspace, ids: pa.Array | pa.ChunkedArray, but: Sequence[Thing] = ()) -> list[str]:
    """Names each thing that has any of these memes, with how many."""
    if not len(ids):
        return []
    present = present_of(workspace)
    dependents = []
    for kind, name in _possible_dependents(workspace, but):
        with suppress(DamagedError, InputError, KeyError):  # the last, for a user's own table among ours
            count = pc.sum(pc.is_in(ids, _memes_of(present, kind, name).cast(pa.string()))).as_py()
            if count:
                dependents.append(f"{kind.describe(name)} ({count:,} of them)")
    return dependents


def _possible_dependents(workspace: Workspace, but: Sequence[Thing]) -> list[Thing]:
    """Lists the things whose kinds declare inputs or members. Some of the other kinds have very many keys."""
    kinds = [kind for kind in KINDS if (type(kind).inputs, type(kind).members) != (Kind.inputs, Kind.members)]
    return [(kind, name) for kind in kinds for name in kind.names(workspace) if (kind, name) not in but]


def _memes_of(present: Present, kind: Kind, name: str) -> pa.Array | pa.ChunkedArray:
    members = kind.members(present.workspace, name)
    if members is not None:
        return members
    scope = scope_of_memes(kind.inputs(present.workspace, name))
    return present.listed(scope)["meme_id"] if scope else pa.array([], pa.string())
