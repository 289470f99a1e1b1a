"""Tiny copies of images, which propose at almost no cost which memes are on one template in one frame."""

from collections.abc import Iterable, Mapping

import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter

from ..neighbours import Vectors, cells_of

_SIDE = 16
_CLEAR_CONTRAST = 6
_SAME_FRAME = 0.55
_SMALLEST_GROUP = 5
_IMAGES_A_CELL = 2000


def thumbnail_of(image: Image.Image) -> bytes:
    return image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX).tobytes()


def thumbnail_vectors(thumbnails: Iterable[bytes]) -> Vectors:
    """Returns unit vectors of where each is lighter than its surroundings. A caption's strong contrast is capped."""
    greys = np.frombuffer(b"".join(thumbnails), np.uint8).reshape(-1, _SIDE, _SIDE).astype(np.float32)
    contrast = np.tanh((greys - uniform_filter(greys, (1, 3, 3))) / _CLEAR_CONTRAST).reshape(-1, _SIDE**2)
    return np.asarray(contrast / np.linalg.norm(contrast, axis=1, keepdims=True).clip(min=1e-6))


def propose_leads(thumbnails: Mapping[str, bytes]) -> dict[str, str]:
    """Maps each image that looks like several others to the one that is most typical of them, its lead."""
    images = sorted(thumbnails)
    vectors = thumbnail_vectors(thumbnails[image] for image in images)
    leads: dict[str, str] = {}
    for left, _ in cells_of(vectors, len(images) // _IMAGES_A_CELL, searched=1):
        while len(left) >= _SMALLEST_GROUP:
            # The first image that is left finds its look-alikes. The one nearest to their mean gathers the group.
            own = vectors[left]
            alike = own[own @ own[0] >= _SAME_FRAME]
            lead = np.argmax(own @ alike.sum(axis=0))
            is_alike = own @ own[lead] >= _SAME_FRAME
            if is_alike.sum() < _SMALLEST_GROUP:
                left = left[1:]
                continue
            leads |= {images[row]: images[left[lead]] for row in left[is_alike] if row != left[lead]}
            left = left[~is_alike]
    return leads
