"""Rows that could not be used, kept with where they stood and why."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pyarrow as pa

from ..storage.parquet import parquet_bytes
from ..storage.tables import Row
from ..storage.workspace import Workspace


@dataclass(frozen=True)
class Reject:
    file: str
    line: int | None
    reason: str
    row: str
    """The row's content, as JSON."""

    @classmethod
    def of(cls, file: str, row: Row, reason: str) -> "Reject":
        return cls(file, row.line, reason, json.dumps(row.cells, ensure_ascii=False))

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.reason}" if self.line else f"{self.file}: {self.reason}"


def keep_rejects(workspace: Workspace, name: str, rejects: Sequence[Reject]) -> list[str]:
    """Stores the rejects in place of any earlier ones of that name, and returns lines that tell of them."""
    key = f"rejected/{name}.parquet"
    if not rejects:
        workspace.delete(key)
        return []
    workspace.write(key, parquet_bytes(pa.Table.from_pylist([asdict(reject) for reject in rejects])))
    return [*map(str, rejects[:3]), f"All {len(rejects):,} are kept with their reasons in {workspace.url_of(key)}"]
