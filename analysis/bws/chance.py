"""The permutation test of the answers against shuffled ones, and the reliability of the scores."""

from dataclasses import dataclass, replace

import numpy as np

from .judgments import Flags, Floats, Ints, Judgments, at, outcomes, per_item
from .scores import ratio

ALPHA = 0.01
_JUDGMENTS_FOR_A_HABIT = 20


class Strata:
    """Sorts rows into strata of equal keys, so that they can be shuffled within each."""

    def __init__(self, keys: Ints) -> None:
        _, codes, self.sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self.codes = codes.astype(np.min_scalar_type(len(self.sizes)))  # small integers sort by radix
        self.in_order = np.argsort(self.codes, kind="stable")

    def in_random_order(self, rng: np.random.Generator) -> Ints:
        """Returns the rows stratum by stratum, as `in_order` has them, but shuffled within each."""
        rows = rng.permutation(len(self.codes))
        return rows[np.argsort(self.codes[rows], kind="stable")]


class Shuffler:
    """Moves the chosen positions from tuple to tuple. So a liking for a position stays, and one for an item goes.

    Annotators with enough judgments keep their own positions, and the others share theirs.
    """

    def __init__(self, judgments: Judgments) -> None:
        self._judgments = judgments
        people = judgments.annotator + 1
        habit = np.where(np.bincount(people)[people] >= _JUDGMENTS_FOR_A_HABIT, people, 0)
        self._strata = Strata(habit * (judgments.shown.shape[1] + 1) + (judgments.shown >= 0).sum(axis=1))

    def shuffled(self, rng: np.random.Generator) -> Judgments:
        source = np.empty(len(self._judgments), np.intp)
        source[self._strata.in_order] = self._strata.in_random_order(rng)
        return replace(self._judgments, best=self._judgments.best[source], worst=self._judgments.worst[source])

    def expected_outcomes(self) -> Floats:
        """Returns the mean outcome that each item shown would get from its position alone."""
        strata = self._strata
        sums = np.stack([np.bincount(strata.codes, column) for column in outcomes(self._judgments).T], axis=1)
        expected: Floats = (sums / strata.sizes[:, None])[strata.codes]
        return expected


class Dispersion:
    """The test's statistic: how far the items' counts lie from what their positions alone would give."""

    def __init__(self, judgments: Judgments, items: Flags) -> None:
        self._shuffler = Shuffler(judgments)
        self._expected = per_item(judgments.shown, len(items), self._shuffler.expected_outcomes())
        self._weights = items / np.maximum(per_item(judgments.shown, len(items)), 1)
        self.observed = self._of(judgments)

    def by_chance(self, rng: np.random.Generator) -> float:
        return self._of(self._shuffler.shuffled(rng))

    def _of(self, judgments: Judgments) -> float:
        best, worst = (
            per_item(at(judgments.shown, chosen), len(self._weights)) for chosen in (judgments.best, judgments.worst)
        )
        return round(float((best - worst - self._expected) ** 2 @ self._weights), 6)  # so that ties are ties


def p_value(observed: float, by_chance: list[float]) -> float:
    return (1 + sum(value >= observed for value in by_chance)) / (1 + len(by_chance))


@dataclass(frozen=True)
class Reliability:
    """The share of the scores' variance that belongs to the items, and neither to noise nor to positions."""

    value: float
    interval: tuple[float, float]

    def judgments_for(self, wanted: float, judgments: int) -> int | None:
        """Returns how many more judgments reach `wanted`, by Spearman and Brown's formula. None if none would."""
        if self.value >= wanted:
            return 0
        if not self.value:
            return None
        return int(np.ceil(judgments * (wanted * (1 - self.value) / (self.value * (1 - wanted)) - 1)))


def reliability(judgments: Judgments, items: Flags) -> Reliability | None:
    """Estimates the reliability of these items' scores. Returns None unless two of them were shown twice."""
    residuals = outcomes(judgments) - Shuffler(judgments).expected_outcomes()
    looks = per_item(judgments.shown, len(items))
    usable = items & (looks > 1)
    sums, squares = (per_item(judgments.shown, len(items), each)[usable] for each in (residuals, residuals**2))
    looks = looks[usable]
    # The mean product of two looks at an item estimates its true score squared, free of noise.
    true = ratio(sums**2 - squares, looks * (looks - 1))
    seen = (sums / looks) ** 2
    if len(looks) < 2:
        return None
    if seen.mean() < 1e-12:
        return Reliability(0.0, (0.0, 0.0))
    value = true.mean() / seen.mean()
    margin = 1.96 * np.std(true - value * seen, ddof=1) / np.sqrt(len(looks)) / seen.mean()
    low, middle, high = np.clip([value - margin, value, value + margin], 0, 1).tolist()
    return Reliability(middle, (low, high))
