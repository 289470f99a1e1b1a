"""Tiny copies of images, which propose at almost no cost which memes are on one template in one frame."""

from collections.abc import Iterable, Mapping

import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter

from ..neighbours import Rows, Vectors, cells_of, nearest_rows

_SIDE = 16
_CLEAR_CONTRAST = 6
_VERY_ALIKE = 0.7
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
    """Maps each image that looks like several others to the one that is most typical of them, its lead.

    Among thousands of templates, a meme is fairly like several. So it joins the likest group, and not the first.
    """
    images = sorted(thumbnails)
    vectors = thumbnail_vectors(thumbnails[image] for image in images)
    centres = _centres(vectors, _VERY_ALIKE)
    nearest, cosines = _nearest_centre(vectors, centres)
    # Large captions can keep all of a template's memes from being very alike.
    looser_centres = _centres(vectors[cosines < _SAME_FRAME], _SAME_FRAME)
    looser, looser_cosines = _nearest_centre(vectors, looser_centres)
    nearest = np.where(looser_cosines > cosines, len(centres) + looser, nearest)

    groups: dict[int, list[int]] = {}
    for row in np.flatnonzero(np.maximum(cosines, looser_cosines) >= _SAME_FRAME):
        groups.setdefault(nearest[row], []).append(int(row))

    leads: dict[str, str] = {}
    for rows in groups.values():
        if len(rows) >= _SMALLEST_GROUP:
            lead = rows[np.argmax(vectors[rows] @ vectors[rows].sum(axis=0))]
            leads |= {images[row]: images[lead] for row in rows if row != lead}
    return leads


def _nearest_centre(vectors: Vectors, centres: Vectors) -> tuple[Rows, Vectors]:
    """Returns each vector's nearest centre, and their cosine. If there are no centres, both are 0."""
    rows, cosines = nearest_rows(vectors, [centres], 1)
    return rows.max(axis=1, initial=0), cosines.max(axis=1, initial=0)


def _centres(vectors: Vectors, cosine: float) -> Vectors:
    """Returns the mean direction of each group of thumbnails that are so alike. Their captions cancel out in it."""
    centres = []
    for left, _ in cells_of(vectors, len(vectors) // _IMAGES_A_CELL, searched=1):
        while len(left) >= _SMALLEST_GROUP:
            own = vectors[left]
            alike = own[own @ own[0] >= cosine]
            if len(alike) < _SMALLEST_GROUP:
                left = left[1:]
                continue
            centre = alike.sum(axis=0)
            centre /= np.linalg.norm(centre)
            centres.append(centre)
            left = left[1:][own[1:] @ centre < cosine]
    return np.array(centres, np.float32).reshape(-1, _SIDE**2)
