"""How far several people agree on their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .resampling import Interval, interval_of, template_interval

_RESAMPLES = 1000
_LEAST_RESAMPLES = 100
_MOST_ANSWERS_DRAWN = 20_000_000


def alpha_of(answers: Sequence[Sequence[float]], *, are_ratings: bool) -> tuple[float, Interval] | None:
    """Returns Krippendorff's alpha of each meme's answers, with an interval from redrawing the memes.

    It returns None if no meme has two answers, or if all answers are the same.
    """
    compared = [each for each in answers if len(each) > 1]
    if not compared:
        return None
    import evalica

    table = np.full((len(compared), max(map(len, compared))), np.nan)
    for row, own in zip(table, compared, strict=True):
        row[: len(own)] = own

    def alpha(memes: np.ndarray) -> float:
        if np.nanmin(memes) == np.nanmax(memes):
            return np.nan
        return float(evalica.alpha(pd.DataFrame(memes.T), "interval" if are_ratings else "nominal").alpha)

    value = alpha(table)
    if np.isnan(value):
        return None
    rng = np.random.default_rng(0)
    resamples = np.clip(_MOST_ANSWERS_DRAWN // table.size, _LEAST_RESAMPLES, _RESAMPLES)
    draws = [alpha(table[rng.integers(len(table), size=len(table))]) for _ in range(resamples)]
    return value, interval_of(np.array(draws))


@dataclass(frozen=True)
class Person:
    """How often one person's answer is the majority of the others' answers."""

    accuracy: float
    interval: Interval
    memes: int

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"One person agrees with the majority of the others on {self.accuracy:.1%} of these memes "
            f"({100 * low:.1f} to {100 * high:.1f}). A model at that level is as good as one annotator."
        )


def person_of(counts: np.ndarray, groups: "pd.Series[str]") -> Person | None:
    """Takes each meme's answers for each class. Where the others tie, a person gets a share of a point."""
    has_others = counts.sum(axis=1) > 1
    if not has_others.any():
        return None
    counts = counts[has_others]
    right = np.zeros(len(counts))
    for answer, one in enumerate(np.eye(counts.shape[1], dtype=int)):
        others = counts - one
        is_majority = others == others.max(axis=1, keepdims=True)
        right += counts[:, answer] * is_majority[:, answer] / is_majority.sum(axis=1)
    shares = pd.Series(right / counts.sum(axis=1), groups.index[has_others])
    return Person(float(shares.mean()), template_interval(shares, groups[has_others]), len(shares))
