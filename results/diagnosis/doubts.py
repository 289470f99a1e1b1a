"""Which labels to doubt: those that look-alikes contradict, and those that models which never saw them reject."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from ...analysis.humor.context import unit
from ...analysis.learning.predictions import as_columns, likeliest, probabilities_in
from ...analysis.neighbours import nearest_rows
from ...features.cache import Cache
from ...features.likeness import read_directions
from ...features.recipes import Recipe
from .findings import Pair
from .look_alikes import COPY, NEAR_COPY, SAME_CAPTION

_MOST_COMPARED = 50_000  # the time grows with the square
_MOST_NEIGHBOURS = 50
_SMALL_VOTE = 0.01  # for the shares of all the labels, so that a meme with no near neighbour gets those


def described(pairs: pd.DataFrame, memes: pa.Table, classes: list[str]) -> pd.DataFrame:
    """Gives pairs of rows their memes' ids, classes and splits, and whether they `cross` and `conflict`."""
    own = memes.select([name for name in ("meme_id", "label", "split") if name in memes.column_names]).to_pandas()
    own = own.reindex(columns=["meme_id", "label", "split"]).astype({"split": "str"})
    table = pd.DataFrame({"kind": pairs["kind"].to_numpy()})
    for side in ("first", "second"):
        rows = own.iloc[pairs[side]].reset_index(drop=True)
        table[side] = rows["meme_id"]
        table[f"{side}_class"] = np.array(classes)[rows["label"]]
        table[f"{side}_split"] = rows["split"]
    table["cross"] = table["first_split"].fillna("") != table["second_split"].fillna("")
    table["conflict"] = table["first_class"] != table["second_class"]
    closest_first = table["kind"].map({COPY: 0, NEAR_COPY: 1, SAME_CAPTION: 2})
    return table.iloc[np.argsort(closest_first, kind="stable")]


def ids_in(pairs: pd.DataFrame) -> list[str]:
    return sorted({*pairs["first"], *pairs["second"]})


def as_pairs(table: pd.DataFrame) -> list[Pair]:
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return [
        Pair(
            row["first"],
            row["second"],
            row["kind"],
            (row["first_class"], row["second_class"]),
            (row["first_split"], row["second_split"]),
        )
        for row in rows
    ]


def by_neighbours(cache: Cache, recipe: Recipe, memes: pa.Table, classes: int) -> pd.DataFrame | None:
    """Predicts each meme from the labels of its nearest others. It returns None where they are too many to compare."""
    if len(memes) > _MOST_COMPARED:
        return None
    vectors = read_directions(cache, recipe, memes["meme_id"].combine_chunks())
    vectors = unit(vectors - vectors.mean(axis=0))
    rows, cosines = nearest_rows(vectors, [vectors], 1 + min(_MOST_NEIGHBOURS, math.isqrt(len(memes))))
    weights = np.maximum(cosines, 0) ** 2 * (rows != np.arange(len(rows))[:, None])
    label = memes["label"].to_numpy()
    votes = np.tile(_SMALL_VOTE * np.bincount(label, minlength=classes) / len(label), (len(label), 1))
    np.add.at(votes, (np.arange(len(rows))[:, None], label[rows]), weights)
    shares = votes / votes.sum(axis=1, keepdims=True)
    return pd.DataFrame({"meme_id": memes["meme_id"].to_pandas(), "label": label, **as_columns(shares)})


def suspects_in(opinions: Sequence[pd.DataFrame], most: int) -> pd.DataFrame:
    """Returns the memes whose label is not their likeliest class, from the label with the least probability on.

    Each opinion has the same say. One that has several predictions for a meme gives their mean.
    """
    memes = _by_meme(pd.concat(map(_by_meme, opinions)))
    probabilities = probabilities_in(memes)
    table = memes.assign(answer=likeliest(probabilities), of_label=probabilities[np.arange(len(memes)), memes["label"]])
    return table[table["answer"] != table["label"]].sort_values("of_label", kind="stable").head(most)


def _by_meme(predictions: pd.DataFrame) -> pd.DataFrame:
    columns = list(predictions.filter(regex="^probability").columns)
    return predictions.groupby(["meme_id", "label"])[columns].mean().reset_index()
