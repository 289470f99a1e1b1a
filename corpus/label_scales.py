"""Turns scores into two classes: by their distance from a midpoint, or by their rank within a template."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..storage.errors import InputError
from .label_files import LabelRow
from .template_links import group_numbers

PAPER_THRESHOLD = 0.5
_USUAL_TAILS = 0.1


@dataclass(frozen=True)
class Scale:
    """Turns scores into classes. Only those at least `threshold` above or below `midpoint` get one."""

    midpoint: float
    threshold: float

    def classify(self, row: LabelRow) -> frozenset[int] | None:
        if row.score is None:
            return None
        distance = round(abs(row.score - self.midpoint), 12)  # in floating point, 0.7 - 0.5 is under 0.2
        if distance < self.threshold:
            return None
        return frozenset([int(row.score > self.midpoint)])

    def __str__(self) -> str:
        high = self.midpoint + self.threshold
        low = self.midpoint - self.threshold
        return f"class 1 from {high:g} up, class 0 from {low:g} down"


@dataclass(frozen=True)
class Tails:
    """Turns scores into classes within each template, for ratings that have no neutral point."""

    share: float
    classes: Mapping[str, int]

    @classmethod
    def of(cls, rows: Sequence[LabelRow], memes: pa.Table, share: float) -> "Tails":
        """Finds the highest and lowest `share` of each `group` of `memes`, in each split. Equal scores go together."""
        scored = pd.DataFrame(
            [(row.meme_id, row.split or "", row.score) for row in rows if row.score is not None],
            columns=["meme_id", "split", "score"],
        ).drop_duplicates("meme_id")
        scored["group"] = group_numbers(memes)[pc.index_in(pa.array(scored["meme_id"], pa.string()), memes["meme_id"])]
        scores = scored["score"].astype(float)
        templates = scores.groupby([scored["group"], scored["split"]])
        is_low = scores <= templates.transform("quantile", share)
        is_high = scores >= templates.transform("quantile", 1 - share)
        # With many ties, a quantile can reach the other end.
        is_low &= scores < templates.transform("max")
        is_high &= scores > templates.transform("min")
        at_an_end = is_low != is_high
        return cls(share, dict(zip(scored["meme_id"][at_an_end], map(int, is_high[at_an_end]), strict=True)))

    def classify(self, row: LabelRow) -> frozenset[int] | None:
        return frozenset([self.classes[row.meme_id]]) if row.meme_id in self.classes else None

    def __str__(self) -> str:
        return f"class 1 is the highest {100 * self.share:g}% of each template, class 0 the lowest, with any ties"


def choose_scale(
    rows: Sequence[LabelRow],
    read_groups: Callable[[], pa.Table],
    *,
    midpoint: float | None = None,
    threshold: float | None = None,
    tails: float | None = None,
    only: Collection[str] | None = None,
) -> Scale | Tails:
    """Returns how scores become classes: as asked, else as in the humor paper, and failing that within templates.

    `read_groups` gives each meme's `group`. It reads the whole corpus, so it is called only for tails. With `only`,
    the tails are those of the memes with these ids.
    """
    scale = Scale(midpoint or 0, threshold or PAPER_THRESHOLD)
    if not tails:
        is_asked_for = midpoint is not None or threshold is not None
        if is_asked_for or _gives_both_classes(scale, rows):
            return scale

    if only is not None:
        rows = [row for row in rows if row.meme_id in only]
    ends = Tails.of(rows, read_groups(), tails or _USUAL_TAILS)
    if not tails:
        # Where most templates have one meme, tails would label next to nothing.
        return ends if len(ends.classes) > _USUAL_TAILS * len(rows) else scale
    if rows and not ends.classes:
        raise InputError("--tails compares the memes of a template, and no two on one differ. Use --midpoint instead.")
    return ends


def scale_advice(scores: pa.ChunkedArray) -> str:
    """Returns a sentence that helps to choose a scale, or nothing if there are no scores."""
    known = scores.drop_null().to_numpy()
    if not len(known):
        return ""
    return (
        f"The scores run from {known.min():g} to {known.max():g}, with a median of {np.median(known):g}: "
        "set --midpoint and --threshold to suit."
    )


def _gives_both_classes(scale: Scale, rows: Sequence[LabelRow]) -> bool:
    classes = {scale.classify(row) for row in rows}
    return len(classes - {None}) == 2
