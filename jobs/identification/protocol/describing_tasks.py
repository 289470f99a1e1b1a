"""What the workers do to describe images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import cv2

from ....analysis.memetics.borrowing import borrow
from ....analysis.memetics.layout import Layout, find_layout, with_caption_of
from ....analysis.memetics.picture import Line, Picture, Pixels, text_mask
from ....analysis.memetics.thumbnails import thumbnail_of
from ....cluster.worker import all_cores, timed
from ....corpus.images import decode
from ....features.descriptions import ocr
from ....features.descriptions.keypoints import find_keypoints
from ....features.descriptions.store import Description, Outline, Stored, read_description, write_descriptions
from ....features.descriptions.working_copy import METHOD, working_copy
from ....features.encoders.catalog import EncoderSpec
from ....features.encoders.weights import locate
from ....results.verdicts import Entry
from ....storage.errors import InputError, RowError
from ....storage.workspace import Workspace, digest


@dataclass(frozen=True)
class Order:
    """An image to describe."""

    entry: Entry
    thumbnail: bytes
    lead: Stored | None = None
    """An image that looks like it."""


def fingerprint_of(spec: EncoderSpec) -> str:
    return digest(METHOD, ocr.fingerprint(), locate(spec).fingerprint)


@timed("thumbnails")
def make_thumbnails(workspace: Workspace, entries: Sequence[Entry]) -> tuple[dict[str, bytes], dict[str, str]]:
    """Returns the images' thumbnails, and why each other image has none."""
    thumbnails = {}
    problems = {}
    for entry in entries:
        try:
            thumbnails[entry.image] = thumbnail_of(decode(entry.read(workspace)))
        except RowError as error:
            problems[entry.image] = str(error)
    return thumbnails, problems


def describe_images(
    workspace: Workspace, spec: EncoderSpec, fingerprint: str, read_all: bool, orders: Sequence[Order]
) -> tuple[dict[str, Outline], dict[str, str]]:
    """Stores the images' descriptions. Returns their outlines, and why each other image has none."""
    if fingerprint_of(spec) != fingerprint:
        raise InputError(f"The workers differ in their copy of {spec.source} or of RapidOCR. Give all the same.")
    cv2.setNumThreads(1)
    read_lead = cache(partial(read_description, workspace))
    descriptions = {}
    examined = {}
    problems = {}
    for order in orders:
        try:
            with timed("decoding"):
                pixels = working_copy(decode(order.entry.read(workspace)))
        except RowError as error:
            problems[order.entry.image] = str(error)
            continue
        with timed("finding text"):
            lines = ocr.find_lines(pixels)
        lead = order.lead and read_lead(order.lead)
        with timed("borrowing"):
            borrowed = lead and borrow(lead.picture, lead.layout, pixels, lines)
        picture, layout = borrowed or _examine(pixels, lines)
        # No verdict depends on the words of a meme that borrows, or of an image that is only text.
        if order.entry.needs_reading and (read_all or (layout.imagery >= 1 and not borrowed)):
            with timed("reading text"):
                picture = replace(picture, lines=ocr.read_lines(pixels, lines))
        layout = with_caption_of(picture, layout)
        if order.lead and lead and borrowed:
            descriptions[order.entry.image] = Description(
                picture, layout, lead.vector, order.thumbnail, order.lead.image
            )
        else:
            examined[order] = picture, layout
    descriptions |= _with_vectors(spec, examined)
    with timed("writing"):
        return write_descriptions(workspace, fingerprint, descriptions) if descriptions else {}, problems


def _examine(pixels: Pixels, lines: list[Line]) -> tuple[Picture, Layout]:
    with timed("keypoints"):
        picture = Picture(pixels, lines, find_keypoints(pixels, text_mask(pixels, lines)))
    with timed("layout"):
        return picture, find_layout(picture)


def _with_vectors(spec: EncoderSpec, examined: Mapping[Order, tuple[Picture, Layout]]) -> dict[str, Description]:
    if not examined:
        return {}
    from ....features.descriptions.vectors import embed_pictures
    from ....features.encoders.loading import load_encoder

    pictures, layouts = zip(*examined.values(), strict=True)
    with all_cores(), timed("embedding"):
        vectors = embed_pictures(load_encoder(locate(spec), "cpu"), pictures, layouts)
    return {
        order.entry.image: Description(picture, layout, vector, order.thumbnail)
        for order, picture, layout, vector in zip(examined, pictures, layouts, vectors, strict=True)
    }
