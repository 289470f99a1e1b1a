"""Whether two images share an element, and whether either adds something to it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from .alignment import Overlay, inverse, moved, placements
from .layout import Layout
from .mirroring import mirrored_layout, mirrored_picture
from .novelty import Novelty, find_novelty
from .picture import Box, Mask, Picture, closed, grown, opened

Region = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of the image's width and height."""

_MOST_OF_BOTH = 0.45
_MIN_AGREEMENT = 0.6
_MIN_AREA = 0.012
_CLEARLY_MORE = 1.1
_NEARLY_ALL = 0.85
# Few pictures are mirrored, so a weak mirrored match is more likely chance, as between two small faces.
_MIN_MIRRORED_STRENGTH = 0.5


@dataclass(frozen=True)
class Comparison:
    """What our image shares with theirs, and what is new in it."""

    region: Region
    their_region: Region
    share: float
    """The share of our picture's detail that theirs has too."""
    their_share: float
    panel_shares: list[float]
    """As `share`, for each of our panels."""
    in_one_piece: bool
    """False if the shared pieces are arranged differently."""
    strength: float
    """From 0 to 1: how far the match is beyond doubt."""
    novelty: Novelty
    mirrored: bool = False
    """Whether theirs shows it with left and right swapped. Each region is still in its own image as that is."""
    recoloured: bool = False
    """Whether a part has another colour in each, by which two templates can differ, such as a good and a bad duck."""

    @classmethod
    def with_itself(cls, layout: Layout) -> "Comparison":
        whole = (0, 0, 1, 1)
        return cls(whole, whole, 1, 1, [1] * len(layout.panels), True, 1, Novelty(False, False, ""))

    @property
    def is_same_picture(self) -> bool:
        return min(self.share, self.their_share) >= _MOST_OF_BOTH and not self.recoloured


def compare(ours: Picture, our_layout: Layout, theirs: Picture, their_layout: Layout) -> Comparison | None:
    """Compares our image with theirs and with its mirror image. Returns None if they share nothing."""
    straight = _compare(ours, our_layout, theirs, their_layout)
    if straight and _extent(straight) >= _NEARLY_ALL:
        return straight
    mirrored = _compare(ours, our_layout, mirrored_picture(theirs), mirrored_layout(their_layout, theirs.frame.width))
    if not mirrored or mirrored.strength < _MIN_MIRRORED_STRENGTH:
        return straight
    if straight and _extent(mirrored) <= _CLEARLY_MORE * _extent(straight):  # a symmetric subject matches both ways
        return straight
    left, top, right, bottom = mirrored.their_region
    return replace(mirrored, their_region=(1 - right, top, 1 - left, bottom), mirrored=True)


def _extent(comparison: Comparison) -> float:
    return (comparison.share + comparison.their_share) / 2


def _compare(ours: Picture, our_layout: Layout, theirs: Picture, their_layout: Layout) -> Comparison | None:
    overlays: list[Overlay] = []
    shared = np.zeros((1, 1), bool)
    inliers = 0
    for transform, points in placements(ours.keypoints, theirs.keypoints):
        overlay = Overlay(ours, theirs, transform)
        patch = _shared_patch(overlay, points * overlay.scale)
        if patch is not None and (patch & ~shared).sum() > 0.3 * patch.sum():
            overlays.append(overlay)
            shared = shared | patch
            inliers = inliers + len(points)
            if _share(shared, overlays[0], ours.frame) >= _NEARLY_ALL:
                break
    if not overlays:
        return None
    first = overlays[0]
    backwards = [Overlay(theirs, ours, inverse(overlay.transform)) for overlay in overlays]
    their_shared = np.logical_or.reduce([overlay.agreeing for overlay in backwards])
    share = _share(shared, first, our_layout.content)
    their_share = _share(their_shared, backwards[0], their_layout.content)
    return Comparison(
        region=_region(shared),
        their_region=_region(their_shared),
        share=share,
        their_share=their_share,
        panel_shares=[_share(shared, first, panel) for panel in our_layout.panels],
        in_one_piece=bool(first.agreeing.sum() > 0.8 * shared.sum()),
        strength=float(1 - np.exp(-inliers / 15)),
        novelty=find_novelty(first, backwards[0], our_layout, their_layout, max(share, their_share)),
        recoloured=first.is_recoloured,
    )


def _shared_patch(overlay: Overlay, points: NDArray[np.float32]) -> Mask | None:
    """Returns the mask of agreeing detail if there is a picture's worth of it around the points, and else None.

    Two photos of one subject fail by agreeing too little, and two screenshots of one app by agreeing only in rules
    and icons.
    """
    hull = np.zeros(overlay.agreeing.shape, np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(points.round().astype(np.int32)), 1)
    around = grown(hull, 7)
    agreeing = (around & overlay.agreeing).sum()
    judged = (around & overlay.visible & overlay.our_texture).sum()
    if agreeing < max(1, _MIN_AGREEMENT * judged):
        return None
    _, labels, stats, _ = cv2.connectedComponentsWithStats(opened(closed(overlay.agreeing, 5), 13))
    solid = np.setdiff1d(labels[around], [0])
    zoom = np.linalg.det(overlay.transform[:, :2]) * overlay.theirs.frame.area / overlay.ours.frame.area
    if stats[solid, cv2.CC_STAT_AREA].max(initial=0) < _MIN_AREA * labels.size * min(1, zoom):
        return None
    return overlay.agreeing


def _share(shared: Mask, overlay: Overlay, box: Box) -> float:
    inside = moved(box, np.eye(2, 3) * overlay.scale).slices
    hidden = overlay.in_both & ~overlay.visible  # by their text
    return float(shared[inside].sum() / max(1, (shared | (overlay.our_texture & ~hidden))[inside].sum()))


def _region(shared: Mask) -> Region:
    """Returns the region around the shared detail, ignoring specks that agree by chance."""
    solid = opened(shared, 7) > 0
    box = Box.around(solid if solid.any() else shared)
    (height, width) = shared.shape
    return box.left / width, box.top / height, box.right / width, box.bottom / height
