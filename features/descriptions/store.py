"""Descriptions in the workspace. One task writes one Parquet file, whole, with a row group for each image."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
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
        "parts": pa.list_(pa.list_(pa.float32())),
    }
)
_LINES = TypeAdapter(list[Line])
_LAYOUT = TypeAdapter(Layout)


@dataclass(frozen=True)
class Description:
    picture: Picture
    layout: Layout
    crops: NDArray[np.float32]
    """A unit vector for each crop: the whole picture, then its panels."""

    @property
    def signature(self) -> Signature:
        return Signature(self.crops, self.picture.keypoints.descriptors)


@dataclass(frozen=True, order=True)
class Stored:
    """Where an image's description is."""

    key: str
    row: int
    image: str


@dataclass(frozen=True)
class Outline:
    """The summary of a description, which is small enough for a client to hold for every image."""

    stored: Stored
    layout: Layout
    boxes: list[str]
    """The caption as OCR read it: above the middle, and below."""


def write_descriptions(workspace: Workspace, fingerprint: str, descriptions: Mapping[str, Description]) -> None:
    rows = [
        {
            "image": image,
            "jpeg": jpeg_bytes(Image.fromarray(each.picture.pixels)),
            "lines": _LINES.dump_json(each.picture.lines).decode(),
            "layout": _LAYOUT.dump_json(each.layout).decode(),
            "places": each.picture.keypoints.places.astype("<f4").tobytes(),
            "descriptors": each.picture.keypoints.descriptors.tobytes(),
            "parts": each.crops.tolist(),
        }
        for image, each in descriptions.items()
    ]
    note = [
        [row["image"], row["layout"], read_boxes(each.picture)]
        for row, each in zip(rows, descriptions.values(), strict=True)
    ]
    data = parquet_bytes(pa.Table.from_pylist(rows, _SCHEMA), note, row_groups=[1] * len(rows))
    workspace.create(f"{ROOT}/{fingerprint}/{digest(list(descriptions))}.parquet", data)


def read_outlines(workspace: Workspace, fingerprint: str) -> dict[str, Outline]:
    """Returns the outline of every described image, by image. Only the files' footers are read."""
    keys = workspace.keys(f"{ROOT}/{fingerprint}")
    return {
        image: Outline(Stored(key, row, image), _LAYOUT.validate_json(layout), boxes)
        for key, note in zip(keys, workspace.concurrently(partial(read_note, workspace), keys), strict=True)
        for row, (image, layout, boxes) in enumerate(note)
    }


def read_description(workspace: Workspace, stored: Stored) -> Description:
    [row] = read_parquet(workspace, stored.key, row_group=stored.row).to_pylist()
    signature = _signature(row)
    keypoints = Keypoints(np.frombuffer(row["places"], "<f4").reshape(-1, 2), signature.descriptors)
    picture = Picture(np.asarray(decode(row["jpeg"])), _LINES.validate_json(row["lines"]), keypoints)
    return Description(picture, _LAYOUT.validate_json(row["layout"]), signature.crops)


def read_signatures(workspace: Workspace, images: Sequence[Stored]) -> Iterator[Signature]:
    """Yields each image's signature. Files are read one at a time, so the images should be sorted."""
    for key, in_file in groupby(images, lambda stored: stored.key):
        rows = read_parquet(workspace, key, ["descriptors", "parts"]).take([stored.row for stored in in_file])
        yield from map(_signature, rows.to_pylist())


def _signature(row: Mapping[str, Any]) -> Signature:
    return Signature(np.array(row["parts"], np.float32), np.frombuffer(row["descriptors"], np.uint8).reshape(-1, 128))
