"""Lays one image over another: local features propose where, and the pixels say what is really shared."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from .picture import Box, Keypoints, Mask, Picture, Pixels, grown, opened

Transform = NDArray[np.float64]
"""An affine map, two by three."""

MIN_INLIERS = 7
_PLACEMENTS = 4
_NEAR = 0.9 * 512**2  # a descriptor is 512 long
_TOLERANCE = 4.0
_GRID_SIDE = 224
_WINDOW = (9, 9)
_TEXTURE = 4.0
_VIVID = 10
_RECOLOURED = 0.015


def placements(ours: Keypoints, theirs: Keypoints) -> Iterator[tuple[Transform, NDArray[np.float32]]]:
    """Yields ways to map their image onto ours, each with our supporting points. Rearranged panels give several."""
    if min(len(ours.places), len(theirs.places)) < MIN_INLIERS:
        return
    likeness = ours.descriptors.astype(np.float32) @ theirs.descriptors.astype(np.float32).T
    nearest = likeness.argmax(axis=1)
    best = likeness[np.arange(len(likeness)), nearest]
    # Mutual neighbours, without Lowe's ratio test: comics repeat their panels.
    mutual = (best == likeness.max(axis=0)[nearest]) & (best > _NEAR)
    target, first = np.unique(ours.places[mutual], axis=0, return_index=True)  # a point can have two orientations
    source = theirs.places[nearest[mutual]][first]
    for _ in range(_PLACEMENTS):
        found = _consensus(source, target) if len(source) >= MIN_INLIERS else None
        if not found:
            return
        transform, inliers = found
        yield transform, target[inliers]
        source = source[~inliers]
        target = target[~inliers]


def _consensus(source: NDArray[np.float32], target: NDArray[np.float32]) -> tuple[Transform, Mask] | None:
    """Fits a map that moves, turns and scales, or also stretches if that explains clearly more of the points."""
    best = None
    needed = MIN_INLIERS
    for estimate in (cv2.estimateAffinePartial2D, cv2.estimateAffine2D):
        transform, inliers = estimate(source, target, ransacReprojThreshold=_TOLERANCE, maxIters=1000)
        if transform is not None and inliers.sum() >= needed and _is_plausible(np.asarray(transform)):
            best = (np.asarray(transform, np.float64), inliers.ravel() > 0)
            needed = 1.1 * inliers.sum() + 2
        needed = max(needed, MIN_INLIERS + 3)
    return best


def _is_plausible(transform: Transform) -> bool:
    if not np.isfinite(transform).all():
        return False
    most, least = np.linalg.svd(transform[:, :2], compute_uv=False)
    return bool(np.linalg.det(transform[:, :2]) > 0 and least > 0.1 and most < min(10, 2 * least))


def stretching(source: Box, target: Box) -> Transform:
    """Returns the map from one whole frame to another."""
    scales = np.array([[target.width / source.width], [target.height / source.height]])
    return np.hstack([np.eye(2) * scales, (scales - 1) / 2])  # a pixel's place is its middle


def inverse(transform: Transform) -> Transform:
    return np.asarray(cv2.invertAffineTransform(transform), np.float64)


def moved(box: Box, transform: Transform) -> Box:
    corners = np.array([[x, y, 1] for x in (box.left, box.right) for y in (box.top, box.bottom)]) @ transform.T
    return Box(*corners.min(axis=0).round().astype(int).tolist(), *corners.max(axis=0).round().astype(int).tolist())


@dataclass(frozen=True)
class Overlay:
    """Their image on ours, on a grid coarse enough to hide recompression."""

    ours: Picture
    theirs: Picture
    transform: Transform

    @cached_property
    def scale(self) -> float:
        return min(1, _GRID_SIDE / self.ours.frame.area**0.5)

    @cached_property
    def _size(self) -> tuple[int, int]:
        return max(1, round(self.ours.frame.width * self.scale)), max(1, round(self.ours.frame.height * self.scale))

    @cached_property
    def _zoom(self) -> float:
        return float(np.linalg.det(self.transform[:, :2]) ** 0.5)

    def of_ours(self, image: Pixels) -> Pixels:
        return cv2.warpAffine(image, np.eye(2, 3) * self.scale, self._size)

    def of_theirs(self, image: Pixels) -> Pixels:
        return cv2.warpAffine(image, self.transform * self.scale, self._size)

    def within(self, ours: Box, theirs: Box) -> Mask:
        """Returns the mask of where two boxes, one in each image, overlap."""
        both = self._filled(ours, np.eye(2, 3)) & self._filled(theirs, self.transform)
        return cv2.erode(both.view(np.uint8), np.ones((5, 5), np.uint8), borderValue=0) > 0

    def _filled(self, box: Box, transform: Transform) -> Pixels:
        left, top, right, bottom = box
        corners = np.array([[left, top, 1], [right - 1, top, 1], [right - 1, bottom - 1, 1], [left, bottom - 1, 1]])
        on_grid = (corners @ transform.T * self.scale).round().astype(np.int32)
        return cv2.fillConvexPoly(np.zeros(self._size[::-1], np.uint8), on_grid, 1)

    @cached_property
    def in_both(self) -> Mask:
        return self.within(self.ours.frame, self.theirs.frame)

    @cached_property
    def _near_our_text(self) -> Mask:
        return grown(self.of_ours(self.ours.lettering.view(np.uint8)), 5)

    @cached_property
    def their_text(self) -> Pixels:
        return self.of_theirs(self.theirs.lettering.view(np.uint8))

    @cached_property
    def visible(self) -> Mask:
        """The mask of where both images are, and neither has text."""
        return self.in_both & ~self._near_our_text & ~grown(self.their_text, 5)

    @cached_property
    def greys(self) -> tuple[Pixels, Pixels]:
        """Both images in grey, blurred to the sharpness of the coarser."""
        blur = 0.7 * max(1 / self.scale, self._zoom)
        ours = self.of_ours(_grey(self.ours, blur))
        theirs = self.of_theirs(_grey(self.theirs, blur / self._zoom))
        return ours.astype(np.float32), theirs.astype(np.float32)

    @cached_property
    def _moments(self) -> tuple[Pixels, Pixels, Pixels]:
        ours, theirs = self.greys
        our_mean = cv2.blur(ours, _WINDOW)
        their_mean = cv2.blur(theirs, _WINDOW)
        return (
            np.sqrt(np.maximum(cv2.blur(ours * ours, _WINDOW) - our_mean**2, 0)),
            np.sqrt(np.maximum(cv2.blur(theirs * theirs, _WINDOW) - their_mean**2, 0)),
            cv2.blur(ours * theirs, _WINDOW) - our_mean * their_mean,
        )

    @cached_property
    def correlation(self) -> Pixels:
        ours, theirs, covariance = self._moments
        return np.asarray(covariance / (ours * theirs + 1))

    @cached_property
    def our_texture(self) -> Mask:
        return (self._moments[0] > _TEXTURE) & ~self._near_our_text

    @cached_property
    def agreeing(self) -> Mask:
        return self.visible & self.our_texture & (self.correlation > 0.75)

    @cached_property
    def differing(self) -> Mask:
        ours, theirs, _ = self._moments
        return self.visible & (np.maximum(ours, theirs) > 2.5 * _TEXTURE) & (self.correlation < 0.4)

    @cached_property
    def is_recoloured(self) -> bool:
        """Whether a thing is strongly coloured in both, in unlike hues. A grey or faded repost is not."""
        ours = _chroma(self.of_ours(self.ours.pixels))
        theirs = _chroma(self.of_theirs(self.theirs.pixels))
        is_vivid = np.minimum(np.abs(ours), np.abs(theirs)) > _VIVID
        is_unlike = (ours * theirs.conj()).real < 0
        same_shapes = self.visible & ~grown(self.differing, 15)
        return bool(opened(is_vivid & is_unlike & same_shapes, 5).sum() > _RECOLOURED * self.visible.sum())


def _chroma(pixels: Pixels) -> NDArray[np.complex64]:
    """Returns each pixel's colour as a complex number: its angle is the hue, and its size the strength."""
    redness_and_blueness = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)[..., 1:] - np.float32(128)
    return np.asarray(redness_and_blueness.view(np.complex64)[..., 0])


def _grey(picture: Picture, blur: float) -> Pixels:
    return cv2.GaussianBlur(picture.grey, (2 * round(2 * blur) + 1,) * 2, blur)
