"""The shares of each type in a sample, in the order of the paper's Table 3."""

from collections.abc import Mapping
from dataclasses import dataclass

from scipy.stats import binomtest

from .verdicts import MEMES, NON_MEMES


@dataclass(frozen=True)
class Share:
    count: int
    share: float
    interval: tuple[float, float]
    """Wilson's, at 95%. It covers the chance of the sample, not mistaken verdicts."""


def shares_of(counts: Mapping[str, int]) -> dict[str, Share]:
    total = sum(counts.values())
    shares = {}
    for name, verdicts in {"memes": MEMES, "non_memes": NON_MEMES}.items():
        own = {verdict: counts[verdict] for verdict in verdicts}
        for kind, count in (own | {name: sum(own.values())}).items():
            low, high = binomtest(count, total).proportion_ci(method="wilson")
            shares[kind] = Share(count, count / total, (float(low), float(high)))
    return shares
