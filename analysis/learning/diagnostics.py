"""Where a recipe is right and wrong: the humor paper's section 6.2.

Each function takes one row per recipe and meme, as `per_meme` gives them. Those that follow a probability
are for two classes.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit
from scipy.stats import hypergeom, rankdata, zscore

from .predictions import answers_in, is_right, probabilities_in

_BANDS = 3
_BINS = 10
_SHUFFLES = 2000
ENOUGH_MEMES = 8
"""With fewer on a template, all could fall on one side by chance."""


def per_meme(predictions: pd.DataFrame) -> pd.DataFrame:
    """Returns each meme's probabilities and its share of `right` answers, averaged over seeds."""
    real = predictions[~predictions["shuffled"]]
    kept = {name: (name, "first") for name in ("group", "label", "score")}
    means = {name: (name, "mean") for name in (*real.filter(regex="^probability"), "right")}
    return (
        real.assign(right=is_right(real)).groupby(["recipe", "meme_id"], sort=False).agg(**kept, **means).reset_index()
    )


def by_score_band(memes: pd.DataFrame) -> pd.DataFrame:
    """Returns accuracy by recipe, in up to three bands of scores for each class. It is empty without scores."""
    rows = []
    for _, own in memes.dropna(subset="score").groupby("label"):
        band = np.ceil(own["score"].rank(pct=True) * _BANDS)  # equal scores stay together
        for _, some in own.groupby(band):
            low = some["score"].min()
            high = some["score"].max()
            scores = f"{low:.3g}" if low == high else f"{low:.3g} to {high:.3g}"
            accuracy = some.groupby("recipe", sort=False)["right"].mean()
            rows.append({"scores": scores, "memes": some["meme_id"].nunique(), **accuracy})
    return pd.DataFrame(rows)


def by_template(memes: pd.DataFrame) -> pd.DataFrame:
    """Returns one recipe's figures for each template, the least accurate first.

    `lean` is how far a template's logits lie from zero, in their own standard deviations.
    A template `ignores_caption` if it has enough memes, of both classes, and all get one answer.
    """
    logits = logit(memes["probability"].astype(float).clip(1e-7, 1 - 1e-7))
    table = (
        memes.assign(logit=logits, answer=answers_in(memes))
        .groupby("group")
        .agg(
            memes=("right", "size"),
            accuracy=("right", "mean"),
            labelled_1=("label", "mean"),
            predicted_1=("answer", "mean"),
            mean=("logit", "mean"),
            spread=("logit", "std"),
        )
    )
    table["lean"] = table.pop("mean").abs() / table.pop("spread").clip(lower=1e-6)
    table["ignores_caption"] = _could_ignore_caption(table) & table["predicted_1"].isin([0, 1])
    return table.sort_values("accuracy", kind="stable")


def _could_ignore_caption(templates: pd.DataFrame) -> "pd.Series[bool]":
    return (templates["memes"] >= ENOUGH_MEMES) & templates["labelled_1"].between(0, 1, inclusive="neither")


def one_answer_by_chance(templates: pd.DataFrame) -> float:
    """Returns how many of `by_template`'s rows would seem to ignore the caption, were the answers dealt at random."""
    memes = templates["memes"].sum()
    ones = round((templates["predicted_1"] * templates["memes"]).sum())
    sizes = templates["memes"][_could_ignore_caption(templates)].to_numpy()
    return float(np.sum(hypergeom.pmf(0, memes, ones, sizes) + hypergeom.pmf(sizes, memes, ones, sizes)))


@dataclass(frozen=True)
class OutlierTest:
    """Whether the templates whose image vectors lie far out are those whose captions count least."""

    templates: pd.DataFrame
    spearman: float
    p_value: float
    """One-sided, from shuffles of the templates."""

    @property
    def is_supported(self) -> bool:
        return self.p_value < 0.05


def outlier_test(templates: pd.DataFrame, vectors: pd.DataFrame) -> OutlierTest | None:
    """Tests `by_template`'s table against an image vector for each row. Returns None if there are too few."""
    distance = np.linalg.norm(vectors - vectors.mean(), axis=1)
    table = templates.assign(distance=pd.Series(distance, vectors.index)).query(f"memes >= {ENOUGH_MEMES}")
    if len(table) < 5 or table[["distance", "lean"]].nunique().min() < 2:
        return None
    far = zscore(rankdata(table["distance"]))
    leaning = zscore(rankdata(table["lean"]))
    shuffled = np.random.default_rng(0).permuted(np.tile(far, (_SHUFFLES, 1)), axis=1) @ leaning
    p_value = (1 + np.sum(shuffled >= far @ leaning - 1e-9)) / (1 + _SHUFFLES)
    return OutlierTest(table, float(far @ leaning / len(table)), float(p_value))


def only_right(memes: pd.DataFrame) -> pd.DataFrame:
    """Returns the memes that one recipe gets right with most seeds and no other does, the surest first."""
    return surest_first(memes[memes["right"] > 0.5].drop_duplicates("meme_id", keep=False))


def surest_first(memes: pd.DataFrame) -> pd.DataFrame:
    return memes.iloc[np.argsort(-probabilities_in(memes).max(axis=1), kind="stable")]


def reliability(memes: pd.DataFrame) -> pd.DataFrame:
    """Returns one recipe's mean `predicted` probability and share `labelled` 1, in bins of equal size."""
    bins = np.ceil(memes["probability"].rank(pct=True) * _BINS)
    table = memes.groupby(bins).agg(
        memes=("label", "size"), predicted=("probability", "mean"), labelled=("label", "mean")
    )
    return table.reset_index(drop=True)


def calibration_error(bins: pd.DataFrame) -> float:
    return float(np.average((bins["predicted"] - bins["labelled"]).abs(), weights=bins["memes"]))
