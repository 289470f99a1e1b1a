"""Embeds a batch of inputs. Each image is decoded once, a bad row costs only itself, and a bad device costs none."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np
from PIL.Image import Image

from ..storage.device_faults import is_device_fault, is_out_of_memory
from ..storage.errors import RowError
from .encoders.base import Encoder, Item, Pixels
from .store.layout import Vectors

Input = tuple[str | None, str | None]
"""A text and an image's id, either of which may be absent."""

_CHECKED_ITEMS = 4
_ENCODER_ERRORS = (RuntimeError, ValueError, IndexError, TypeError, MemoryError)


@dataclass
class Embedded:
    """A batch's vectors. A row that failed is NaN, and has a reason."""

    vectors: Vectors
    reasons: dict[int, str] = field(default_factory=dict)
    truncated: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def embed_inputs(
    encoder: Encoder,
    inputs: Sequence[Input],
    load_image: Callable[[str], Image],
    job: str,
    decoders: Executor | None = None,
) -> Embedded:
    """Returns a vector, or a reason, for each input. A device's fault is raised as it is.

    If the encoder is new to this `job`, a few of these rows first settle its precision. With `decoders`, their
    threads decode the next images while the encoder runs.
    """
    embedded = Embedded(np.full((len(inputs), encoder.width), np.nan, np.float32))
    rows_by_image: dict[str | None, list[int]] = {}
    for row, (_, image_id) in enumerate(inputs):
        rows_by_image.setdefault(image_id, []).append(row)

    def prepare(image_id: str | None) -> Pixels | None:
        try:
            return encoder.preprocess(load_image(image_id)) if image_id else None
        except (RowError, ValueError, MemoryError) as error:
            embedded.reasons.update(dict.fromkeys(rows_by_image[image_id], str(error) or "it is too large to decode"))
            return None

    for images in _one_batch_ahead(prepare, list(rows_by_image), encoder.images_at_once, decoders):
        rows = ((row, pixels) for image_id, pixels in images for row in rows_by_image[image_id])
        items = {row: Item(inputs[row][0], pixels) for row, pixels in rows if row not in embedded.reasons}
        if items:
            _encode(encoder, items, job, embedded)
    embedded.truncated.sort()
    return embedded


def _one_batch_ahead(
    prepare: Callable[[str | None], Pixels | None], ids: list[str | None], size: int, threads: Executor | None
) -> Iterator[Iterator[tuple[str | None, Pixels | None]]]:
    """Yields batches of ids with their pixels. Each is started before the one before it is handed over."""
    batches = [ids[start : start + size] for start in range(0, len(ids), size)]
    started = (zip(batch, (threads.map if threads else map)(prepare, batch), strict=True) for batch in batches)
    upcoming = next(started, None)
    while upcoming:
        current = upcoming
        upcoming = next(started, None)
        yield current


def _check_once(encoder: Encoder, items: list[Item], job: str) -> list[str]:
    """Checks the fast path on a few items, from the shortest text to the longest."""
    with encoder.checking:
        if encoder.checked_for == job:
            return []
        ordered = sorted(items, key=lambda item: len(item.text or ""))
        sample = [ordered[place] for place in np.unique(np.linspace(0, len(items) - 1, _CHECKED_ITEMS, dtype=int))]
        warnings = encoder.calibrate(sample)
        encoder.checked_for = job
        return warnings


def _encode(encoder: Encoder, items: dict[int, Item], job: str, embedded: Embedded) -> None:
    """Fills in the items' rows. On a failure it halves them, until they fit in memory or the bad one stands alone."""
    rows = list(items)
    try:
        embedded.warnings += _check_once(encoder, list(items.values()), job)
        encoded, truncated = encoder.encode(list(items.values()))
    except _ENCODER_ERRORS as error:
        if is_device_fault(error) and (len(rows) == 1 or not is_out_of_memory(error)):
            raise
        reason = f"the model failed on it ({type(error).__name__}: {str(error)[:200]})"
    else:
        vectors = encoded.numpy()
        places = np.array(rows)
        is_finite = np.isfinite(vectors).all(axis=1)
        embedded.vectors[places[is_finite]] = vectors if is_finite.all() else vectors[is_finite]
        embedded.truncated += places[is_finite & truncated].tolist()
        embedded.reasons.update(
            dict.fromkeys(places[~is_finite].tolist(), "the model gave a vector that is not finite")
        )
        return
    # Only here is the error gone, and with it the tensors that its traceback held.
    if len(rows) == 1:
        embedded.reasons[rows[0]] = reason
    else:
        for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
            _encode(encoder, {row: items[row] for row in half}, job, embedded)
