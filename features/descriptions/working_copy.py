"""An image at the size that is worked on, with its text and local features."""

import numpy as np
from PIL import Image

from ...analysis.memetics.picture import Picture, text_mask
from .keypoints import find_keypoints
from .ocr import find_lines

METHOD = 1
"""Goes into the cache's fingerprint. Raise it when text, keypoints, layouts or crops come out differently."""

_SMALLEST = 300
_LARGEST = 640


def examine(image: Image.Image, *, read: bool) -> Picture:
    """Resizes the image and finds its text and keypoints. Size goes by area, so that a long comic stays legible."""
    side = (image.width * image.height) ** 0.5
    scale = min(max(side, _SMALLEST), _LARGEST) / side
    size = round(image.width * scale), round(image.height * scale)
    pixels = np.asarray(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3))
    lines = find_lines(pixels, read=read)
    return Picture(pixels, lines, find_keypoints(pixels, text_mask(pixels, lines)))
