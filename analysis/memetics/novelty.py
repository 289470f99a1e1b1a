"""Tells a new meme from a copy that was resized, recompressed, cropped, framed or watermarked."""

from dataclasses import dataclass

import cv2
import numpy as np

from .alignment import Overlay, moved
from .layout import Layout
from .picture import Box, closed, opened
from .text import caption_lines, found_in, letter_count, letters, text_of

_A_WORD = 3
_A_PHRASE = 14
_SAME_LINE = 0.85
_PASTED_AREA = 0.025
_A_PIECE = 0.55
_NEARLY_ALL = 0.72


@dataclass(frozen=True)
class Novelty:
    other_text: bool
    other_imagery: bool
    words: str
    """Our lines that theirs lacks."""

    def __bool__(self) -> bool:
        return self.other_text or self.other_imagery


@dataclass(frozen=True)
class _Changes:
    """How many letters of one image's caption the other image has, and how many it lacks."""

    kept: int = 0
    replacing: int = 0
    """New, where the other has text too."""
    added: int = 0
    """New, on the other's picture."""
    beyond: int = 0
    """New, outside the other's picture, so that it may have been cropped away."""
    appended: int = 0
    """Those beyond it that stand in white space of their own, which a careless crop would not take whole."""
    words: str = ""


def find_novelty(
    forward: Overlay, backward: Overlay, our_layout: Layout, their_layout: Layout, share: float
) -> Novelty:
    """Finds what either image adds to the other. `share` is the larger of their shares in each other."""
    ours = _changes(forward, our_layout, their_layout)
    theirs = _changes(backward, their_layout, our_layout)
    # A photo of a screen is bent, so it differs in patches too. But then the rest does not agree well either.
    other_imagery = share < _A_PIECE or (share > _NEARLY_ALL and _is_pasted_over(forward, our_layout, their_layout))
    return Novelty(_is_other_text(ours, theirs), other_imagery, ours.words)


def new_letters(overlay: Overlay) -> int:
    """Counts the letters of our caption's lines that look different in their image, which is in the same frame."""
    return sum(
        letter_count(line)
        for line in caption_lines(overlay.ours)
        if not _looks_the_same(overlay, moved(line.box, np.eye(2, 3) * overlay.scale))
    )


def _is_other_text(ours: _Changes, theirs: _Changes) -> bool:
    kept = min(ours.kept, theirs.kept)
    our_new, their_new = (each.replacing + each.added + each.beyond for each in (ours, theirs))
    if ours.replacing and theirs.replacing:
        return True
    on_picture = max(each.replacing + each.added for each in (ours, theirs))
    if kept < _A_WORD:  # a blank, or wholly other words
        return max(on_picture, min(our_new, their_new), ours.appended, theirs.appended) >= _A_WORD
    return on_picture >= _A_PHRASE or min(our_new, their_new) > kept / 2


def _changes(overlay: Overlay, our_layout: Layout, their_layout: Layout) -> _Changes:
    their_letters = letters("".join(line.text or "" for line in overlay.theirs.lines))
    on_picture = overlay.within(overlay.ours.frame, their_layout.content)
    counts = dict.fromkeys(["kept", "replacing", "added", "beyond"], 0)
    new_lines = []
    for line in caption_lines(overlay.ours):
        box = moved(line.box, np.eye(2, 3) * overlay.scale)
        own = letters(line.text or "")
        length = letter_count(line)
        if not length or not overlay.in_both[box.slices].size:
            continue
        found = found_in(own, their_letters)
        is_seen = overlay.in_both[box.slices].mean() > 0.6
        # Pixels overrule OCR where both images show the place, so one changed word counts and one misread does not.
        if (found == 1 or _looks_the_same(overlay, box)) if is_seen else found >= _SAME_LINE:
            fate = "kept"
        elif is_seen and overlay.their_text[box.slices].mean() > 0.4:
            fate = "replacing"
        else:
            fate = "added" if on_picture[box.slices].mean() > 0.6 else "beyond"
        edited = max(1, round(length * (1 - found))) if is_seen and found >= 0.6 else length
        new = 0 if fate == "kept" else edited
        counts[fate] += new
        counts["kept"] += length - new
        if fate != "kept":
            new_lines.append(line)
    appended = counts["beyond"] if our_layout.form == "white space" else 0
    return _Changes(**counts, appended=appended, words=text_of(new_lines))


def _looks_the_same(overlay: Overlay, box: Box) -> bool:
    """Tells whether every stretch of the line, about four letters long, correlates with the other image."""
    ours, theirs, seen = (each[box.slices] for each in (*overlay.greys, overlay.in_both))
    stretch = max(8, 2 * box.height)
    for start in range(0, max(1, box.width - stretch // 2), stretch // 2):
        window = np.s_[:, start : start + stretch]
        first = ours[window][seen[window]]
        second = theirs[window][seen[window]]
        if first.size > 20 and first.std() > 8:
            first = first - first.mean()
            second = second - second.mean()
            if first @ second < 0.6 * np.linalg.norm(first) * np.linalg.norm(second) + 1:
                return False
    return True


def _is_pasted_over(overlay: Overlay, our_layout: Layout, their_layout: Layout) -> bool:
    """Tells whether a patch differs that is too large or too central for a logo."""
    common = overlay.within(our_layout.content, their_layout.content)
    _, _, stats, centres = cv2.connectedComponentsWithStats(opened(closed(overlay.differing & common, 5), 11))
    frame = Box.around(common)
    from_centre = np.abs((centres[1:] - frame[:2]) / (max(frame.width, 1), max(frame.height, 1)) - 0.5)
    needed = np.where(from_centre.min(axis=1) > 0.28, 4, 1) * _PASTED_AREA * frame.area
    return bool((stats[1:, cv2.CC_STAT_AREA] > needed).any())
