"""An image at the size that is worked on."""

import numpy as np
from PIL import Image

from ...analysis.memetics.picture import Pixels

METHOD = 2
"""Goes into the cache's fingerprint. Raise it when text, keypoints, layouts or crops come out differently."""

_SMALLEST = 300
_LARGEST = 640


def working_copy(image: Image.Image) -> Pixels:
    """Resizes the image. Size goes by area, so that a long comic stays legible."""
    side = (image.width * image.height) ** 0.5
    scale = min(max(side, _SMALLEST), _LARGEST) / side
    size = round(image.width * scale), round(image.height * scale)
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3))
