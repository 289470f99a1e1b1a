"""Embeds one block of inputs. Each image is decoded once, and a bad row costs only itself."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL.Image import Image

from ..storage.errors import RowError
from .encoders.base import Encoder, Item
from .store.layout import Vectors

Input = tuple[str | None, str | None]
"""A text and an image's id, either of which may be absent."""

_IMAGES_AT_ONCE = 32
_CHECKED_ITEMS = 4


@dataclass
class Embedded:
    """A block's vectors. A row that failed is NaN, and has a reason."""

    vectors: Vectors
    reasons: dict[int, str] = field(default_factory=dict)
    truncated: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def embed_block(encoder: Encoder, inputs: Sequence[Input], load_image: Callable[[str], Image], job: str) -> Embedded:
    """If the encoder is new to this job, a few of these rows first settle its precision."""
    block = Embedded(np.full((len(inputs), encoder.width), np.nan, np.float32))
    for items, reasons in _prepared(encoder, inputs, load_image):
        block.reasons |= reasons
        if items and encoder.checked_for != job:
            block.warnings = encoder.calibrate(_spread(list(items.values())))
            encoder.checked_for = job
        if items:
            _encode(encoder, items, block)
    block.truncated.sort()
    return block


def _prepared(
    encoder: Encoder, inputs: Sequence[Input], load_image: Callable[[str], Image]
) -> Iterator[tuple[dict[int, Item], dict[int, str]]]:
    """Items by row, a few images at a time. The next images are decoded while the model runs."""
    rows_by_image: dict[str | None, list[int]] = {}
    for row, (_, image_id) in enumerate(inputs):
        rows_by_image.setdefault(image_id, []).append(row)

    def prepare(image_ids: list[str | None]) -> tuple[dict[int, Item], dict[int, str]]:
        items: dict[int, Item] = {}
        reasons: dict[int, str] = {}
        for image_id in image_ids:
            try:
                pixels = encoder.preprocess(load_image(image_id)) if image_id else None
                items |= {row: Item(inputs[row][0], pixels) for row in rows_by_image[image_id]}
            except (RowError, ValueError, MemoryError) as error:
                reasons |= dict.fromkeys(rows_by_image[image_id], str(error))
        return items, reasons

    images = list(rows_by_image)
    with ThreadPoolExecutor(1) as decoder:
        current = decoder.submit(prepare, images[:_IMAGES_AT_ONCE])
        for start in range(_IMAGES_AT_ONCE, len(images), _IMAGES_AT_ONCE):
            ready, current = (current.result(), decoder.submit(prepare, images[start : start + _IMAGES_AT_ONCE]))
            yield ready
        yield current.result()


def _spread(items: list[Item]) -> list[Item]:
    """A few items, from the shortest text to the longest."""
    ordered = sorted(items, key=lambda item: len(item.text or ""))
    return [ordered[place] for place in np.unique(np.linspace(0, len(items) - 1, _CHECKED_ITEMS, dtype=int))]


def _encode(encoder: Encoder, items: dict[int, Item], block: Embedded) -> None:
    rows = list(items)
    try:
        vectors, truncated = encoder.encode(list(items.values()))
    except (RuntimeError, ValueError, IndexError, TypeError) as error:
        if len(rows) == 1:
            block.reasons[rows[0]] = f"the model failed on it ({type(error).__name__}: {str(error)[:200]})"
        else:
            for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
                _encode(encoder, {row: items[row] for row in half}, block)
        return
    for row, vector, is_finite, was_cut in zip(rows, vectors, torch.isfinite(vectors).all(1), truncated, strict=True):
        if is_finite:
            block.vectors[row] = vector.numpy()
            block.truncated += [row] * was_cut
        else:
            block.reasons[row] = "the model gave a vector that is not finite"
