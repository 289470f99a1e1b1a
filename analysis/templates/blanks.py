"""Recovers a template's blank. Each pixel comes from the memes that have no text there."""

from collections.abc import Sequence
from itertools import repeat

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
_NEAR = (61, 61)
_FAR = (181, 181)
_ANOTHER_PICTURE = 30  # of 255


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

    return _blend(np.stack(layers), np.stack(beside_lines), np.stack(between_letters))


def _blend(layers: Pixels, beside_lines: Mask, between_letters: Mask) -> Pixels:
    # Memes differ in exposure, and some have other things pasted on. So each is first held against what most show.
    has_majority = beside_lines.sum(axis=0) >= _ENOUGH_FOR_A_MEDIAN
    usual = np.where(has_majority[..., None], _median(layers, beside_lines), layers[0])
    comparable = between_letters & (has_majority | between_letters[0])
    matched, fitting = map(np.stack, zip(*map(_matched, layers, repeat(usual), comparable), strict=True))

    # Pixels between letters are stained by compression, so they count only where no meme has better ones.
    best = beside_lines & fitting
    usable = np.where(best.any(axis=0), best, between_letters & fitting)
    covered = ~usable.any(axis=0)
    return cv2.inpaint(_median(matched, usable), covered.view(np.uint8), 3, cv2.INPAINT_TELEA)


def _matched(layer: Pixels, usual: Pixels, comparable: Mask) -> tuple[Pixels, Mask]:
    """Returns the layer in the usual tones, and the mask of where its surroundings are the usual ones."""
    difference = usual.astype(np.float32) - layer
    shift = _local_mean(difference, comparable)
    is_usual = _local_mean(np.abs(difference), comparable).sum(axis=2) / 3 < _ANOTHER_PICTURE
    return np.clip(layer + shift, 0, 255).round().astype(np.uint8), is_usual


def _local_mean(values: Pixels, known: Mask) -> Pixels:
    """Returns, at each pixel, the mean of the known values around it. Far ones count only where none is near."""

    def spread(image: Pixels) -> Pixels:
        return cv2.blur(image, _NEAR) + 0.02 * cv2.blur(image, _FAR)

    weights = known.astype(np.float32)
    return np.asarray(spread(values * weights[..., None]) / (spread(weights)[..., None] + 1e-4))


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
    return np.asarray(np.where(counts >= _ENOUGH_FOR_A_MEDIAN, (lower + upper) // 2, first)[0], np.uint8)
