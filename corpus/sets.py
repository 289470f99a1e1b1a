"""Named selections of memes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.errors import DamagedError, InputError, suggest
from ..storage.parquet import parquet_bytes, read_note, read_parquet
from ..storage.workspace import Workspace
from .erasure import Eraser
from .kind import Kind
from .memes import Corpus, without

SET_MAKERS = ("filters", "labels", "identifications")
"""The folders in which each table comes with a set of its name."""


class Sets(Kind):
    name = "set"
    patterns = ("sets/{name}.parquet",)
    remedy = "run the filter, set, labels, suggest, diagnose or identify command that made it"
    is_dispensable = True
    removed_with = ("set", "labels")

    def erase(self, eraser: Eraser) -> None:
        """A set's note has the expression that made it."""
        workspace = eraser.workspace
        for key in self.keys(workspace):
            note = read_note(workspace, key)
            blanked = eraser.erasure.captions.blanked(note)
            if blanked != note:
                workspace.write(key, parquet_bytes(read_parquet(workspace, key), blanked))

    def members(self, workspace: Workspace, name: str) -> pa.Array | None:
        is_named_as_labels = workspace.exists(f"labels/{name}.parquet")
        return None if is_named_as_labels else read_set(workspace, name)


SETS = Sets()


def require_free_name(workspace: Workspace, name: str, own: str) -> None:
    """Refuses a name that another kind of set has taken. `own` is one of `SET_MAKERS`, or the command's name."""
    for rivals in SET_MAKERS:
        if rivals != own and workspace.exists(f"{rivals}/{name}.parquet"):
            raise InputError(f"The set {name!r} belongs to the {rivals} of that name. Choose another name.")
    if own == "labels":
        _require_no_users_table(workspace, f"labels/{name}.parquet")
    note = read_note(workspace, SETS.key(name))
    maker = note.get("maker", "set") if note else own
    if maker != own:
        raise InputError(f"The set {name!r} was made by the {maker} command. Choose another name.")


def _require_no_users_table(workspace: Workspace, key: str) -> None:
    """Stored labels always have a note. A table without one may be the very file that is being read."""
    with suppress(DamagedError):  # to store labels again is how damaged ones are mended
        if workspace.exists(key) and read_note(workspace, key) is None:
            raise InputError(f"{workspace.url_of(key)} was not written by memetrics. Choose another name, or move it.")


def write_set(workspace: Workspace, name: str, ids: pa.ChunkedArray, note: Any = None) -> None:
    """Stores a set. The note says how it was made, if no filter, labels or identification of its name does."""
    workspace.write(SETS.key(name), parquet_bytes(pa.table({"meme_id": ids}), note))


def read_set(workspace: Workspace, name: str) -> pa.Array:
    """Returns the ids in a set, less those of memes that have been removed."""
    try:
        listed = read_parquet(workspace, SETS.key(name))
    except FileNotFoundError:
        raise InputError(
            f"There is no set {name!r}. {suggest(name, SETS.names(workspace))} "
            "Sets come from the commands set, filter, labels and identify."
        ) from None
    if "meme_id" not in listed.column_names:
        raise InputError(f"{workspace.url_of(SETS.key(name))} has no column meme_id, so it is no set. Move it.")
    return without(listed, Corpus(workspace).gone())["meme_id"].combine_chunks()


def within(workspace: Workspace, name: str | None, rows: pa.Table) -> pa.Table:
    """Returns the rows whose meme is in the named set, or all rows if there is no name."""
    return rows if name is None else rows.filter(pc.is_in(rows["meme_id"], read_set(workspace, name)))


def select_memes(workspace: Workspace, name: str | None, columns: Sequence[str]) -> pa.Table:
    return within(workspace, name, Corpus(workspace).require_memes().read(columns))
