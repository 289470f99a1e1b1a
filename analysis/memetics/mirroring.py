"""An image's mirror image, derived from its description, so that no image is described twice."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from .layout import Layout
from .picture import Box, Keypoints, Line, Picture

# A SIFT descriptor is 4 rows of 4 cells of 8 directions, laid along its point's own orientation. That orientation is
# mirrored with the image, so the rows change places and the directions turn the other way.
_MIRRORED_BINS = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


def mirrored_descriptors(descriptors: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return descriptors.take(_MIRRORED_BINS, axis=1)


def mirrored_picture(picture: Picture) -> Picture:
    """Swaps left and right. Lines keep their text, since a mirrored picture is often captioned afresh."""
    width = picture.frame.width
    places = picture.keypoints.places.copy()
    places[:, 0] = width - 1 - places[:, 0]
    return Picture(
        cv2.flip(picture.pixels, 1),
        [Line(_mirrored_box(line.box, width), line.text) for line in picture.lines],
        Keypoints(places, mirrored_descriptors(picture.keypoints.descriptors)),
    )


def mirrored_layout(layout: Layout, width: int) -> Layout:
    panels = [_mirrored_box(panel, width) for panel in layout.panels]
    return replace(layout, content=_mirrored_box(layout.content, width), panels=panels)


def _mirrored_box(box: Box, width: int) -> Box:
    return box._replace(left=width - box.right, right=width - box.left)
