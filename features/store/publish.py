"""Derives the plain Zarr arrays and metadata that other programs open. Only chunks that are out of date are made."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.storage import MemoryStore

from ...corpus.memes import Corpus, spanning
from ...storage.errors import DamagedError
from ...storage.lease import lease
from ...storage.workspace import Workspace, digest, json_bytes, read_mark
from .layout import CHUNK_ROWS, METADATA, ROOT, ROW, TEMPLATE_ROW, Axis, Embedding, read_embeddings
from .ledger import DONE, Ledger, Reservation
from .usable_rows import readiness_of

_ARRAY_METADATA = re.compile(r"[^/]+/[^/]+/zarr\.json")
_INDEX_CHUNK_ROWS = 2**16

Digests = dict[str, str]
"""By the name of a chunk: a digest of what it was made from."""


@dataclass(frozen=True)
class Chunk:
    """Some rows of all the index arrays of one axis."""

    axis: Axis
    rows: range
    reservations: list[Reservation]
    digest: str
    waiting_digest: str
    """Stands for `digest` if a row waits for its template, and so changes with the templates too."""

    @property
    def name(self) -> str:
        return f"{self.axis.dimension} {self.rows.start}"


class Publication:
    """The index arrays that follow from an embedding's ledger as it stands. It can be sent to workers."""

    def __init__(self, workspace: Workspace, embedding: Embedding) -> None:
        self._workspace = workspace
        self._embedding = embedding
        self._ledger = Ledger(workspace, embedding)
        self._corpus = Corpus(workspace)

    def chunks(self) -> list[Chunk]:
        chunks: list[Chunk] = []
        for axis in reversed(self._embedding.axes):
            templates = digest([chunk.digest for chunk in chunks])
            chunks += self._chunks_of(axis, templates)
        return chunks

    def write(self, chunks: Sequence[Chunk]) -> Digests:
        digests = {}
        for chunk in chunks:
            objects, is_waiting = self._render(chunk)
            _write_differences(self._workspace, objects)
            digests[chunk.name] = chunk.waiting_digest if is_waiting else chunk.digest
        return digests

    def is_stored(self, chunks: Sequence[Chunk]) -> bool:
        return not any(_differences(self._workspace, self._render(chunk)[0]) for chunk in chunks)

    def stale_metadata(self) -> dict[str, bytes | None]:
        """Returns the metadata that differs from what is stored. The root's, which gives all sizes, comes last."""
        objects: dict[str, Any] = {}
        store = MemoryStore(objects)
        name = self._embedding.name
        zarr.create_group(store, path=name, attributes=self._embedding.as_json())
        for axis in self._embedding.axes:
            size = self._ledger.book.extents[axis.dimension]
            for array, fill in _fills(axis).items():
                _index_array(store, axis, size, fill, f"{name}/{array}")
            if axis.view:
                vector_array(store, axis, size, f"{name}/{axis.view}")
        rendered = {key: buffer.to_bytes() for key, buffer in objects.items() if _ARRAY_METADATA.fullmatch(key)}
        arrays = {key.split("/")[1]: json.loads(data) for key, data in rendered.items()}
        own = _listing(json.loads(objects[f"{name}/{METADATA}"].to_bytes()), arrays)
        rendered[f"{name}/{METADATA}"] = _canonical(own)
        rendered[METADATA] = _root(_published_zarr_groups(self._workspace) | {name: own})
        return _differences(self._workspace, {f"{ROOT}/{key}": data for key, data in rendered.items()})

    def _chunks_of(self, axis: Axis, templates: str) -> list[Chunk]:
        book = self._ledger.book
        own = self._ledger.reservations(axis)
        marked = set(self._workspace.keys(axis.marks)) if any(each.is_open for each in own) else set()
        starts = range(0, book.extents[axis.dimension], _INDEX_CHUNK_ROWS)
        inside: list[dict[str, Reservation]] = [{} for _ in starts]
        finished = {}
        for each in own:
            finished[each.key] = each.is_open and [n for n in each.shards if axis.mark_key(n) in marked]
            for first, stop in each.spans:
                last = (stop * axis.shard_rows - 1) // _INDEX_CHUNK_ROWS
                for reservations in inside[first * axis.shard_rows // _INDEX_CHUNK_ROWS : last + 1]:
                    reservations[each.key] = each
        others = [book.moves, self._corpus.manifest.content.amendments] if axis.dimension == ROW else []
        chunks = []
        for start, reservations in zip(starts, inside, strict=True):
            made_of = digest({key: finished[key] for key in reservations}, others)
            rows = range(start, start + _INDEX_CHUNK_ROWS)
            chunks.append(Chunk(axis, rows, list(reservations.values()), made_of, digest(made_of, templates)))
        return chunks

    def _render(self, chunk: Chunk) -> tuple[dict[str, bytes | None], bool]:
        """Returns the chunk's objects in the order to write them, and whether a row waits for its template."""
        axis = chunk.axis
        folder = f"{ROOT}/{self._embedding.name}"
        keys = {name: f"{folder}/{name}/c/{chunk.rows.start // len(chunk.rows)}" for name in _fills(axis)}
        if not chunk.reservations:
            return dict.fromkeys(reversed(keys.values())), False
        rows = self._ledger.read(chunk.reservations)
        offsets = rows["row"].to_numpy() - chunk.rows.start
        inside = (offsets >= 0) & (offsets < len(chunk.rows))
        rows = rows.filter(inside)
        offsets = offsets[inside]
        values, is_waiting = self._values(chunk, rows)
        objects: dict[str, bytes | None] = {}
        for name, fill in _fills(axis).items():
            column = np.full(len(chunk.rows), fill, object if fill == "" else None)
            column[offsets] = values[name]
            stored: dict[str, Any] = {}
            _index_array(MemoryStore(stored), axis, len(column), fill)[:] = column
            objects[keys[name]] = stored["c/0"].to_bytes()
        return objects, is_waiting

    def _values(self, chunk: Chunk, rows: pa.Table) -> tuple[dict[str, Any], bool]:
        ids = rows["id"].to_numpy()
        if chunk.axis.dimension == TEMPLATE_ROW:
            return {"template_id": ids, "template_ready": rows["state"].to_numpy() == DONE}, False
        added = spanning(each.added for each in chunk.reservations)
        readiness = readiness_of(self._ledger, self._corpus, rows, added)
        flags = {"template_index": readiness.template_rows, "ready": readiness.is_ready}
        return {"meme_id": ids, "truncated": rows["truncated"], **flags}, readiness.waits


Spread = Callable[[Callable[[Sequence[Chunk]], Digests], Sequence[Chunk]], Iterable[Digests]]
"""Runs a task on some chunks, in any batches and anywhere."""


def publish(workspace: Workspace, embedding: Embedding, spread: Spread = lambda task, chunks: [task(chunks)]) -> None:
    """Writes whatever is out of date, so it also mends an interrupted publication."""

    def stale() -> tuple[Publication, Digests, list[Chunk], dict[str, bytes | None]]:
        publication = Publication(workspace, embedding)
        digests = read_mark(workspace, _record(embedding), Digests) or {}
        chunks = [
            each for each in publication.chunks() if digests.get(each.name) not in (each.digest, each.waiting_digest)
        ]
        return publication, digests, chunks, publication.stale_metadata()

    if not any(stale()[2:]):
        return
    with lease(workspace, "publish"):
        # Looking again after writing undoes the harm if we were suspended and wrote an older state.
        for _ in range(2):
            publication, digests, chunks, metadata = stale()
            _write_differences(workspace, metadata)  # first, since rows that it adds read as not ready
            if chunks:
                # Until they are written, these chunks match no state that the ledger could return to.
                digests |= {each.name: "" for each in chunks}
                workspace.write(_record(embedding), json_bytes(digests))
                with suppress(FileNotFoundError):  # a writer has replaced a file, and publishes that itself
                    digests |= {name: each for some in spread(publication.write, chunks) for name, each in some.items()}
                    workspace.write(_record(embedding), json_bytes(digests))


def publish_all(workspace: Workspace) -> None:
    """Lets other programs see a change of the corpus. A damaged embedding has to wait for its repair."""
    for embedding in read_embeddings(workspace).values():
        with suppress(DamagedError):
            publish(workspace, embedding)


def republish(workspace: Workspace, embedding: Embedding) -> None:
    """Publishes every chunk, whatever the record says of it."""
    workspace.delete(_record(embedding))
    publish(workspace, embedding)


def unpublish(workspace: Workspace, name: str) -> None:
    with lease(workspace, "publish"):
        workspace.delete(f"{ROOT}/{name}/{METADATA}")
        workspace.write(f"{ROOT}/{METADATA}", _root(_published_zarr_groups(workspace)))


def vector_array(store: MemoryStore, axis: Axis, rows: int, path: str | None = None) -> "zarr.Array[Any]":
    width = axis.embedding.width
    return zarr.create_array(
        store,
        name=path,
        shape=(rows, width),
        dtype="float32",
        shards=(axis.shard_rows, width),
        chunks=(CHUNK_ROWS, width),
        compressors=Crc32cCodec(),  # floats hardly compress, and a flipped bit must not pass
        fill_value=np.nan,
        dimension_names=(axis.dimension, "dimension"),
    )


def _fills(axis: Axis) -> dict[str, Any]:
    """Returns each index array's fill value. The flag comes last, as it vouches for the others."""
    if axis.dimension == TEMPLATE_ROW:
        return {"template_id": "", "template_ready": False}
    pointers = {"template_index": -1} if axis.embedding.templates else {}
    return {"meme_id": "", "truncated": False, **pointers, "ready": False}


def _index_array(store: MemoryStore, axis: Axis, size: int, fill: Any, path: str | None = None) -> "zarr.Array[Any]":
    return zarr.create_array(
        store,
        name=path,
        shape=(size,),
        dtype=str if fill == "" else np.asarray(fill).dtype,
        chunks=(_INDEX_CHUNK_ROWS,),
        compressors=[ZstdCodec(), Crc32cCodec()],
        fill_value=fill,
        dimension_names=(axis.dimension,),
        config={"write_empty_chunks": True},  # so that a flag which is withdrawn gets overwritten
    )


def _record(embedding: Embedding) -> str:
    return f"{embedding.ledger}/published.json"


def _differences(workspace: Workspace, objects: dict[str, bytes | None]) -> dict[str, bytes | None]:
    stored = workspace.read_many(list(objects))
    return {key: data for (key, data), old in zip(objects.items(), stored, strict=True) if old != data}


def _write_differences(workspace: Workspace, objects: dict[str, bytes | None]) -> None:
    for key, data in _differences(workspace, objects).items():
        if data is None:
            workspace.delete(key)
        else:
            workspace.write(key, data)


def _published_zarr_groups(workspace: Workspace) -> dict[str, Any]:
    names = workspace.folders(ROOT)
    zarr_groups = {}
    for name, data in zip(names, workspace.read_many([f"{ROOT}/{name}/{METADATA}" for name in names]), strict=True):
        with suppress(ValueError):  # not yet published, or damaged: its own publication will add it
            zarr_groups[name] = json.loads(data or b"")
    return zarr_groups


def _root(zarr_groups: dict[str, Any]) -> bytes:
    members = {name: _listing(zarr_group, {}) for name, zarr_group in zarr_groups.items()}
    for name, zarr_group in zarr_groups.items():
        members |= {f"{name}/{array}": node for array, node in zarr_group["consolidated_metadata"]["metadata"].items()}
    return _canonical(_listing({"attributes": {}, "zarr_format": 3, "node_type": "group"}, members))


def _listing(node: dict[str, Any], members: dict[str, Any]) -> dict[str, Any]:
    """Returns a Zarr group's metadata with its members' consolidated into it, as zarr-python writes and reads it."""
    return node | {"consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": members}}


def _canonical(metadata: dict[str, Any]) -> bytes:
    return json.dumps(metadata, sort_keys=True).encode()
