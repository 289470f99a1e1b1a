"""Descriptions in the workspace. One task writes one Parquet file, whole, with a row group for each image."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image
from pydantic import TypeAdapter

from ...analysis.memetics.layout import Layout
from ...analysis.memetics.picture import Keypoints, Line, Picture
from ...analysis.memetics.retrieval import Signature
from ...analysis.memetics.text import read_boxes
from ...corpus.images import decode, jpeg_bytes
from ...storage.parquet import parquet_bytes, read_note, read_parquet
from ...storage.workspace import Workspace, digest
from .files import ROOT

_SCHEMA = pa.schema(
    {
        "image": pa.string(),
        "jpeg": pa.binary(),
        "lines": pa.string(),
        "layout": pa.string(),
        "places": pa.binary(),
        "descriptors": pa.binary(),
        "vector": pa.list_(pa.float32()),
        "thumbnail": pa.binary(),
        "is_read": pa.bool_(),
        "lead": pa.string(),
    }
)
_LINES = TypeAdapter(list[Line])
_LAYOUT = TypeAdapter(Layout)


@dataclass(frozen=True)
class Description:
    picture: Picture
    layout: Layout
    vector: NDArray[np.float32]
    """Of its picture, at unit length."""
    thumbnail: bytes
    is_read: bool
    """Whether all its text was looked for and read."""
    lead: str | None = None
    """The image, on the same template in the same frame, whose keypoints and vector this one borrowed."""


@dataclass(frozen=True, order=True, slots=True)
class Stored:
    """Where an image's description is."""

    key: str
    row: int
    image: str


@dataclass(frozen=True, slots=True)
class Outline:
    """The summary of a description, which is small enough for a client to hold for every image."""

    stored: Stored
    layout: Layout
    boxes: list[str]
    """The caption as OCR read it: above the middle, and below."""
    is_read: bool
    thumbnail: bytes
    lead: str | None


def write_descriptions(
    workspace: Workspace, fingerprint: str, descriptions: Mapping[str, Description]
) -> dict[str, Outline]:
    """Stores the descriptions, and returns their outlines."""
    rows = [
        {
            "image": image,
            "jpeg": jpeg_bytes(Image.fromarray(each.picture.pixels)),
            "lines": _LINES.dump_json(each.picture.lines).decode(),
            "layout": _LAYOUT.dump_json(each.layout).decode(),
            "places": each.picture.keypoints.places.astype("<f4").tobytes(),
            "descriptors": each.picture.keypoints.descriptors.tobytes(),
            "vector": each.vector.tolist(),
            "thumbnail": each.thumbnail,
            "is_read": each.is_read,
            "lead": each.lead,
        }
        for image, each in descriptions.items()
    ]
    note = [
        [row["image"], row["layout"], read_boxes(each.picture), each.is_read, each.thumbnail.hex(), each.lead]
        for row, each in zip(rows, descriptions.values(), strict=True)
    ]
    key = f"{ROOT}/{fingerprint}/{digest(note)}.parquet"
    workspace.create(key, parquet_bytes(pa.Table.from_pylist(rows, _SCHEMA), note, row_groups=[1] * len(rows)))
    return {outline.stored.image: outline for outline in _outlines_in(key, note)}


def read_outlines(workspace: Workspace, fingerprint: str) -> dict[str, Outline]:
    """Returns the outline of every described image, by image. Only the files' footers are read."""
    keys = workspace.keys(f"{ROOT}/{fingerprint}")
    by_file = workspace.concurrently(lambda key: _outlines_in(key, read_note(workspace, key)), keys)
    # An image is described again when its text turns out to be needed. That description comes last, and wins.
    return {each.stored.image: each for each in sorted(chain(*by_file), key=_how_much_is_read)}


def read_description(workspace: Workspace, stored: Stored) -> Description:
    [row] = read_parquet(workspace, stored.key, row_groups=[stored.row]).to_pylist()
    keypoints = Keypoints(np.frombuffer(row["places"], "<f4").reshape(-1, 2), _descriptors(row))
    picture = Picture(np.asarray(decode(row["jpeg"])), _LINES.validate_json(row["lines"]), keypoints)
    layout = _LAYOUT.validate_json(row["layout"])
    return Description(picture, layout, _vector(row), row["thumbnail"], row["is_read"], row["lead"])


def read_signatures(workspace: Workspace, images: Sequence[Stored]) -> Iterator[Signature]:
    """Yields each image's signature. Files are read one at a time, so the images should be sorted."""
    for row in _read_rows(workspace, images, ["descriptors", "vector"]):
        yield Signature(_vector(row), _descriptors(row))


def read_vectors(workspace: Workspace, images: Sequence[Stored]) -> NDArray[Any]:
    """Returns the vector of each image's picture, at half precision. The images should be sorted."""
    return np.stack([_vector(row).astype(np.float16) for row in _read_rows(workspace, images, ["vector"])])


def _how_much_is_read(outline: Outline) -> tuple[bool, bool]:
    return outline.is_read, outline.lead is None


def _outlines_in(key: str, note: list[Any]) -> list[Outline]:
    return [
        Outline(Stored(key, row, image), _LAYOUT.validate_json(layout), boxes, is_read, bytes.fromhex(thumbnail), lead)
        for row, (image, layout, boxes, is_read, thumbnail, lead) in enumerate(note)
    ]


def _read_rows(workspace: Workspace, images: Sequence[Stored], columns: list[str]) -> Iterator[dict[str, Any]]:
    for key, in_file in groupby(images, lambda stored: stored.key):
        yield from read_parquet(workspace, key, columns, [stored.row for stored in in_file]).to_pylist()


def _descriptors(row: Mapping[str, Any]) -> NDArray[np.uint8]:
    return np.frombuffer(row["descriptors"], np.uint8).reshape(-1, 128)


def _vector(row: Mapping[str, Any]) -> NDArray[np.float32]:
    return np.array(row["vector"], np.float32)
