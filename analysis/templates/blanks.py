"""Recovers a template's blank. Each pixel comes from the memes that have no text there."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..memetics.lettering import ink_mask
from ..memetics.picture import Line, Mask, Picture, Pixels, text_mask
from ..memetics.text import is_watermark
from .members import Member

_MOST_OTHERS = 0.6
_SMALL_PRINT = 0.6
_ENOUGH_FOR_A_MEDIAN = 3
_UNSEEN = 256


def recover_blank(base: Picture, members: Sequence[Member]) -> Pixels:
    """Returns the blank in the base's frame. The members must be aligned, the base first, and none a copy."""
    layers = [member.warped(base) for member in members]
    beside_lines = []
    between_letters = []
    for number, member in enumerate(members):
        picture = member.picture
        others = layers[:number] + layers[number + 1 :]
        added = [line for line in picture.lines if not _is_the_templates_own(line, member, others)]
        beside_lines.append(_clear_of(text_mask(picture.pixels, added), member, base))
        between_letters.append(_clear_of(ink_mask(picture.pixels, added), member, base))

    # Pixels between letters are stained by compression, so they count only where no meme has better ones.
    usable = np.where(np.any(beside_lines, axis=0), beside_lines, between_letters)
    covered = ~usable.any(axis=0)
    return cv2.inpaint(_median(np.stack(layers), usable), covered.view(np.uint8), 3, cv2.INPAINT_TELEA)


def _is_the_templates_own(line: Line, member: Member, others: Sequence[Pixels]) -> bool:
    """Tells a sign in the picture from a caption. A catchphrase that all repeat in outlined letters is a caption."""
    largest = max(each.thickness for each in member.picture.lines)
    if is_watermark(line, member.picture.frame) or (line.outlined and line.thickness > _SMALL_PRINT * largest):
        return False
    return sum(member.has_in_common(line, other) for other in others) > _MOST_OTHERS * len(others)


def _clear_of(text: Mask, member: Member, base: Picture) -> Mask:
    """Returns the mask of where the member has pixels that are not text, in the base's frame."""
    clear = np.where(text, 0, 255).astype(np.uint8)
    size = base.frame.width, base.frame.height
    return cv2.warpAffine(clear, member.transform, size) > 250


def _median(layers: Pixels, usable: Mask) -> Pixels:
    """Returns the median of the usable layers. Of too few it takes the first, as a blend would show ghosts."""
    counts = usable.sum(axis=0)[None, ..., None]
    ordered = np.sort(np.where(usable[..., None], layers, np.uint16(_UNSEEN)), axis=0)
    lower, upper = (np.take_along_axis(ordered, middle, axis=0) for middle in ((counts - 1) // 2, counts // 2))
    first = np.take_along_axis(layers, usable.argmax(axis=0)[None, ..., None], axis=0)
    return np.where(counts >= _ENOUGH_FOR_A_MEDIAN, (lower + upper) // 2, first)[0].astype(np.uint8)
