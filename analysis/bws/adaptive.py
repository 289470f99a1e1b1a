"""Adaptive rounds: the next tuples go to the items whose place in the top or bottom share is most in doubt."""

import numpy as np

from .judgments import Flags, Ints
from .logit import Logit, fit_logit
from .tuples import TUPLE_SIZE

FIRST_ROUND_TUPLES_PER_ITEM = 0.5
ROUNDS = 12

# Two looks at an item are too few to estimate the prior's spread, and the choice of tuples hardly depends on it.
_SPREAD = 1.3
_NOISE_OF_A_LOOK = 0.5
_MIXING = 0.25


def next_tuples(
    shown: Ints, best: Ints, worst: Ints, candidates: Flags, count: int, tail: float, rng: np.random.Generator
) -> Ints:
    """Returns up to `count` tuples of different `candidates`. Near equals meet, since that tells most."""
    fit = fit_logit(shown, best, worst, len(candidates), _SPREAD)
    order = rng.permutation(np.flatnonzero(candidates))
    order = order[np.argsort(-_worth_of_a_look(fit, candidates, tail)[order], kind="stable")]
    chosen = order[: TUPLE_SIZE * min(count, len(order) // TUPLE_SIZE)]
    guess = fit.utility[chosen] + _MIXING * fit.stderr[chosen] * rng.standard_normal(len(chosen))
    return rng.permutation(rng.permuted(chosen[np.argsort(guess)].reshape(-1, TUPLE_SIZE), axis=1))


def _worth_of_a_look(fit: Logit, candidates: Flags, tail: float) -> np.ndarray:
    """Returns the knowledge gradient: how far one more look is expected to carry an item across the nearer cut."""
    from scipy.special import ndtr

    cuts = np.quantile(fit.utility[candidates], [tail, 1 - tail])
    move = fit.stderr**2 / np.sqrt(fit.stderr**2 + _NOISE_OF_A_LOOK)
    gap = np.abs(fit.utility[:, None] - cuts).min(axis=1) / move
    worth: np.ndarray = move * (np.exp(-(gap**2) / 2) / np.sqrt(2 * np.pi) - gap * ndtr(-gap))
    return worth


def tails(values: np.ndarray, tail: float) -> tuple[Ints, Ints]:
    """Returns the positions of the lowest `tail` share of the values, and those of the highest."""
    order = np.argsort(values, kind="stable")
    count = max(1, int(len(values) * tail))
    return order[:count], order[-count:]
