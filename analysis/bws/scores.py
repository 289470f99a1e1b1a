"""Counting scores, and the table of all that is known of each item."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from .judgments import Flags, Floats, Ints, Judgments, at, per_item
from .logit import fit_logit


class Tally:
    """Counting scores: times best less times worst, over times shown. An item that was never shown has NaN."""

    def __init__(self, judgments: Judgments) -> None:
        self.judgments = judgments
        chosen = np.stack([at(judgments.shown, judgments.best), at(judgments.shown, judgments.worst)], axis=1)
        # As sparse matrices of items by judgments, so that the counts of any half are one product.
        self._net = _by_item(chosen, np.array([1.0, -1.0]), len(judgments.items))
        self._shown = _by_item(judgments.shown, judgments.shown >= 0, len(judgments.items))
        self._totals = self._counts(np.ones(len(judgments), bool))
        self.scores = ratio(*self._totals)

    def halves(self, half: Flags) -> tuple[Floats, Floats]:
        """Returns the scores from the judgments that `half` flags, and the scores from the others."""
        counts = self._counts(half)
        return ratio(*counts), ratio(*(self._totals - counts))

    def _counts(self, rows: Flags) -> Floats:
        weights = rows.astype(float)
        return np.stack([self._net @ weights, self._shown @ weights])


def _by_item(codes: Ints, weights: Floats | Flags, items: int) -> Any:
    from scipy.sparse import csc_array

    values = np.broadcast_to(weights, codes.shape).astype(float).ravel()
    starts = np.arange(len(codes) + 1) * codes.shape[1]
    return csc_array((values, codes.ravel().clip(0), starts), shape=(items, len(codes)))


def ratio(above: Floats, below: Floats) -> Floats:
    quotient: Floats = np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)
    return quotient


def score(judgments: Judgments) -> pd.DataFrame:
    """Returns a row for each item, best first: its counting `score`, its counts, its logit `utility` and `stderr`.

    Args:
        judgments: The judgments. All of them count, with no post-processing.

    >>> list(score(read_judgments("judgments.csv")).columns)
    ['score', 'best', 'worst', 'shown', 'utility', 'stderr']
    """
    looks = at(judgments.shown, judgments.best), at(judgments.shown, judgments.worst), judgments.shown
    best, worst, shown = (per_item(codes, len(judgments.items)) for codes in looks)
    logit = fit_logit(judgments.shown, judgments.best, judgments.worst, len(judgments.items))
    table = pd.DataFrame(
        {
            "score": ratio(best - worst, shown),
            "best": best.astype(int),
            "worst": worst.astype(int),
            "shown": shown.astype(int),
            "utility": logit.utility,
            "stderr": logit.stderr,
        },
        index=judgments.items.rename("item"),
    )
    anchors = _anchors(judgments)
    if any(anchors):
        table["anchors"] = anchors
    return table[shown > 0].sort_values(["score", "utility"], ascending=False)


def _anchors(judgments: Judgments) -> list[str]:
    """Returns each item's words with their counts, the most chosen first: `homework:3 dog:1`."""
    counts: list[Counter[str]] = [Counter() for _ in judgments.items]
    has_words = judgments.anchors.astype(bool)
    for item, words in zip(judgments.shown[has_words], judgments.anchors[has_words], strict=True):
        counts[item].update(dict.fromkeys(words, 1))
    return [" ".join(f"{word}:{count}" for word, count in each.most_common()) for each in counts]
