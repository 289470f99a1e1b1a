"""The vectors of format 1: reservations that were never closed, no manifest, and shards without a seal.

Format 2 closed a reservation when it next embedded, but left its shards unsealed. Here each old reservation is closed,
and each old shard is sealed. No vector changes or moves.
"""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DamagedError
from ..manifest import read_newest
from ..parquet import column_names, parquet_bytes, read_parquet
from ..workspace import Workspace, read_mark
from .changes import Changes, new_key, old_files, old_number, replaced_files

_FAILED = 1
_DONE = 3
_UNFINISHED = "it was unfinished when the workspace was migrated"
_CLOSED = pa.schema(
    {
        "id": pa.string(),
        "row": pa.int64(),
        "input_hash": pa.int64(),
        "picture": pa.string(),
        "state": pa.int8(),
        "truncated": pa.bool_(),
        "reason": pa.string(),
        "precision": pa.string(),
    }
)
_SEAL_START = b"memetrics seal: "
_SEAL_BYTES = 16
_CHUNK_ROWS = 64
_TEMPLATE_SHARD_ROWS = 256


@dataclass(frozen=True)
class _Axis:
    folder: str
    dimension: str
    view: str | None
    shard_rows: int
    fingerprint: str

    @property
    def reserved(self) -> str:
        return f"{self.folder}/_ledger/{self.dimension}/reserved"

    def shard_key(self, shard: int) -> str:
        return f"{self.folder}/{self.view}/c/{shard}/0"

    def mark_key(self, shard: int) -> str:
        return f"{self.folder}/_ledger/{self.dimension}/done/{shard:08d}.json"


@dataclass(frozen=True)
class _Mark:
    failed: dict[int, str]
    truncated: list[int]
    precision: str
    sha256: str | None = None
    """Of the shard."""


def plan_ledgers(workspace: Workspace, changes: Changes) -> None:
    for name in workspace.folders("features.zarr"):
        axes = _axes_of(workspace, f"features.zarr/{name}")
        if axes:
            _plan_ledger(workspace, changes, axes)


def _axes_of(workspace: Workspace, folder: str) -> dict[str, _Axis]:
    """Returns an embedding's axes by dimension, or none if no record of it can be read."""
    record = f"{folder}/_ledger/group.json"
    for key in (record, f"{folder}/zarr.json", f"removed/{record}"):
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
            fields = json.loads(workspace.read(key))
            fields = fields.get("attributes", fields)
            view = next((view for view in fields["views"] if view != "template"), None)
            axes = [_Axis(folder, "row", view, fields["shard_rows"], fields["fingerprint"])]
            if "template" in fields["views"]:
                axes.append(_Axis(folder, "template_row", "template", _TEMPLATE_SHARD_ROWS, fields["fingerprint"]))
            return {axis.dimension: axis for axis in axes}
    return {}


def _plan_ledger(workspace: Workspace, changes: Changes, axes: dict[str, _Axis]) -> None:
    folder = f"{axes['row'].folder}/_ledger/manifest"
    manifest = read_newest(workspace, folder)
    if manifest:
        book = manifest.content
        version = manifest.number + 1
    else:
        book = _book_of_files(workspace, axes)
        version = max((old_number(each["key"]) or 0 for each in book["reservations"]), default=0)

    unsealed = [each for each in book["reservations"] if not each.get("is_sealed", True)]
    templates = [each["key"] for each in unsealed if each["dimension"] == "template_row"]
    reservations = [each for each in book["reservations"] if each not in unsealed]
    for each in unsealed:
        axis = axes[each["dimension"]]
        needs_picture = axis.dimension == "row" and "template_row" in axes
        try:
            reservations.append(_plan_reservation(workspace, changes, axis, each, templates if needs_picture else None))
        except DamagedError:  # its memes are embedded again, in new rows
            changes.obsolete.append(each["key"])
    if unsealed:
        reservations.sort(key=lambda each: each["spans"][:1])
        changes.commit(folder, version, manifest, book | {"reservations": reservations, "settled": {}})
    for axis in axes.values():
        changes.obsolete += replaced_files(workspace, axis.reserved, (each["key"] for each in reservations))


def _book_of_files(workspace: Workspace, axes: dict[str, _Axis]) -> dict[str, Any]:
    """Returns the listing of a ledger without a manifest. Planning a reservation adds its spans and size."""
    reservations = []
    extents = {}
    for axis in axes.values():
        keys = old_files(workspace, axis.reserved)
        reservations += [{"key": key, "dimension": axis.dimension, "is_sealed": False} for key in keys]
        # A shard or a mark may have outlived its reservation, and its rows must not be given out again.
        extent = max((shard * axis.shard_rows + 1 for shard in _stored_shards(workspace, axis)), default=0)
        for key in keys:
            with suppress(DamagedError):
                extent = max(extent, pc.max(read_parquet(workspace, key, ["row"])["row"]).as_py() + 1)
        extents[axis.dimension] = extent
    return {"reservations": reservations, "extents": extents}


def _stored_shards(workspace: Workspace, axis: _Axis) -> set[int]:
    keys = [*workspace.keys(f"{axis.folder}/{axis.view}/c"), *workspace.keys(axis.mark_key(0).rpartition("/")[0])]
    matches = (re.search(r"/(\d+)(/0|\.json)$", key) for key in keys)
    return {int(match[1]) for match in matches if match}


