"""100 within-tuple split halves of Ruddit beside pandas group-bys, both from judgments in memory."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measuring import timed
from memetrics.analysis.bws import Judgments
from memetrics.analysis.bws.scores import Tally
from memetrics.analysis.bws.splits import Splitter, halves_scores, pearson
from memetrics.jobs import read_judgments

SPLITS = 100
ITEMS = ["Item1", "Item2", "Item3", "Item4"]


def run(data: Path) -> dict[str, Any]:
    file = data / "bws/ruddit-judgments.csv"
    judgments, frame = read_judgments(file), pd.read_csv(file)
    product, ours = timed(lambda: _product(judgments), repeats=3)
    plain, theirs = timed(lambda: _pandas(frame))
    return {
        "speedup": round(plain / product, 1),
        "seconds": {"product": round(product, 3), "pandas": round(plain, 2)},
        "pearson": {"product": round(ours, 4), "pandas": round(theirs, 4)},
    }


def _product(judgments: Judgments) -> float:
    tally = Tally(judgments)
    rng, splitter, items = np.random.default_rng(0), Splitter(judgments), np.ones(len(judgments.items), bool)
    return float(np.mean([pearson(*halves_scores(tally, items, splitter.within_tuples(rng))) for _ in range(SPLITS)]))


def _pandas(frame: pd.DataFrame) -> float:
    def scores(half: pd.DataFrame) -> "pd.Series[float]":
        best, worst = (half.groupby(column).size() for column in ("BestItem", "WorstItem"))
        shown = half.melt(value_vars=ITEMS).groupby("value").size()
        return (best.sub(worst, fill_value=0) / shown).fillna(0)

    frame = frame.assign(tuple=frame.groupby(ITEMS).ngroup())
    correlations = []
    for seed in range(SPLITS):
        shuffled = frame.sample(frac=1, random_state=seed)
        is_first = (shuffled.groupby("tuple").cumcount() + shuffled["tuple"] + seed) % 2 == 0
        correlations.append(scores(shuffled[is_first]).corr(scores(shuffled[~is_first])))
    return float(np.mean(correlations))
