"""Local features of everything but an image's text, since letters match letters."""

import cv2
import numpy as np

from ...analysis.memetics.picture import Keypoints, Mask, Pixels

_MOST = 500
_SIDE = 272  # SIFT doubles it. Finer features cost most of the time, and few outlast recompression.


def find_keypoints(pixels: Pixels, lettering: Mask) -> Keypoints:
    """Returns RootSIFT features in bytes. Strong and large ones come first, as they survive a loss of size."""
    scale = min(1, _SIDE / lettering.size**0.5)
    grey, usable = (
        cv2.resize(each, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for each in (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (~lettering).view(np.uint8))
    )
    sift = cv2.SIFT.create(contrastThreshold=0.02)
    points, descriptors = sift.detectAndCompute(grey, usable)
    if not points:
        return Keypoints.none()
    best = np.argsort([-point.response * point.size**0.5 for point in points], kind="stable")[:_MOST]
    chosen = np.asarray(descriptors, np.float32)[best]
    roots = np.sqrt(chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1))
    places = np.array([points[place].pt for place in best], np.float32)
    # OpenCV puts each point a quarter of a pixel beyond its pixel's middle.
    places = ((places + 0.25) / scale - 0.5).astype(np.float32)
    return Keypoints(places, np.minimum(512 * roots, 255).round().astype(np.uint8))