def _plan_reservation(
    workspace: Workspace, changes: Changes, axis: _Axis, listed: dict[str, Any], templates: list[str] | None
) -> dict[str, Any]:
    """Plans the closing of a reservation and the sealing of its shards, and returns its new entry in the listing."""
    key = listed["key"]
    if "row" not in column_names(workspace, key):
        raise DamagedError.at(workspace.url_of(key))
    rows = read_parquet(workspace, key, ["row", "input_hash"])
    shards, starts = np.unique(rows["row"].to_numpy() // axis.shard_rows, return_index=True)
    if axis.view:
        for shard, hashes in zip(shards.tolist(), np.split(rows["input_hash"].to_numpy(), starts[1:]), strict=True):
            made_of = f"{axis.fingerprint} {axis.view} ".encode() + hashes.astype("<i8").tobytes()
            seal = hashlib.sha256(made_of).digest()[:_SEAL_BYTES]
            changes.edited[axis.shard_key(shard)] = partial(_sealed, axis, shard, seal)
    if old_number(key) is not None:
        changes.added[new_key(key)] = partial(_closed, axis, key, templates)
    elif templates is not None:
        changes.edited[key] = partial(_without_lost_templates, key)
    runs = np.split(shards, np.flatnonzero(np.diff(shards) > 1) + 1)
    return {
        "key": new_key(key),
        "dimension": axis.dimension,
        "spans": [[int(run[0]), int(run[-1]) + 1] for run in runs],
        "rows": len(rows),
        "added": listed.get("added", [0, 0]),
        "is_open": False,
    }


def _sealed(axis: _Axis, shard: int, seal: bytes, workspace: Workspace, data: bytes) -> bytes:
    """Returns the shard with its seal before its index. One that is not what its mark describes stays unusable."""
    index_bytes = 16 * (axis.shard_rows // _CHUNK_ROWS) + 4
    chunks = data[:-index_bytes]
    if chunks[:-_SEAL_BYTES].endswith(_SEAL_START):
        return data
    mark = read_mark(workspace, axis.mark_key(shard), _Mark)
    if mark and mark.sha256 not in (None, hashlib.sha256(data).hexdigest()):
        return data
    return b"".join([chunks, _SEAL_START, seal, data[-index_bytes:]])


def _closed(axis: _Axis, key: str, templates: list[str] | None, workspace: Workspace) -> bytes:
    """Returns a reservation with the outcomes from its shards' marks. The next embed redoes the unfinished rows."""
    rows = read_parquet(workspace, key, ["id", "row", "input_hash", "template_index"])
    count = len(rows)
    state = np.full(count, _DONE, np.int8)
    truncated = np.zeros(count, bool)
    reason = np.empty(count, object)
    precision = np.empty(count, object)
    if axis.view:  # an axis without vectors is complete as soon as its rows are reserved
        shards, starts = np.unique(rows["row"].to_numpy() // axis.shard_rows, return_index=True)
        marks = workspace.concurrently(lambda shard: read_mark(workspace, axis.mark_key(shard), _Mark), shards.tolist())
        for places, mark in zip(np.split(np.arange(count), starts[1:]), marks, strict=True):
            if mark is None:
                state[places] = _FAILED
                reason[places] = _UNFINISHED
                continue
            failed = places[list(mark.failed)]
            state[failed] = _FAILED
            reason[failed] = list(mark.failed.values())
            truncated[places[mark.truncated]] = True
            precision[places] = mark.precision

    closed = pa.table(
        {
            "id": rows["id"],
            "row": rows["row"],
            "input_hash": rows["input_hash"],
            "picture": _template_ids(workspace, templates or [], rows["template_index"]),
            "state": state,
            "truncated": truncated,
            "reason": pa.array(reason, pa.string()),
            "precision": pa.array(precision, pa.string()),
        }
    ).cast(_CLOSED)
    return parquet_bytes(closed if templates is None else _failing_without_picture(closed))


def _template_ids(workspace: Workspace, reservations: list[str], template_rows: pa.ChunkedArray) -> pa.ChunkedArray:
    """Format 1 names a meme's template by its row, and later formats by its id."""
    schema = pa.schema([_CLOSED.field("id"), _CLOSED.field("row")])
    tables = [schema.empty_table()]
    for key in reservations:
        with suppress(DamagedError):
            tables.append(read_parquet(workspace, key, schema.names).cast(schema))
    templates = pa.concat_tables(tables)
    return templates["id"].take(pc.index_in(template_rows.cast(pa.int64()), templates["row"]))


def _without_lost_templates(key: str, workspace: Workspace, data: bytes) -> bytes:
    rows = read_parquet(workspace, key)
    return parquet_bytes(_failing_without_picture(rows)) if rows["picture"].null_count else data


def _failing_without_picture(rows: pa.Table) -> pa.Table:
    """Marks the rows whose template's reservation was lost as failed."""
    is_lost = pc.is_null(rows["picture"])
    columns = {name: rows[name] for name in _CLOSED.names}
    columns["state"] = pc.if_else(is_lost, _FAILED, rows["state"])
    columns["reason"] = pc.if_else(is_lost, _UNFINISHED, rows["reason"])
    return pa.table(columns).cast(_CLOSED)
