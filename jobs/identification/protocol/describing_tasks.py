"""What the workers do to describe images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import cv2
import numpy as np

from ....analysis.memetics.borrowing import borrow
from ....analysis.memetics.layout import find_layout, with_caption_of
from ....analysis.memetics.picture import Line, Picture, Pixels, text_mask
from ....analysis.memetics.text import main_lines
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
    read_all: bool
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
    workspace: Workspace, spec: EncoderSpec, fingerprint: str, orders: Sequence[Order]
) -> tuple[dict[str, Outline], dict[str, str]]:
    """Stores the images' descriptions. Returns their outlines, and why each other image has none."""
    if fingerprint_of(spec) != fingerprint:
        raise InputError(f"The workers differ in their copy of {spec.source} or of RapidOCR. Give all the same.")
    cv2.setNumThreads(1)
    read_lead = cache(partial(read_description, workspace))
    descriptions = {}
    problems = {}
    for order in orders:
        try:
            with timed("decoding"):
                pixels = working_copy(decode(order.entry.read(workspace)))
        except RowError as error:
            problems[order.entry.image] = str(error)
            continue
        with timed("finding text"):
            lines = ocr.find_lines(pixels, small_print=order.read_all)
        borrowed = order.lead and _borrow(order, order.lead.image, read_lead(order.lead), pixels, lines)
        descriptions[order.entry.image] = borrowed or _examine(order, pixels, lines)
    _add_vectors(spec, descriptions)
    with timed("writing"):
        return write_descriptions(workspace, fingerprint, descriptions) if descriptions else {}, problems


def _borrow(order: Order, name: str, lead: Description, pixels: Pixels, lines: list[Line]) -> Description | None:
    """Describes a meme by what is known of its lead. It has a relative, so its verdict needs none of its words."""
    with timed("borrowing"):
        borrowed = borrow(lead.picture, lead.layout, pixels, lines)
    if not borrowed:
        return None
    picture, layout = borrowed
    picture = _read(order, picture, needed=[])
    return Description(picture, with_caption_of(picture, layout), lead.vector, order.thumbnail, order.read_all, name)


def _examine(order: Order, pixels: Pixels, lines: list[Line]) -> Description:
    """Describes an image but for its vector."""
    with timed("keypoints"):
        picture = Picture(pixels, lines, find_keypoints(pixels, text_mask(pixels, lines)))
    with timed("layout"):
        layout = find_layout(picture)
    picture = _read(order, picture, needed=main_lines(picture) if layout.is_pictorial else [])
    no_vector = np.empty(0, np.float32)
    return Description(picture, with_caption_of(picture, layout), no_vector, order.thumbnail, order.read_all)


@timed("reading text")
def _read(order: Order, picture: Picture, needed: list[Line]) -> Picture:
    if not order.entry.needs_reading:
        return picture
    return ocr.read_lines(picture, picture.lines if order.read_all else needed)


def _add_vectors(spec: EncoderSpec, descriptions: dict[str, Description]) -> None:
    """Embeds those that borrowed no vector, in one batch."""
    lacking = {image: each for image, each in descriptions.items() if not each.lead}
    if not lacking:
        return
    from ....features.descriptions.vectors import embed_pictures
    from ....features.encoders.loading import load_encoder

    with all_cores(), timed("embedding"):
        vectors = embed_pictures(load_encoder(locate(spec), "cpu"), list(lacking.values()))
    for (image, description), vector in zip(lacking.items(), vectors, strict=True):
        descriptions[image] = replace(description, vector=vector)
