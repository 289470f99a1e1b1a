"""Turns an embedding's ledgers into the index arrays and metadata that readers open."""

import json
import re
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.storage import MemoryStore

from ...storage.lease import lease
from ...storage.workspace import Workspace
from .layout import ROOT, ROW, Embedding
from .ledger import DONE, Ledger
from .shards import vector_array

_METADATA = "zarr.json"
_ARRAY_METADATA = re.compile(r"[^/]+/[^/]+/zarr\.json")
_INDEX_CHUNK_ROWS = 2**16


def publish(workspace: Workspace, embedding: Embedding) -> None:
    """Writes whatever differs from what the ledgers say, so it also mends an interrupted publication."""
    if is_published(workspace, embedding):
        return
    with lease(workspace, "publish"):
        # Looking again after writing undoes the harm if we were suspended and wrote an older state.
        for _ in range(2):
            for key, data in _stale_objects(workspace, embedding).items():
                workspace.write(key, data)


def is_published(workspace: Workspace, embedding: Embedding) -> bool:
    return not _stale_objects(workspace, embedding)


def _stale_objects(workspace: Workspace, embedding: Embedding) -> dict[str, bytes]:
    """Returns what to write, in order: ids before the flags that vouch for them, and the root's sizes last."""
    objects = _render(workspace, embedding)
    last = ["/ready/c/", f"/{_METADATA}", f"{ROOT}/{embedding.name}/{_METADATA}", f"{ROOT}/{_METADATA}"]
    keys = sorted(objects, key=lambda key: [piece in key for piece in reversed(last)])
    stored = workspace.read_many(keys)
    return {key: objects[key] for key, old in zip(keys, stored, strict=True) if old != objects[key]}


def _render(workspace: Workspace, embedding: Embedding) -> dict[str, bytes]:
    objects: dict[str, Any] = {}
    store = MemoryStore(objects)
    zarr.create_group(store, path=embedding.name, attributes=asdict(embedding))
    # Rows are read first: they point at template rows, which were reserved before them.
    for axis in embedding.axes:
        _render_axis(store, Ledger(workspace, axis))
    rendered = {key: buffer.to_bytes() for key, buffer in objects.items()}
    root, own = (json.loads(rendered[key]) for key in (_METADATA, f"{embedding.name}/{_METADATA}"))
    arrays = {key.split("/")[1]: json.loads(data) for key, data in rendered.items() if _ARRAY_METADATA.fullmatch(key)}
    zarr_groups = _published_zarr_groups(workspace) | {embedding.name: _listing(own, arrays)}
    rendered[f"{embedding.name}/{_METADATA}"] = _canonical(zarr_groups[embedding.name])
    rendered[_METADATA] = _canonical(_listing(root, _flattened(zarr_groups)))
    return {f"{ROOT}/{key}": data for key, data in rendered.items()}


def _render_axis(store: MemoryStore, ledger: Ledger) -> None:
    axis, rows = ledger.axis, ledger.rows
    size = int(rows.index.max()) + 1 if len(rows) else 0

    def write(name: str, values: "pd.Series[Any]", fill: Any) -> None:
        array = zarr.create_array(
            store,
            name=f"{axis.embedding.name}/{name}",
            shape=(size,),
            dtype=str if fill == "" else np.asarray(fill).dtype,
            chunks=(_INDEX_CHUNK_ROWS,),
            compressors=[ZstdCodec(), Crc32cCodec()],
            fill_value=fill,
            dimension_names=(axis.dimension,),
            config={"write_empty_chunks": True},  # so that a flag which is withdrawn gets overwritten
        )
        for start in range(0, size, _INDEX_CHUNK_ROWS):  # so that few ids are Python strings at once
            chunk = range(start, min(start + _INDEX_CHUNK_ROWS, size))
            array[start : chunk.stop] = values.loc[start : chunk[-1]].reindex(chunk, fill_value=fill).to_numpy()

    ids, ready = ("meme_id", "ready") if axis.dimension == ROW else ("template_id", "template_ready")
    write(ids, rows["id"], "")
    write(ready, (rows["state"] == DONE) & ~rows["id"].duplicated(keep="last"), False)
    if axis.dimension == ROW:
        write("truncated", rows["truncated"], False)
        if axis.embedding.templates:
            write("template_index", rows["template_index"], -1)
    if axis.view:
        vector_array(store, axis, size, f"{axis.embedding.name}/{axis.view}")


def _published_zarr_groups(workspace: Workspace) -> dict[str, Any]:
    names = workspace.folders(ROOT)
    zarr_groups = {}
    for name, data in zip(names, workspace.read_many([f"{ROOT}/{name}/{_METADATA}" for name in names]), strict=True):
        with suppress(ValueError):  # not yet published, or damaged: its own publication will add it
            zarr_groups[name] = json.loads(data or b"")
    return zarr_groups


def _listing(node: dict[str, Any], members: dict[str, Any]) -> dict[str, Any]:
    """Returns a Zarr group's metadata with its members' consolidated into it, as zarr-python writes and reads it."""
    return node | {"consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": members}}


def _flattened(zarr_groups: dict[str, Any]) -> dict[str, Any]:
    members = {name: _listing(zarr_group, {}) for name, zarr_group in zarr_groups.items()}
    for name, zarr_group in zarr_groups.items():
        members |= {f"{name}/{array}": node for array, node in zarr_group["consolidated_metadata"]["metadata"].items()}
    return members


def _canonical(metadata: dict[str, Any]) -> bytes:
    return json.dumps(metadata, sort_keys=True).encode()
