"""Counting scores, and the table of all that is known of each item."""

from collections import Counter

import numpy as np
import pandas as pd

from .judgments import Flags, Floats, Judgments, at, per_item
from .logit import fit_logit


def tallies(judgments: Judgments, rows: Flags | None = None) -> tuple[Floats, Floats, Floats]:
    """How often each item was best, worst and shown, in all judgments or in `rows`."""
    shown, items = judgments.shown, len(judgments.items)
    best, worst = at(shown, judgments.best), at(shown, judgments.worst)
    if rows is not None:
        best, worst, shown = best[rows], worst[rows], shown.compress(rows, axis=0)
    return per_item(best, items), per_item(worst, items), per_item(shown, items)


def counting_scores(judgments: Judgments, rows: Flags | None = None) -> Floats:
    """Times best less times worst, over times shown. It is NaN for an item that was never shown."""
    best, worst, shown = tallies(judgments, rows)
    return ratio(best - worst, shown)


def ratio(above: Floats, below: Floats) -> Floats:
    quotient: Floats = np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)
    return quotient


def score(judgments: Judgments) -> pd.DataFrame:
    """A row for each item, best first: its counting `score`, its counts, and its logit `utility` with `stderr`."""
    best, worst, shown = tallies(judgments)
    logit = fit_logit(judgments.shown, judgments.best, judgments.worst, len(judgments.items))
    table = pd.DataFrame(
        {
            "score": counting_scores(judgments),
            "best": best.astype(int),
            "worst": worst.astype(int),
            "shown": shown.astype(int),
            "utility": logit.utility,
            "stderr": logit.stderr,
        },
        index=judgments.items.rename("item"),
    )
    if any(anchors := _anchors(judgments)):
        table["anchors"] = anchors
    return table[shown > 0].sort_values(["score", "utility"], ascending=False)


def _anchors(judgments: Judgments) -> list[str]:
    """Each item's words with their counts, the most chosen first: `homework:3 dog:1`."""
    counts: list[Counter[str]] = [Counter() for _ in judgments.items]
    has_words = judgments.anchors.astype(bool)
    for item, words in zip(judgments.shown[has_words], judgments.anchors[has_words], strict=True):
        counts[item].update(dict.fromkeys(words, 1))
    return [" ".join(f"{word}:{count}" for word, count in each.most_common()) for each in counts]
