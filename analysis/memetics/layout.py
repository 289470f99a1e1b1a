"""How an image is put together: its picture, that picture's panels, and where the caption stands."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import cv2
import numpy as np

from .picture import Box, Line, Mask, Picture, Pixels, closed, grown, opened
from .text import caption_lines, letter_count

Form = Literal["character", "panels", "white space", "labels"]

_FORMATS: tuple[Form, ...] = ("panels", "labels")
_SMALLEST_PANEL = 0.14
_CUTS_DEEP = 3
_SAMPLES_A_ROW = 64


@dataclass(frozen=True, slots=True)
class Layout:
    content: Box
    """The box that is left without borders and white space."""
    panels: list[Box]
    is_divided: bool
    """Whether seams cross it. What they cut off may be an empty field for text, which is no panel."""
    imagery: float
    """How much picture there is, where 1 is just enough to count. `text` is on the same scale."""
    text: float = 0
    form: Form = "character"

    @property
    def is_pictorial(self) -> bool:
        """Whether the image is more than text. The look of one that is only text says nothing of its relatives."""
        return self.imagery >= 1


def find_layout(picture: Picture) -> Layout:
    detail = _detail(picture)
    content = _trimmed(picture, picture.frame)
    cells = _cut(picture, content, _CUTS_DEEP)
    panels = [cell for cell in cells if detail[cell.slices].mean() > 0.02] or [content]
    return with_caption_of(picture, Layout(content, panels, len(cells) > 1, _imagery(picture, detail)))


def with_caption_of(picture: Picture, layout: Layout) -> Layout:
    """Returns the layout with what follows from the picture's lines of text."""
    lines = caption_lines(picture)
    return replace(layout, text=_text(picture, lines), form=_form(layout, [line.box for line in lines]))


def usual_form(forms: Iterable[Form]) -> Form:
    """Returns how most memes on one picture are captioned. Of forms that tie, the more particular one wins."""
    counts = Counter(forms)
    format_form = max(_FORMATS, key=counts.__getitem__)
    counts[format_form] = sum(counts[form] for form in _FORMATS)
    candidates: list[Form] = [format_form, "white space", "character"]
    return max(candidates, key=counts.__getitem__)


def _form(layout: Layout, lines: list[Box]) -> Form:
    top = min(panel.top for panel in layout.panels)
    bottom = max(panel.bottom for panel in layout.panels)
    over = [box for box in lines if top <= (box.top + box.bottom) / 2 <= bottom]
    if sum(box.area for box in over) < 0.2 * sum(box.area for box in lines):
        return "panels" if layout.is_divided and _stand_in_columns(lines, layout.content) else "white space"
    if layout.is_divided:
        return "panels"
    usual = sum(box.area for box in over if _is_top_or_bottom_text(box, layout.content))
    is_usual = usual >= 0.8 * sum(box.area for box in over) and not _stand_in_columns(over, layout.content)
    return "character" if is_usual else "labels"


def _stand_in_columns(lines: list[Box], content: Box) -> bool:
    """Tells whether most of the text is in captions that stand side by side."""
    beside = set()
    for one, other in combinations(lines, 2):
        shared = one.shared_with(other)
        if shared.height > 0.3 * min(one.height, other.height) and -shared.width > 0.03 * content.width:
            beside |= {one, other}
    return sum(box.area for box in beside) > 0.5 * sum(box.area for box in lines)


def _is_top_or_bottom_text(box: Box, content: Box) -> bool:
    off_centre = abs(box.left + box.right - content.left - content.right) / 2
    from_edge = min(box.top - content.top, content.bottom - box.bottom)
    return (off_centre < 0.08 * content.width or box.width > 0.45 * content.width) and from_edge < 0.33 * content.height


def _text(picture: Picture, lines: list[Line]) -> float:
    """Measures the text, so that 1 is more than a sign in the background of a photograph."""
    count = sum(map(letter_count, lines))
    share = sum(line.box.area for line in lines) / picture.frame.area
    return min(count / 2, max(share / 0.015, count / 20))


def _imagery(picture: Picture, detail: Mask) -> float:
    """Measures the largest patch of drawing, or of shades that a flat page lacks. Rules and avatars stay below 1."""
    drawing = closed(detail, 15)
    # Every other pixel is enough for shades.
    red, green, blue = (plane[::2, ::2].astype(np.int16) // 16 for plane in np.moveaxis(picture.pixels, 2, 0))
    colours = 256 * red + 16 * green + blue
    visible = ~picture.lettering[::2, ::2]
    is_shade = np.ones(4096, bool)
    is_shade[np.argsort(np.bincount(colours[visible], minlength=4096))[-3:]] = False
    shades = 4 * _largest_patch(is_shade[colours] & visible, 4)
    return max(_largest_patch(drawing, 3) / 0.018, shades / 0.05) / picture.frame.area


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
    pixels, visible = _sampled(pixels, lettering)
    first_rows = np.searchsorted(visible.sum(axis=1).cumsum(), 3 * visible.shape[1]) + 1
    first = pixels[:first_rows][visible[:first_rows]]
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


def _sampled(pixels: Pixels, lettering: Mask) -> tuple[Pixels, Mask]:
    """Returns evenly spread columns of the pixels, as signed numbers, and the mask of those that are not text."""
    step = max(1, pixels.shape[1] // _SAMPLES_A_ROW)
    return pixels[:, ::step].astype(np.int16), ~lettering[:, ::step]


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
    values, visible = _sampled(pixels, lettering)
    jumps = _distance(values[2:], values[:-2]) > 18
    visible = visible[1:-1]
    shares = (jumps & visible).sum(axis=1) / np.maximum(visible.sum(axis=1), 0.4 * visible.shape[1])
    nearby = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(shares, 12, "edge"), 25), axis=1)
    margin = int(_SMALLEST_PANEL * len(shares)) + 1
    strengths = np.where(shares > 0.7, shares - nearby, 0)[margin:-margin]
    return float(strengths.max()), int(strengths.argmax()) + margin + 1
