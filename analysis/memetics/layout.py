"""How an image is put together: its picture, that picture's panels, and where the caption stands."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from .picture import Box, Line, Mask, Picture, Pixels, closed, grown, opened
from .text import caption_lines, letters

Form = Literal["character", "panels", "white space", "labels"]

_SMALLEST_PANEL = 0.14
_CUTS_DEEP = 3


@dataclass(frozen=True)
class Layout:
    content: Box
    """The box that is left without borders and white space."""
    panels: list[Box]
    form: Form
    text: float
    """How much text there is, where 1 is just enough to count. `imagery` is on the same scale."""
    imagery: float


def find_layout(picture: Picture) -> Layout:
    detail = _detail(picture)
    content = _trimmed(picture, picture.frame)
    cells = _cut(picture, content, _CUTS_DEEP)
    panels = [cell for cell in cells if detail[cell.slices].mean() > 0.02] or [content]
    lines = caption_lines(picture)
    form = _form(content, panels, len(cells), lines)
    return Layout(content, panels, form, _text(picture, lines), _imagery(picture, detail))


def _form(content: Box, panels: list[Box], cells: int, lines: list[Line]) -> Form:
    top = min(panel.top for panel in panels)
    bottom = max(panel.bottom for panel in panels)
    over = [line.box for line in lines if top <= (line.box.top + line.box.bottom) / 2 <= bottom]
    weight = sum(line.box.area for line in lines)
    if sum(box.area for box in over) < 0.2 * weight:
        return "white space"
    if cells > 1:
        return "panels"
    usual = sum(box.area for box in over if _is_top_or_bottom_text(box, content))
    return "character" if usual >= 0.8 * sum(box.area for box in over) else "labels"


def _is_top_or_bottom_text(box: Box, content: Box) -> bool:
    off_centre = abs(box.left + box.right - content.left - content.right) / 2
    from_edge = min(box.top - content.top, content.bottom - box.bottom)
    return (off_centre < 0.08 * content.width or box.width > 0.45 * content.width) and from_edge < 0.33 * content.height


def _text(picture: Picture, lines: list[Line]) -> float:
    """Measures the text, so that 1 is more than a sign in the background of a photograph."""
    count = sum(10 if line.text is None else len(letters(line.text)) for line in lines)
    share = sum(line.box.area for line in lines) / picture.frame.area
    return min(count / 2, max(share / 0.015, count / 20))


def _imagery(picture: Picture, detail: Mask) -> float:
    """Measures the largest patch of drawing, or of shades that a flat page lacks. Rules and avatars stay below 1."""
    drawing = closed(detail, 15)
    colours = (picture.pixels // 16).astype(np.int32) @ [256, 16, 1]
    page = np.argsort(np.bincount(colours[~picture.lettering], minlength=4096))[-3:]
    shaded = ~np.isin(colours, page) & ~picture.lettering
    return max(_largest_patch(drawing, 3) / 0.018, _largest_patch(shaded, 7) / 0.05) / picture.frame.area


def _largest_patch(mask: Pixels, thinnest: int) -> int:
    return int(cv2.connectedComponentsWithStats(opened(mask, thinnest))[2][1:, cv2.CC_STAT_AREA].max(initial=0))


def _detail(picture: Picture) -> Mask:
    """Returns the mask of edges that are neither letters nor straight rules."""
    edges = cv2.Canny(cv2.GaussianBlur(picture.pixels, (0, 0), 1), 20, 50)
    for shape in ((1, 25), (25, 1)):
        rules = cv2.morphologyEx(edges, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        edges[grown(rules, 3)] = 0
    detail: Mask = (edges > 0) & ~picture.lettering
    return detail


def _trimmed(picture: Picture, box: Box) -> Box:
    """Cuts the plain bands off the box's edges. A border may lie around white space, so this is done twice."""
    for _ in range(2):
        pixels = picture.pixels[box.slices]
        lettering = picture.lettering[box.slices]
        top, bottom = _between_bands(pixels, lettering)
        left, right = _between_bands(pixels[top:bottom].swapaxes(0, 1), lettering[top:bottom].T)
        box = Box(box.left + left, box.top + top, box.left + right, box.top + bottom)
    return box


def _between_bands(pixels: Pixels, lettering: Mask) -> tuple[int, int]:
    start = _band(pixels, lettering)
    end = len(pixels) - _band(pixels[::-1], lettering[::-1])
    return (start, end) if end - start > len(pixels) / 10 else (0, len(pixels))


def _band(pixels: Pixels, lettering: Mask) -> int:
    """Counts the first rows of one colour, text aside. Unless they are white, a straight edge must end them."""
    pixels = pixels[:, ::4].astype(np.int16)
    visible = ~lettering[:, ::4]
    first = pixels[visible][: 3 * visible.shape[1]]
    if not len(first):
        return 0
    colour = np.median(first, axis=0).astype(np.int16)
    filled = ((_distance(pixels, colour) > 14) & visible).mean(axis=1)
    run = max(1, len(filled) // 25)  # so that a rule or an icon in the band does not end it
    end = int(np.argmax(np.convolve(filled > 0.12, np.ones(run), "valid") >= run))
    if colour.min() > 235 or not end:
        return end
    before = max(0, end - 2)
    after = min(len(filled) - 1, end + 3)
    jumps = (_distance(pixels[before], pixels[after]) > 18) & visible[before] & visible[after]
    return end if jumps.mean() > 0.4 else 0


def _distance(first: Pixels, second: Pixels) -> Pixels:
    red, green, blue = np.moveaxis(np.abs(first - second), -1, 0)
    return np.asarray(np.maximum(np.maximum(red, green), blue))


def _cut(picture: Picture, box: Box, depth: int) -> list[Box]:
    """Splits the box along the clearest straight seam that crosses all of it, and so on."""
    pixels = picture.pixels[box.slices]
    lettering = picture.lettering[box.slices]
    if not depth or min(box.width, box.height) < _SMALLEST_PANEL * picture.frame.area**0.5 + 12:
        return [box]
    (across, row) = _seam(pixels, lettering)
    (down, column) = _seam(pixels.swapaxes(0, 1), lettering.T)
    if max(across, down) < 0.5:
        return [box]
    if across >= down:
        halves = box._replace(bottom=box.top + row), box._replace(top=box.top + row)
    else:
        halves = box._replace(right=box.left + column), box._replace(left=box.left + column)
    return [cell for half in halves for cell in _cut(picture, half, depth - 1)]


def _seam(pixels: Pixels, lettering: Mask) -> tuple[float, int]:
    """Finds the row along which the colour jumps for longest. Returns its lead over nearby rows, and the row."""
    values = pixels[:, ::2].astype(np.int16)
    jumps = _distance(values[2:], values[:-2]) > 18
    visible = ~lettering[1:-1, ::2]
    shares = (jumps & visible).sum(axis=1) / np.maximum(visible.sum(axis=1), 0.4 * visible.shape[1])
    nearby = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(shares, 12, "edge"), 25), axis=1)
    margin = int(_SMALLEST_PANEL * len(shares)) + 1
    strengths = np.where(shares > 0.7, shares - nearby, 0)[margin:-margin]
    return float(strengths.max()), int(strengths.argmax()) + margin + 1
