"""Compares groups of items, such as generated memes and people's, by their mean counting scores.

Another study would have other items and other annotators, so the intervals allow for both: their variance is
clustered two ways (Cameron, Gelbach and Miller, 2011).
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from .judgments import Floats, Judgments, outcomes, people_of

Interval = tuple[float, float]


@dataclass(frozen=True)
class GroupScore:
    items: int
    score: float
    """The mean of its items' counting scores. Chance gives 0."""
    interval: Interval | None
    """None for a single item."""
    left_out: int = 0
    """Its items that post-processing dropped. If its worst were called not English, that flatters it."""


@dataclass(frozen=True)
class GroupDifference:
    first: str
    second: str
    difference: float
    interval: Interval | None

    @property
    def verdict(self) -> str:
        if self.interval is None or self.interval[0] <= 0 <= self.interval[1]:
            return "no clear difference"
        return f"{self.first if self.difference > 0 else self.second!r} scores higher"


def compare_groups(
    judgments: Judgments, group_of: "pd.Series[str]"
) -> tuple[dict[str, GroupScore], list[GroupDifference]]:
    """Returns each group's score, best first, and each pair's difference. `group_of` has the items that count."""
    is_shown = judgments.shown >= 0
    looks = pd.DataFrame(
        {
            "item": judgments.shown[is_shown],
            "person": np.broadcast_to(people_of(judgments)[:, None], is_shown.shape)[is_shown],
            "outcome": outcomes(judgments)[is_shown],
        }
    )
    looks = looks.assign(group=group_of.reindex(judgments.items).to_numpy()[looks["item"]]).dropna()
    items = looks.groupby("group")["item"].nunique()
    weight = 1 / (looks.groupby("item")["item"].transform("size") * looks["group"].map(items))
    means = (weight * looks["outcome"]).groupby(looks["group"]).sum().sort_values(ascending=False, kind="stable")
    looks["pull"] = weight * (looks["outcome"] - looks["group"].map(means))

    def estimate(signs: dict[str, int]) -> tuple[float, Interval | None]:
        value = sum(sign * means[name] for name, sign in signs.items())
        own = looks[looks["group"].isin(signs)]
        fewest = items[list(signs)].min()
        if fewest < 2:
            return float(value), None
        margin = _margin(own.assign(pull=own["pull"] * own["group"].map(signs)), fewest)
        return float(value), (float(value - margin), float(value + margin))

    return (
        {name: GroupScore(int(items[name]), *estimate({name: 1})) for name in means.index},
        [
            GroupDifference(first, second, *estimate({first: 1, second: -1}))
            for first, second in combinations(means.index, 2)
        ],
    )


def _margin(looks: pd.DataFrame, fewest_items: int) -> float:
    """Returns half a 95% interval for an estimate on which each look has this `pull`."""
    from scipy.stats import t

    def variance(*keys: str) -> float:
        totals: Floats = looks.groupby(list(keys))["pull"].sum().to_numpy()
        return float(totals @ totals)

    total = variance("item") * fewest_items / (fewest_items - 1)
    freedom = fewest_items - 1
    people = looks["person"].nunique()
    if people > 1:
        total += max(0, variance("person") * people / (people - 1) - variance("item", "person"))
        freedom = min(freedom, people - 1)
    return float(t.ppf(0.975, freedom) * total**0.5)
