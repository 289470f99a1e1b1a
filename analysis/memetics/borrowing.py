"""Settles a meme without keypoints or reading, where it plainly is its lead's picture under a new caption."""

from dataclasses import replace

import numpy as np

from .alignment import Overlay, moved, stretching
from .layout import Layout
from .novelty import new_letters
from .picture import Box, Keypoints, Line, Picture, Pixels

_AGREEING = 0.8
_DIFFERING = 0.01
_LEAST_SEEN = 0.04
_NEW_LETTERS = 8


def borrow(lead: Picture, layout: Layout, pixels: Pixels, lines: list[Line]) -> tuple[Picture, Layout] | None:
    """Returns the image with the lead's keypoints and panels, if it has the lead's picture and words of its own."""
    stretch = stretching(lead.frame, Box(0, 0, *pixels.shape[1::-1]))
    places = lead.keypoints.places @ stretch[:, :2].T + stretch[:, 2]
    picture = Picture(pixels, lines, Keypoints(places.astype(np.float32), lead.keypoints.descriptors))
    overlay = Overlay(picture, lead, stretch)
    if not _is_one_picture(overlay) or new_letters(overlay) < _NEW_LETTERS:
        return None
    scaling = stretch * [1, 1, 0]
    panels = [moved(panel, scaling) for panel in layout.panels]
    return picture, replace(layout, content=moved(layout.content, scaling), panels=panels)


def _is_one_picture(overlay: Overlay) -> bool:
    judged = (overlay.visible & overlay.our_texture).mean()
    agrees = overlay.agreeing.mean() > max(_LEAST_SEEN, _AGREEING * judged)
    return bool(agrees and overlay.differing.mean() < _DIFFERING and not overlay.is_recoloured)
