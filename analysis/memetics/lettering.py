"""The pixels of one line of text, and of the white letters with a black edge in which most captions are set."""

from collections.abc import Iterable

import cv2
import numpy as np

from .picture import Box, Line, Mask, Pixels, grown, opened, text_mask

STRIP_HEIGHT = 64

_LIGHT = 150
_WHITE = 215
_AS_WHITE = 10
_DARK = 90
_UNLIKE_THE_PAGE = 30


def strip_of(pixels: Pixels, line: Line) -> Pixels:
    """Returns the line level, and `STRIP_HEIGHT` high."""
    width = max(1, round(line.length * STRIP_HEIGHT / line.thickness))
    level = np.array([[0, 0], [width, 0], [width, STRIP_HEIGHT], [0, STRIP_HEIGHT]], np.float32)
    transform = cv2.getPerspectiveTransform(line.outline, level)
    size = width, STRIP_HEIGHT
    return cv2.warpPerspective(pixels, transform, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def outlined_letters(strip: Pixels) -> Pixels | None:
    """Returns the strip's white letters alone, on black. None if its letters are not white within a dark edge."""
    grey = cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY)
    light = (grey > _LIGHT).view(np.uint8)
    count, patches, stats, _ = cv2.connectedComponentsWithStats(light, connectivity=4)
    _, top, width, height, area = stats.T

    def count_in_each(mask: Pixels) -> Pixels:
        return np.bincount(patches[mask], minlength=count)

    rim = grown(light == 0, 3) & (light > 0)
    is_edged = count_in_each(rim & grown(grey < _DARK, 7)) > 0.85 * count_in_each(rim)
    whiteness = strip.min(axis=2)
    is_white = count_in_each(whiteness > _WHITE) > 0.4 * area
    # What the strip's edge cuts off is the picture, or the next line. But a tight strip also cuts its own letters.
    is_cut = (top == 0) | (top + height == STRIP_HEIGHT)
    fills_the_line = (height > STRIP_HEIGHT / 2) & (width < 1.5 * STRIP_HEIGHT)
    is_letter = is_edged & is_white & (area > 12) & (~is_cut | fills_the_line)
    if area[is_letter].sum() < 0.1 * grey.size:
        return None
    # A speck of a pale picture can be caught between two edges. It is seldom as white as the letters.
    usual = np.median(whiteness[is_letter[patches]])
    is_letter &= count_in_each(whiteness > usual - _AS_WHITE) > 0.1 * area
    return np.asarray(cv2.GaussianBlur(255 * is_letter[patches].view(np.uint8), (3, 3), 0))


def are_bold(letters: Pixels) -> bool:
    ink = letters > 127
    return bool(opened(ink, 5).sum() > 0.6 * ink.sum())


def may_lack_letters(strip: Pixels, letters: Pixels) -> bool:
    """Tells whether a light patch in the line's middle was left out. It may be a letter whose edge has a gap."""
    middle = np.s_[STRIP_HEIGHT // 3 : -STRIP_HEIGHT // 3]
    left_out = (strip[middle].min(axis=2) > _LIGHT) & (letters[middle] == 0)
    return bool(opened(left_out, 5).any())


def ink_mask(pixels: Pixels, lines: Iterable[Line]) -> Mask:
    """Returns the mask of the lines' letters with their edges, which leaves the picture between them."""
    mask = np.zeros(pixels.shape[:2], bool)
    for line in lines:
        region = Box.around(text_mask(pixels, [line])).slices
        patch = pixels[region]
        if not patch.size:
            continue
        if line.outlined:
            reach = 2 * round(line.thickness / 6) + 1
            light = patch.min(axis=2) > _LIGHT
            dark = patch.max(axis=2) < _DARK
            ink = (light & grown(dark, reach)) | (dark & grown(light, reach))
        else:
            ink = np.abs(patch - np.median(patch, axis=(0, 1))).max(axis=2) > _UNLIKE_THE_PAGE
        mask[region] |= grown(ink, 5)
    return mask


def count_strokes(strip: Pixels) -> float:
    """Counts the strokes that cross the middle of the line, which are nearly two for each Latin letter."""
    middle = cv2.cvtColor(strip[STRIP_HEIGHT * 2 // 5 : STRIP_HEIGHT * 3 // 5], cv2.COLOR_RGB2GRAY)
    _, light = cv2.threshold(middle, 0, 1, cv2.THRESH_OTSU)
    return float(np.count_nonzero(np.diff(light, axis=1), axis=1).mean() / 2)
