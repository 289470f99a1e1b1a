"""The templates and captions that identification infers for memes that are only a finished image."""

from collections.abc import Callable
from functools import cache
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
from PIL import Image

from ..corpus.images import jpeg_bytes, store_image
from ..corpus.schema import INFERRED, inferred_too, tidy_boxes
from ..features.descriptions.store import Stored, read_description
from ..storage.workspace import Workspace
from .families import default_name, family_names, family_of, known_templates
from .verdicts import Judged

COLUMNS = ["template", "template_id", "boxes", INFERRED]
"""The columns of the corpus that `inferred_rows` reads."""


def inferred_rows(judged: Judged, memes: pa.Table, make_blank: Callable[[Stored], str]) -> list[dict[str, Any]]:
    """Returns a row for each judged meme that lacks a template or a caption, with what it gets, marked as inferred.

    `make_blank` makes a template from an image and returns its id. It is called once for a family that has none.
    """
    templates = known_templates(judged)
    names = family_names(judged)
    plainest = _with_least_text(judged)
    known = {meme["meme_id"]: meme for meme in memes.to_pylist()}

    @cache
    def template_id(family: str) -> str:
        if family in templates:
            return templates[family][1]
        return make_blank(plainest[family])

    rows = []
    for verdict in judged.verdicts:
        entry = verdict.entry
        if entry.image not in judged.outlines:
            continue
        meme = known[entry.name]
        fields: dict[str, Any] = {}
        if not meme["template_id"] and not meme["template"]:
            family = family_of(judged, entry.image)
            fields["template"] = names.get(entry.image, default_name(family))
            fields["template_id"] = template_id(family)
        if not meme["boxes"] and entry.template is None:
            boxes = tidy_boxes(judged.outlines[entry.image].boxes)
            if boxes:
                fields["boxes"] = boxes
        if fields:
            rows.append(fields | {"meme_id": entry.name, INFERRED: inferred_too(meme, fields)})
    return rows


def store_blank(workspace: Workspace, stored: Stored) -> str:
    """Stores a described image with its text painted out, and returns the new image's id."""
    picture = read_description(workspace, stored).picture
    painted = cv2.inpaint(picture.pixels, picture.lettering.view(np.uint8), 3, cv2.INPAINT_TELEA)
    return store_image(workspace, jpeg_bytes(Image.fromarray(painted)))


def _with_least_text(judged: Judged) -> dict[str, Stored]:
    """Returns each family's member with the least text, which leaves the least to paint out."""
    plainest: dict[str, Stored] = {}
    for image in sorted(judged.outlines, key=lambda image: (judged.outlines[image].layout.text, image)):
        plainest.setdefault(family_of(judged, image), judged.outlines[image].stored)
    return plainest
