"""A family's memes, laid over one of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, compress

import cv2
import numpy as np

from ..memetics.alignment import Overlay, Transform, placements, stretching
from ..memetics.comparison import compare
from ..memetics.layout import Layout, find_layout
from ..memetics.lettering import strip_of
from ..memetics.picture import Line, Picture, Pixels
from ..memetics.text import caption_lines

_AGREEING = 0.5
_SAME_FRAME = 2  # pixels
_A_GOOD_PART = 0.25
_CANDIDATES = 10
_NEARLY_AS_LIKE = 0.95
_SAME_PIXELS = 0.8


@dataclass(frozen=True)
class Member:
    picture: Picture
    transform: Transform
    """From its pixels to the base's."""
    is_aligned: bool
    """If not, the transform only stretches its frame to the base's."""

    @classmethod
    def on(cls, base: Picture, picture: Picture) -> "Member":
        stretch = stretching(picture.frame, base.frame)
        corners = np.array([[x, y, 1] for x in picture.frame[::2] for y in picture.frame[1::2]])
        for transform, _ in placements(base.keypoints, picture.keypoints):
            overlay = Overlay(base, picture, transform)
            if overlay.agreeing.sum() > _AGREEING * (overlay.visible & overlay.our_texture).sum():
                # Keypoints are a little off, which would blur the blank.
                is_same_frame = np.abs(corners @ (transform - stretch).T).max() < _SAME_FRAME
                return cls(picture, stretch if is_same_frame else transform, is_aligned=True)
        return cls(picture, stretch, is_aligned=False)

    @classmethod
    def itself(cls, base: Picture) -> "Member":
        return cls(base, np.eye(2, 3), is_aligned=True)

    def shows(self, base: Picture) -> bool:
        """Tells whether a good part of its picture is the base's, though perhaps mirrored or rearranged."""
        if self.is_aligned:
            return True
        shared = compare(self.picture, find_layout(self.picture), base, find_layout(base))
        return bool(shared and shared.share > _A_GOOD_PART)

    def on_base(self, line: Line) -> Line:
        corners = cv2.transform(line.outline[None], self.transform)[0].round().astype(np.int32)
        return replace(Line.at(corners), text=line.text, outlined=line.outlined)

    def warped(self, base: Picture) -> Pixels:
        """Returns its pixels in the base's frame."""
        size = base.frame.width, base.frame.height
        return cv2.warpAffine(self.picture.pixels, self.transform, size, borderMode=cv2.BORDER_REPLICATE)

    def has_in_common(self, line: Line, other: Pixels) -> bool:
        """Tells whether an image in the base's frame shows this line of the member's too."""
        if not self.is_aligned:
            return False
        ours = strip_of(self.picture.pixels, line)
        theirs = cv2.resize(strip_of(other, self.on_base(line)), ours.shape[1::-1])
        ours, theirs = (cv2.GaussianBlur(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), (0, 0), 3) for each in (ours, theirs))
        return bool(theirs.std() > 1 and cv2.matchTemplate(ours, theirs, cv2.TM_CCOEFF_NORMED)[0, 0] > _SAME_PIXELS)


def choose_base(pictures: Sequence[Picture], layouts: Sequence[Layout]) -> Picture:
    """Returns the one that is most like the others. Those may be cropped or framed, or have things pasted on."""

    def likeness(one: int, other: int) -> float:
        shared = compare(pictures[one], layouts[one], pictures[other], layouts[other])
        return min(shared.share, shared.their_share) if shared and not shared.mirrored else 0

    count = min(len(pictures), _CANDIDATES)
    totals = np.zeros(count)
    for pair in combinations(range(count), 2):
        totals[list(pair)] += likeness(*pair)
    typical = compress(pictures, totals >= _NEARLY_AS_LIKE * totals.max())
    # One without a caption has pictures pasted in its place, as often as not.
    return max(typical, key=lambda picture: (bool(caption_lines(picture)), picture.frame.area))
