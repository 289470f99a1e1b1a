"""The best-worst logit: a pair is chosen with odds exp(best's utility - worst's), under a normal prior."""

from dataclasses import dataclass

import numpy as np

from .judgments import Floats, Ints, at, per_item

_SPREAD_LIMITS = (0.05, 4.0)
_SPREAD_TOLERANCE = 0.02
_SPREAD_UPDATES = 12


@dataclass(frozen=True)
class Logit:
    utility: Floats
    stderr: Floats
    """From the posterior's curvature at its mode, one item at a time."""
    spread: float
    """The prior's standard deviation."""


def fit_logit(shown: Ints, best: Ints, worst: Ints, items: int, spread: float | None = None) -> Logit:
    """Fits each item's utility. With no `spread` it estimates one, so that noisy judgments shrink utilities more."""
    likelihood = _Likelihood(shown, best, worst, items)
    fit = _mode(likelihood, np.zeros(items), spread or 1.0)
    for _ in range(0 if spread else _SPREAD_UPDATES):
        # MacKay's update: the squared utilities, over how many of them the data determine.
        determined = np.sum(1 - (fit.stderr / fit.spread) ** 2)
        wanted = float(np.clip(np.sqrt(fit.utility @ fit.utility / max(determined, 1e-9)), *_SPREAD_LIMITS))
        if abs(wanted / fit.spread - 1) < _SPREAD_TOLERANCE:
            break
        fit = _mode(likelihood, fit.utility, wanted)
    return fit


class _Likelihood:
    def __init__(self, shown: Ints, best: Ints, worst: Ints, items: int) -> None:
        winners = at(shown, best)
        losers = at(shown, worst)
        telling = winners != losers
        # Positions come first, which makes the sums over a tuple contiguous.
        self._shown = np.ascontiguousarray(shown[telling].T)
        self._sizes = (self._shown >= 0).sum(axis=0)
        self._net = per_item(winners[telling], items) - per_item(losers[telling], items)

    def loss(self, utility: Floats) -> tuple[float, Floats]:
        """Returns the negative log-likelihood, and its gradient."""
        as_best, as_worst, total = self._chances(utility)
        expected = per_item(self._shown, len(utility), as_best - as_worst)
        return float(np.log(total).sum() - utility @ self._net), expected - self._net

    def curvature(self, utility: Floats) -> Floats:
        as_best, as_worst, _ = self._chances(utility)
        return per_item(self._shown, len(utility), as_best + as_worst - (as_best - as_worst) ** 2)

    def _chances(self, utility: Floats) -> tuple[Floats, Floats, Floats]:
        # The appended 0 is what the padding, -1, picks.
        up, down = (np.append(np.exp(sign * utility), 0)[self._shown] for sign in (1, -1))
        ups = up.sum(axis=0)
        downs = down.sum(axis=0)
        total = ups * downs - self._sizes
        return up * (downs - down) / total, down * (ups - up) / total, total


def _mode(likelihood: _Likelihood, start: Floats, spread: float) -> Logit:
    from scipy.optimize import minimize

    precision = spread**-2
    scale = (likelihood.curvature(start) + precision) ** -0.5  # evens out items shown twice and a thousand times

    def objective(scaled: Floats) -> tuple[float, Floats]:
        utility = scaled * scale
        loss, gradient = likelihood.loss(utility)
        return loss + precision * float(utility @ utility) / 2, (gradient + precision * utility) * scale

    found = minimize(objective, start / scale, jac=True, method="L-BFGS-B", options={"gtol": 1e-3, "ftol": 1e-12})
    utility = found.x * scale
    return Logit(utility, (likelihood.curvature(utility) + precision) ** -0.5, spread)
