"""The workspace's memes: numbered Parquet files that are only ever added to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..storage.errors import InputError
from ..storage.parquet import column_names, next_in_log, parquet_bytes, read_matching, read_parquet
from ..storage.workspace import Workspace
from .revisions import revise
from .schema import MEME


class Corpus:
    """The memes as they stood when this object was made."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.files = workspace.keys("memes")

    def require_memes(self) -> "Corpus":
        if not self.files:
            raise InputError(f"{self._workspace.url} has no memes yet. Add some with `memetrics import`.")
        return self

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Returns each meme's latest revision, with `meme_id` and these columns, or all."""
        revisions = self.revisions(columns)
        latest = is_latest(revisions)
        return revisions if latest.all() else revisions.filter(latest)

    def further_columns(self) -> list[str]:
        """Returns the names of the columns that sources brought, and reads no rows."""
        names = self._workspace.concurrently(partial(column_names, self._workspace), self.files)
        return sorted(set().union(*names).difference(MEME.names))

    def find(self, ids: Iterable[str], columns: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Returns the latest revision of each known id, in the order stored, without reading the whole corpus."""
        wanted, newest_first = pa.array(list(ids), pa.string()), []
        for key in reversed(self.files):  # so that a row which was replaced is never read
            if len(wanted) and len(rows := read_matching(self._workspace, key, "meme_id", wanted, columns)):
                newest_first.append(rows)
                wanted = wanted.filter(pc.invert(pc.is_in(wanted, rows["meme_id"])))
        return {meme["meme_id"]: meme for rows in reversed(newest_first) for meme in rows.to_pylist()}

    def revisions(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Returns every stored row, in the order stored. `meme_id` is always among the columns."""
        wanted = None if columns is None else list(dict.fromkeys(["meme_id", *columns]))
        tables = [read_parquet(self._workspace, key, wanted) for key in self.files]
        types = {name: MEME.field(name).type if name in MEME.names else pa.string() for name in wanted or MEME.names}
        empty = pa.schema(types).empty_table()  # so that a column which no file has is there too
        return pa.concat_tables([empty, *tables], promote_options="default")


def is_latest(revisions: pa.Table) -> NDArray[np.bool_]:
    return np.asarray(~revisions["meme_id"].to_pandas().duplicated(keep="last"))


@dataclass(frozen=True)
class Addition:
    added: int
    revised: int
    conflicts: NDArray[np.bool_]
    """Which of the offered rows were refused, for other captions or another template under a known id."""


def add_memes(workspace: Workspace, offered: pa.Table) -> Addition:
    """Stores the new and changed memes in one object. If another writer gets there first, it starts again."""
    while True:
        corpus = Corpus(workspace)
        changes, added, conflicts = revise(corpus.read(), offered)
        key = next_in_log("memes", corpus.files)
        if not len(changes) or workspace.create(key, parquet_bytes(changes)):
            return Addition(added, len(changes) - added, conflicts)
