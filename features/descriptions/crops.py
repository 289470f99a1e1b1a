"""Vectors of an image's crops: the whole picture and its panels, with the text painted out."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image

from ...analysis.memetics.layout import Layout
from ...analysis.memetics.picture import Picture, Pixels
from ..encoders.base import Encoder, Item

_MOST_PANELS = 4
_SIDE = 112  # a quarter of the usual work, and enough to find the same picture again


def crops_of(picture: Picture, layout: Layout) -> list[Image.Image]:
    """Returns the crops to embed: the picture without its white space, then its largest panels."""
    panels = sorted(layout.panels, key=lambda panel: -panel.area)[:_MOST_PANELS]
    return [
        Image.fromarray(_without_text(picture.pixels[box.slices], picture.lettering[box.slices].view(np.uint8)))
        for box in dict.fromkeys([layout.content, *panels])
    ]


def embed_crops(encoder: Encoder, crops: Sequence[Image.Image]) -> NDArray[np.float32]:
    """Returns a vector of unit length for each crop."""
    encoder.use(torch.float32)
    pixels = F.interpolate(torch.stack([encoder.preprocess(crop) for crop in crops]), _SIDE, mode="area")
    return F.normalize(encoder.encode([Item(pixels=each) for each in pixels])[0]).numpy()


def _without_text(pixels: Pixels, lettering: Pixels) -> Pixels:
    size = (128, 128)
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return cv2.inpaint(small, cv2.resize(lettering, size, interpolation=cv2.INTER_NEAREST), 2, cv2.INPAINT_TELEA)
