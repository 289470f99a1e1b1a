"""How a table of predictions holds its probabilities: `probability` for class 1 of two, else `probability_N`."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Probabilities = NDArray[np.floating]


def two_columns(of_class_1: Probabilities) -> Probabilities:
    return np.column_stack([1 - of_class_1, of_class_1])


def as_columns(probabilities: Probabilities) -> dict[str, Probabilities]:
    if probabilities.shape[1] == 2:
        return {"probability": probabilities[:, 1]}
    return {f"probability_{number}": column for number, column in enumerate(probabilities.T)}


def probabilities_in(predictions: pd.DataFrame) -> Probabilities:
    """Returns a row for each prediction, and a column for each class."""
    columns = predictions.filter(regex="^probability").to_numpy()
    return two_columns(columns[:, 0]) if columns.shape[1] == 1 else columns


def answers_in(predictions: pd.DataFrame) -> NDArray[np.intp]:
    """Returns each prediction's likeliest class; of equals, the last."""
    return likeliest(probabilities_in(predictions))


def likeliest(probabilities: Probabilities) -> NDArray[np.intp]:
    return np.asarray(probabilities.shape[1] - 1 - probabilities[:, ::-1].argmax(axis=1))


def is_right(predictions: pd.DataFrame) -> "pd.Series[float]":
    return (predictions["label"] == answers_in(predictions)).astype(float)


def right_by_meme(predictions: pd.DataFrame) -> pd.DataFrame:
    """Returns each meme's `label` and `group`, and the share of seeds that get it `right`."""
    memes = predictions.groupby("meme_id")[["label", "group"]].first()
    return memes.assign(right=is_right(predictions).groupby(predictions["meme_id"]).mean())
