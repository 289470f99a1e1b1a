"""Which memes were removed or corrected, and in which version of the corpus. It holds none of their content."""

from dataclasses import dataclass, field
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Ids: TypeAlias = pa.Array | pa.ChunkedArray

_SCHEMA = pa.schema({"meme_id": pa.string(), "removed": pa.int64(), "corrected": pa.int64(), "doubted": pa.int64()})


@dataclass(frozen=True)
class Amendments:
    """A row for each meme whose stored vectors must be checked against the corpus before use."""

    table: pa.Table = field(default_factory=_SCHEMA.empty_table)

    @property
    def ids(self) -> pa.ChunkedArray:
        return self.table["meme_id"]

    @property
    def removed(self) -> pa.ChunkedArray:
        return self.since("removed", -1)

    @property
    def doubtful(self) -> pa.ChunkedArray:
        """The memes that may be absent without being removed: admitted again after erasure, or in a lost file."""
        return self.since("doubted", -1)

    def since(self, change: str, version: int) -> pa.ChunkedArray:
        """Returns the ids of the memes that were `removed`, `corrected` or `doubted` after a version."""
        return self.ids.filter(pc.greater(self.table[change], version))

    def marking(self, ids: Ids, **versions: int | None) -> "Amendments":
        """Returns these amendments with a row for each id, and the versions of its changes set as given."""
        ids = pc.unique(ids).cast(pa.string())
        old = self.table.take(pc.index_in(ids, self.ids))
        columns = {name: old[name] for name in _SCHEMA.names[1:]}
        columns |= {name: pa.repeat(pa.scalar(version, pa.int64()), len(ids)) for name, version in versions.items()}
        others = self.table.filter(pc.invert(pc.is_in(self.ids, ids)))
        return Amendments(pa.concat_tables([others, pa.table({"meme_id": ids, **columns})]))
