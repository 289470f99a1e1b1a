"""An image's caption, apart from its watermarks, in a form that OCR's slips do not change."""

import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import chain
from statistics import median

from rapidfuzz import fuzz

from .blocks import blocks_of
from .picture import Box, Line, Picture

_LOOK_ALIKES = str.maketrans("l10", "iio")
_CREDIT = re.compile(
    r"\w\.(com?|net|org|me|io|ru|tv|ly)(\b|$)|www\.|https?:|^\W*@\w|©|\b[ru]/\w|(made|created) ?with|posted ?(in|by|on)"
    r"|imgflip|mematic|ifunny|9gag|memegenerator|quickmeme|memecenter|shutterstock|getty ?images|alamy",
    re.IGNORECASE,
)
_LONGEST_CREDIT = 45
_MAIN_LETTERS = 16
_UNREAD = "…"
_MOSTLY_OUTLINED = 0.8


def letters(text: str) -> str:
    """Returns the text's letters and digits only, since OCR drops spaces, with one sign for those that it confuses."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold()).translate(_LOOK_ALIKES)


def letter_count(line: Line) -> int:
    """Counts a line's letters, or guesses them from its shape if it is unread."""
    return round(1.5 * line.length / line.thickness) if line.text is None else len(letters(line.text))


def main_lines(picture: Picture) -> list[Line]:
    """Returns the beginning of the largest text, which is enough to tell whether other images have the same."""
    blocks = sorted(blocks_of(caption_lines(picture)), key=lambda block: -median(line.thickness for line in block))
    chosen = []
    count = 0
    for line in chain(*blocks):
        if count < _MAIN_LETTERS:
            chosen.append(line)
            count += letter_count(line)
    return chosen


def caption_lines(picture: Picture) -> list[Line]:
    return [line for line in picture.lines if not is_watermark(line, picture.frame)]


def read_boxes(picture: Picture) -> list[str]:
    """Returns the caption as two boxes: the text above the image's middle, and the text below."""
    upper: list[Line] = []
    lower: list[Line] = []
    for line in _without_signs(caption_lines(picture)):
        (upper if line.box.top + line.box.bottom < picture.frame.height else lower).append(line)
    return [text_of(upper), text_of(lower)]


def text_of(lines: Iterable[Line]) -> str:
    """Joins lines. An ellipsis stands for those that are unread."""
    return joined(_UNREAD if line.text is None else line.text for line in lines)


def joined(texts: Iterable[str]) -> str:
    return re.sub(f"{_UNREAD}( {_UNREAD})+", _UNREAD, " ".join(texts).strip())


def _without_signs(lines: list[Line]) -> list[Line]:
    """Leaves out the small plain lines beside an outlined caption. They are part of the picture."""
    outlined = [line for line in lines if line.outlined]
    if sum(line.box.area for line in outlined) <= _MOSTLY_OUTLINED * sum(line.box.area for line in lines):
        return lines
    smallest = min(line.thickness for line in outlined)
    return [line for line in lines if line.outlined or line.thickness > 0.8 * smallest]


def is_watermark(line: Line, frame: Box) -> bool:
    """Tells whether the line reads like a credit, or is small print along an edge."""
    if line.text and len(line.text) <= _LONGEST_CREDIT and _CREDIT.search(line.text):
        return True
    box = line.box
    size = math.sqrt(frame.area)
    if box.height > 2 * box.width:
        return min(box.left, frame.right - box.right) < 0.05 * size
    is_small = box.height < 0.05 * size and box.width < 0.45 * frame.width
    in_corner = min(box.left, frame.right - box.right) < 0.05 * size
    return is_small and min(frame.bottom - box.bottom, box.top if in_corner else size) < 0.04 * size


def found_in(piece: str, whole: str) -> float:
    """Returns how much of `piece` stands unbroken in `whole`, from 0 to 1."""
    if not piece or not whole:
        return 0
    return fuzz.partial_ratio(piece, whole) / 100 * min(1, len(whole) / len(piece))
