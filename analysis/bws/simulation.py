"""Simulated annotators, for planning a budget. Each look at an item sees its true value plus normal noise."""

import math
from dataclasses import dataclass

import numpy as np

from .adaptive import FIRST_ROUND_TUPLES_PER_ITEM, ROUNDS, next_tuples, tails
from .judgments import Floats, Ints, at, per_item
from .logit import fit_logit
from .scores import ratio
from .tuples import design_tuples


@dataclass(frozen=True)
class Recovery:
    """The share of the true top and bottom that each way finds, from the same number of tuples."""

    counting: float
    logit: float
    adaptive: float
    reliability: float
    """The squared correlation of the counting scores with the truth."""


def choose(tuples: Ints, truth: Floats, noise: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Simulates an answer to each tuple. Returns the positions of the best items, and those of the worst."""
    seen = truth[tuples] + noise * rng.standard_normal(tuples.shape)
    order = np.argsort(seen + 1e-9 * rng.random(tuples.shape), axis=1)  # ties go to no position in particular
    return order[:, -1], order[:, 0]


def recovery(items: int, tuples_per_item: float, noise: float, tail: float, seed: int) -> Recovery:
    """Simulates one study of standard normal items, in the paper's design and in adaptive rounds."""
    rng = np.random.default_rng([seed, 1])
    truth = rng.standard_normal(items)
    tuples = design_tuples(items, tuples_per_item, seed=seed)
    best, worst = choose(tuples, truth, noise, rng)
    net = per_item(at(tuples, best), items) - per_item(at(tuples, worst), items)
    counting = ratio(net, per_item(tuples, items))

    def found(estimate: Floats) -> float:
        pairs = zip(tails(estimate, tail), tails(truth, tail), strict=True)
        return float(np.mean([np.isin(chosen, true).mean() for chosen, true in pairs]))

    return Recovery(
        counting=found(counting),
        logit=found(fit_logit(tuples, best, worst, items).utility),
        adaptive=found(_adaptive_estimate(truth, len(tuples), noise, tail, rng)),
        reliability=float(np.corrcoef(counting, truth)[0, 1] ** 2) if counting.std() else 0.0,
    )


def _adaptive_estimate(truth: Floats, budget: int, noise: float, tail: float, rng: np.random.Generator) -> Floats:
    tuples = design_tuples(len(truth), FIRST_ROUND_TUPLES_PER_ITEM, seed=int(rng.integers(2**32)))
    best, worst = choose(tuples, truth, noise, rng)
    per_round = math.ceil((budget - len(tuples)) / ROUNDS)
    while len(tuples) < budget:
        count = min(per_round, budget - len(tuples))
        more = next_tuples(tuples, best, worst, np.ones(len(truth), bool), count, tail, rng)
        more_best, more_worst = choose(more, truth, noise, rng)
        tuples = np.r_[tuples, more]
        best = np.r_[best, more_best]
        worst = np.r_[worst, more_worst]
    return fit_logit(tuples, best, worst, len(truth)).utility
