"""Named selections of memes."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.errors import InputError, suggest
from ..storage.parquet import parquet_bytes, read_note, read_parquet
from ..storage.workspace import Workspace, digest
from .memes import Corpus, without

SET_MAKERS = ("filters", "labels", "identifications")
"""The folders in which each table comes with a set of its name."""


def names_in(workspace: Workspace, folder: str) -> list[str]:
    return [PurePosixPath(key).stem for key in workspace.keys(folder) if key.endswith(".parquet")]


def set_key(name: str) -> str:
    return f"sets/{name}.parquet"


def require_free_name(workspace: Workspace, name: str, own: str) -> None:
    """Refuses a name that another kind of set has taken. `own` is one of `SET_MAKERS`, `set` or `suggest`."""
    for rivals in SET_MAKERS:
        if rivals != own and workspace.exists(f"{rivals}/{name}.parquet"):
            raise InputError(f"The set {name!r} belongs to the {rivals} of that name. Choose another name.")
    if (note := read_note(workspace, set_key(name))) and (maker := note.get("maker", "set")) != own:
        raise InputError(f"The set {name!r} was made by `memetrics {maker}`. Choose another name.")


def write_set(workspace: Workspace, name: str, ids: pa.ChunkedArray, note: Any = None) -> None:
    """Stores a set. The note says how it was made, if no filter, labels or identification of its name does."""
    workspace.write(set_key(name), parquet_bytes(pa.table({"meme_id": ids}), note))


def read_set(workspace: Workspace, name: str) -> pa.Array:
    """Returns the ids in a set, less those of memes that have been removed."""
    try:
        listed = read_parquet(workspace, set_key(name))
    except FileNotFoundError:
        raise InputError(
            f"There is no set {name!r}. {suggest(name, names_in(workspace, 'sets'))} "
            "Sets come from `memetrics set`, `filter`, `labels` and `identify`."
        ) from None
    return without(listed, Corpus(workspace).gone())["meme_id"].combine_chunks()


def set_digest(workspace: Workspace, name: str) -> str:
    return digest(read_set(workspace, name).sort().to_pylist())


def within(workspace: Workspace, name: str | None, rows: pa.Table) -> pa.Table:
    """Returns the rows whose meme is in the named set, or all rows if there is no name."""
    return rows if name is None else rows.filter(pc.is_in(rows["meme_id"], read_set(workspace, name)))


def select_memes(workspace: Workspace, name: str | None, columns: Sequence[str]) -> pa.Table:
    return within(workspace, name, Corpus(workspace).require_memes().read(columns))
