"""Parquet objects in a workspace, each able to carry a JSON note."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .errors import DamagedError
from .workspace import Workspace

_NOTE = b"memetrics"
_ROW_GROUP_ROWS = 32_768


def parquet_bytes(table: pa.Table, note: Any = None, row_groups: Sequence[int] | None = None) -> bytes:
    """Encodes a table and a note. `row_groups` gives each row group's size, so that a worker can read just its own."""
    table = table.replace_schema_metadata(None if note is None else {_NOTE: json.dumps(note)})
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, table.schema, compression="zstd", write_page_checksum=True) as writer:
        if row_groups is None:
            writer.write_table(table, row_group_size=_ROW_GROUP_ROWS)
        start = 0
        for size in row_groups or ():
            writer.write_table(table.slice(start, size))
            start += size
    return bytes(sink.getvalue())


def table_digest(*values: Any) -> str:
    """Returns the `digest` of some values, with tables as dictionaries and columns as lists, which it never builds."""
    hashed = hashlib.sha256()
    for piece in _json_pieces(values):
        hashed.update(piece.encode())
    return hashed.hexdigest()[:16]


def _json_pieces(value: Any) -> Iterator[str]:
    if isinstance(value, tuple):
        yield "["
        for place, each in enumerate(value):
            if place:
                yield ", "
            yield from _json_pieces(each)
        yield "]"
    elif isinstance(value, pa.Table):
        for place, name in enumerate(sorted(value.column_names)):
            yield f"{', ' if place else '{'}{json.dumps(name)}: "
            yield from _json_pieces(value[name])
        yield "}"
    elif isinstance(value, pa.ChunkedArray):
        yield "["
        for start in range(0, len(value), _ROW_GROUP_ROWS):
            if start:
                yield ", "
            yield json.dumps(value.slice(start, _ROW_GROUP_ROWS).to_pylist())[1:-1]
        yield "]"
    else:
        yield json.dumps(value, sort_keys=True)


def read_parquet(
    workspace: Workspace, key: str, columns: Sequence[str] | None = None, row_groups: Sequence[int] | None = None
) -> pa.Table:
    """Returns some or all columns of a stored table, or of some of its row groups, given by number."""
    with _open(workspace, key) as parquet:
        return parquet.read(columns) if row_groups is None else parquet.read_row_groups(row_groups, columns)


def read_matching(
    workspace: Workspace, key: str, column: str, values: pa.Array, others: Sequence[str] | None
) -> pa.Table:
    """Returns the rows that have one of `values` in `column`. The `others`, or all, are read only where those lie."""
    with _open(workspace, key) as parquet:
        searched = parquet.read([column], use_threads=False)
        is_match = np.asarray(pc.is_in(searched[column], values))
        if not is_match.any():
            return searched.slice(0, 0)
        row_group = np.repeat(np.arange(parquet.num_row_groups), _sizes(parquet))
        needed = np.unique(row_group[is_match])
        wanted = [name for name in (parquet.schema_arrow.names if others is None else others) if name != column]
        rows = parquet.read_row_groups(needed.tolist(), wanted, use_threads=len(needed) > 1)
    rows = rows.filter(is_match[np.isin(row_group, needed)])
    return rows.add_column(0, column, searched[column].filter(is_match))


def read_parquets(workspace: Workspace, keys: Sequence[str]) -> list[pa.Table]:
    """Reads many small objects concurrently."""
    return workspace.concurrently(partial(read_parquet, workspace), keys)


def edit_parquet(workspace: Workspace, key: str, edit: Callable[[pa.Table], pa.Table]) -> None:
    """Replaces a table with what `edit` makes of it, if that differs. Its note stays."""
    table = read_parquet(workspace, key)
    edited = edit(table)
    if not edited.equals(table):
        workspace.write(key, parquet_bytes(edited, read_note(workspace, key)))


def read_note(workspace: Workspace, key: str) -> Any:
    """Returns the object's note, or None if it has none or there is no such object."""
    try:
        with _open(workspace, key) as parquet:
            return json.loads((parquet.metadata.metadata or {}).get(_NOTE, "null"))
    except FileNotFoundError:
        return None


def column_names(workspace: Workspace, key: str) -> list[str]:
    with _open(workspace, key) as parquet:
        return list(parquet.schema_arrow.names)


def row_group_sizes(workspace: Workspace, key: str) -> list[int]:
    with _open(workspace, key) as parquet:
        return _sizes(parquet)


def _sizes(parquet: pq.ParquetFile) -> list[int]:
    return [parquet.metadata.row_group(number).num_rows for number in range(parquet.num_row_groups)]


@contextmanager
def _open(workspace: Workspace, key: str) -> Iterator[pq.ParquetFile]:
    with workspace.open(key) as file:
        try:
            yield pq.ParquetFile(file, pre_buffer=True, page_checksum_verification=True)
        except (pa.ArrowInvalid, OSError) as error:
            # Arrow reports a bad checksum as a bare OSError. Those of storage have a number or a subclass.
            if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
                raise
            raise DamagedError.at(workspace.url_of(key)) from error
