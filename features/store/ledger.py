"""Which id owns which row, and what became of it.

A reservation is a numbered Parquet file that gives whole new shards to some inputs. It is created
exclusively and never changed, so a row means the same to every task that ever writes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...storage.parquet import next_in_log, parquet_bytes, read_parquet
from ...storage.workspace import Workspace
from .layout import Axis, Mark, read_marks

ABSENT, PENDING, DONE, FAILED = -1, 0, 1, 2

# Every task reads its reservation's footer, which grows with the shards in it.
_SHARDS_PER_RESERVATION = 256

_INDEX = pa.schema({"row": pa.int64(), "id": pa.large_string(), "input_hash": pa.int64(), "template_index": pa.int64()})


@dataclass(frozen=True)
class Shard:
    """One shard's worth of work. Its inputs are one row group of a reservation."""

    axis: Axis
    number: int
    reservation: str
    row_group: int
    size: int

    def inputs(self, workspace: Workspace) -> pa.Table:
        return read_parquet(workspace, self.reservation, ["text", "image_id"], self.row_group)


class Ledger:
    """One axis's reservations and marks, as they stood when it was read."""

    def __init__(self, workspace: Workspace, axis: Axis) -> None:
        self._workspace = workspace
        self.axis = axis
        self._reservations = workspace.keys(f"{axis.ledger}/reserved")
        tables = [read_parquet(workspace, key, _INDEX.names).cast(_INDEX) for key in self._reservations]
        self.shards = {
            shard.number: shard
            for key, table in zip(self._reservations, tables, strict=True)
            for shard in self._shards_of(key, table["row"].to_numpy())
        }
        self.marks = self._read_marks()
        self.rows: pd.DataFrame = pa.concat_tables([_INDEX.empty_table(), *tables]).to_pandas().set_index("row")
        self._add_outcomes()

    def latest(self) -> pd.DataFrame:
        """Returns each id's newest row, indexed by id."""
        return self.rows.reset_index().drop_duplicates("id", keep="last").set_index("id")

    def outcomes(self, ids: pa.ChunkedArray) -> pd.DataFrame:
        """Returns the newest row of each of these ids, in their order. An id without one has the state ABSENT."""
        newest_first = self.rows.iloc[::-1].reset_index()
        places = np.asarray(pc.index_in(ids, pa.array(newest_first.pop("id"))).fill_null(-1))
        absent = {"state": ABSENT, "truncated": False, "reason": None}
        return pd.DataFrame(
            {
                name: column.array.take(places, allow_fill=True, fill_value=absent.get(str(name), -1))
                for name, column in newest_first.items()
            },
            copy=False,
        )

    def reserve(self, inputs: pa.Table, sizes: Sequence[int]) -> list[Shard]:
        """Cuts the inputs into new shards of these sizes. Returns those, or none if another writer came first."""
        shards: list[Shard] = []
        keys, first = list(self._reservations), max(self.shards, default=-1) + 1
        while batch := sizes[len(shards) :][:_SHARDS_PER_RESERVATION]:
            starts = (first + len(shards) + np.arange(len(batch))) * self.axis.shard_rows
            rows = np.concatenate([start + np.arange(size) for start, size in zip(starts, batch, strict=True)])
            own, inputs = inputs.slice(0, len(rows)), inputs.slice(len(rows))
            keys.append(next_in_log(f"{self.axis.ledger}/reserved", keys))
            if not self._workspace.create(keys[-1], parquet_bytes(own.append_column("row", [rows]), row_groups=batch)):
                return []
            shards += self._shards_of(keys[-1], rows)
        return shards

    def _shards_of(self, reservation: str, rows: np.ndarray) -> list[Shard]:
        numbers, sizes = np.unique(rows // self.axis.shard_rows, return_counts=True)
        return [
            Shard(self.axis, int(number), reservation, row_group, int(size))
            for row_group, (number, size) in enumerate(zip(numbers, sizes, strict=True))
        ]

    def _read_marks(self) -> dict[int, Mark]:
        listed = set(self._workspace.keys(f"{self.axis.ledger}/done"))
        finished = [shard for shard in self.shards if self.axis.mark_key(shard) in listed]
        marks = zip(finished, read_marks(self._workspace, self.axis, finished), strict=True)
        return {shard: mark for shard, mark in marks if mark}

    def _add_outcomes(self) -> None:
        per_shard = self.axis.shard_rows
        shard = self.rows.index.to_numpy() // per_shard
        # An axis without vectors is complete as soon as its rows are reserved.
        finished = np.isin(shard, list(self.marks)) | (self.axis.view is None)
        reasons = {
            number * per_shard + int(offset): reason
            for number, mark in self.marks.items()
            for offset, reason in mark.failed.items()
        }
        truncated = [number * per_shard + offset for number, mark in self.marks.items() for offset in mark.truncated]
        self.rows = self.rows.assign(
            shard=shard,
            state=np.select([self.rows.index.isin(reasons), finished], [FAILED, DONE], PENDING).astype(np.int8),
            truncated=self.rows.index.isin(truncated),
            reason=pd.Series(reasons, dtype="str"),
        )
