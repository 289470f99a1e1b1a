"""Local features of everything but an image's text, since letters match letters."""

import cv2
import numpy as np

from ...analysis.memetics.picture import Keypoints, Mask, Pixels

_MOST = 600


def find_keypoints(pixels: Pixels, lettering: Mask) -> Keypoints:
    """Returns RootSIFT features in bytes. Strong and large ones come first, as they survive a loss of size."""
    sift = cv2.SIFT.create(contrastThreshold=0.02)
    points, descriptors = sift.detectAndCompute(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (~lettering).view(np.uint8))
    if not points:
        return Keypoints(np.empty((0, 2), np.float32), np.empty((0, 128), np.uint8))
    best = np.argsort([-point.response * point.size**0.5 for point in points], kind="stable")[:_MOST]
    chosen = np.asarray(descriptors, np.float32)[best]
    roots = np.sqrt(chosen / np.maximum(chosen.sum(axis=1, keepdims=True), 1))
    places = np.array([points[place].pt for place in best], np.float32)
    return Keypoints(places, np.minimum(512 * roots, 255).round().astype(np.uint8))
