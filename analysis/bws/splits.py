"""The paper's figures on one random split of the judgments, each beside its held-out version."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .chance import Strata
from .judgments import Flags, Floats, Ints, Judgments, at
from .scores import Tally

GAP_BIN = 0.07
GAP_BINS = int(2 / GAP_BIN) + 1
SCORE_EDGES = (-0.6, -0.2, 0.2, 0.6)


@dataclass(frozen=True)
class Split:
    figures: dict[str, float]
    """NaN where too few items are left for one."""
    agreement: dict[str, Floats]
    """Implied pairs that agree with the scores, and all that have a gap, in each bin of the gap."""
    grids: dict[str, Floats]
    """Items by their binned scores in the two halves."""


class Splitter:
    def __init__(self, judgments: Judgments) -> None:
        self._assignments = np.unique(judgments.assignment, return_inverse=True)[1]
        tuples = Strata(_tuple_numbers(judgments))
        repeats = tuples.sizes[tuples.codes[tuples.in_order]]
        self.has_repeats = bool(np.mean(repeats > 1) >= 0.5)
        # Tuples that were judged equally often form a matrix of judgments, with a row for each tuple.
        self._by_repeats = [tuples.in_order[repeats == size].reshape(-1, size) for size in np.unique(repeats)]

    def by_task(self, rng: np.random.Generator) -> Flags:
        """Flags a random half of the judgments, keeping each assignment whole."""
        half: Flags = rng.permutation(self._assignments.max() + 1)[self._assignments] % 2 == 0
        return half

    def within_tuples(self, rng: np.random.Generator) -> Flags:
        """Flags a random half of each tuple's judgments. An odd one goes to either side."""
        half = np.empty(len(self._assignments), bool)
        for rows in self._by_repeats:
            turns = rng.permuted(np.broadcast_to(np.arange(rows.shape[1]), rows.shape), axis=1)
            half[rows] = (turns + rng.integers(2, size=(len(rows), 1))) & 1
        return half


def _tuple_numbers(judgments: Judgments) -> Ints:
    """Numbers the judgments' tuples, so that the same items in any order get the same number."""
    items = pd.DataFrame(np.sort(judgments.shown, axis=1))
    return np.asarray(items.groupby(list(items.columns)).ngroup(), np.intp)


def measure(tally: Tally, items: Flags, threshold: float, half: Flags, tuple_half: Flags | None) -> Split:
    judgments = tally.judgments
    whole = tally.scores
    (first, second) = tally.halves(half)
    both = items & ~np.isnan(first) & ~np.isnan(second)
    refined = items & (np.abs(whole) >= threshold)
    selected = both & (np.abs(first) >= threshold)
    confirmed = selected & (np.sign(first) * second >= threshold)
    figures = {
        "all": spearman(first[both], second[both]),
        "refined": spearman(first[both & refined], second[both & refined]),
        "held_out": spearman(first[selected], second[selected]),
        "kept": refined.sum() / items.sum(),
        "kept_held_out": confirmed.sum() / both.sum() if both.any() else np.nan,
        "within_tuple_pearson": np.nan,
        "within_tuple_spearman": np.nan,
    }
    if tuple_half is not None:
        one, other = halves_scores(tally, items, tuple_half)
        figures |= {"within_tuple_pearson": pearson(one, other), "within_tuple_spearman": spearman(one, other)}
    return Split(
        figures,
        {"paper": _agreement(judgments, whole), "held_out": _agreement(judgments, first, ~half)},
        {"all": _grid(first[both], second[both]), "refined": _grid(first[both & refined], second[both & refined])},
    )


def halves_scores(tally: Tally, items: Flags, half: Flags) -> tuple[Floats, Floats]:
    """Returns the scores in each half, of the items that both halves hold."""
    first, second = tally.halves(half)
    both = items & ~np.isnan(first) & ~np.isnan(second)
    return first[both], second[both]


def pearson(first: Floats, second: Floats) -> float:
    if len(first) < 3 or not np.ptp(first) or not np.ptp(second):
        return np.nan
    return float(np.corrcoef(first, second)[0, 1])


def spearman(first: Floats, second: Floats) -> float:
    return pearson(_ranks(first), _ranks(second))


def _ranks(values: Floats) -> Floats:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - counts / 2)[codes]
    return ranks


def implied_gaps(judgments: Judgments, seen: Floats) -> Floats:
    """Returns the winner's score less the loser's for each pair that a judgment implies, padded with NaN.

    `seen` holds the score of each item shown. The best beats every other item, and the rest beat the worst.
    """
    places = np.arange(seen.shape[1])
    best = judgments.best[:, None]
    worst = judgments.worst[:, None]
    absent = (judgments.shown < 0) | (places == best) | (best == worst)
    below_best = np.where(absent, np.nan, at(seen, judgments.best)[:, None] - seen)
    above_worst = np.where(absent | (places == worst), np.nan, seen - at(seen, judgments.worst)[:, None])
    return np.round(np.hstack([below_best, above_worst]), 9)


def _agreement(judgments: Judgments, scores: Floats, rows: Flags | None = None) -> Floats:
    judgments = judgments if rows is None else judgments[rows]
    gaps = implied_gaps(judgments, scores[judgments.shown])
    gaps = gaps[np.abs(gaps) > 0]
    bins = (np.abs(gaps) / GAP_BIN + 1e-9).astype(np.intp)
    return np.stack([np.bincount(bins, gaps > 0, GAP_BINS), np.bincount(bins, minlength=GAP_BINS)])


def _grid(first: Floats, second: Floats) -> Floats:
    edges = [-2, *SCORE_EDGES, 2]
    return np.histogram2d(first, second, [edges, edges])[0]
