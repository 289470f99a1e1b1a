"""Views: what an encoder is shown of a meme, such as its caption or its template."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.schema import FINISHED, captions, lowers, uppers

VIEW_COLUMNS = ("template_id", "rendered_id", "boxes", FINISHED)
_HASHED_AT_ONCE = 2**16
LACKS = {
    "template_id": "it has no template image (import its source with --images, and --finished for whole memes)",
    "rendered_id": "it has no rendered image",
    "boxes": "it has no caption",
    FINISHED: "it is a finished image, whose picture already holds its caption (`memetrics templates` finds blanks)",
}


@dataclass(frozen=True)
class View:
    text: Callable[[pa.ChunkedArray], pa.ChunkedArray] | None = None
    """Makes the text from the boxes."""
    image: str | None = None
    """The column that names the image."""
    needs_caption: bool = True
    """Whether a meme must have boxes, if the view has a text."""
    needs_blank: bool = False

    @property
    def needs(self) -> dict[str, str]:
        """The columns that a meme must have filled, each with the reason to give when it has not."""
        boxes = "boxes" if self.text and self.needs_caption else None
        return {column: LACKS[column] for column in (self.image, boxes) if column}

    def inputs(self, ids: pa.ChunkedArray, memes: pa.Table) -> pa.Table:
        """Returns the text and image that the encoder gets for each id, with a hash that tells if they change."""
        nothing = pa.nulls(len(memes), pa.string())
        texts = self.text(memes["boxes"]) if self.text else nothing
        images = memes[self.image] if self.image else nothing
        hashes = [
            _hashes(images[start : start + _HASHED_AT_ONCE], texts[start : start + _HASHED_AT_ONCE])
            for start in range(0, len(memes), _HASHED_AT_ONCE)
        ]
        return pa.table(
            {"id": ids, "input_hash": pa.chunked_array(hashes, pa.int64()), "text": texts, "image_id": images}
        )


def meme_inputs(view: str | None, memes: pa.Table) -> pa.Table:
    """Returns each meme's input in a view, or an empty one in none, and its `picture`."""
    inputs = (VIEWS[view] if view else View()).inputs(memes["meme_id"], memes)
    return inputs.append_column("picture", memes["template_id"])


def template_inputs(ids: pa.Array) -> pa.Table:
    inputs = VIEWS["template"].inputs(ids, pa.table({"template_id": ids}))
    return inputs.append_column("picture", pa.nulls(len(inputs), pa.string()))


def _hashes(images: pa.ChunkedArray, texts: pa.ChunkedArray) -> np.ndarray:
    joined = pc.binary_join_element_wise(images.fill_null(""), texts.fill_null(""), ":").cast(pa.binary())
    return np.frombuffer(b"".join(hashlib.blake2b(each, digest_size=8).digest() for each in joined.to_pylist()), "<i8")


def _separated(boxes: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join(boxes, " [SEP] ")


def _lines(boxes: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join(boxes, "\n").fill_null("")


def _two_lines(boxes: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(
        *(pc.replace_substring(half(boxes), "\n", " ") for half in (uppers, lowers)), "\n"
    )


VIEWS = {
    "template": View(image="template_id"),
    "rendered": View(image="rendered_id"),
    "caption": View(text=captions),
    "upper": View(text=uppers),
    "lower": View(text=lowers),
    "joke": View(text=_two_lines),
    "meme": View(text=_separated, image="template_id"),
    "whole": View(text=_lines, image="template_id", needs_caption=False),
    "pictured_joke": View(text=_two_lines, image="template_id", needs_blank=True),
}
