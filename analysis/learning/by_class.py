"""How each class fares, and which are taken for which. Seeds are pooled, so a count is their mean."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .estimates import Estimate
from .predictions import answers_in
from .resampling import Interval, interval_of, redrawn

_MOST_CLASSES_IN_A_MATRIX = 30


@dataclass(frozen=True)
class ClassScores:
    """Chance is to answer this class for every meme. No answer that is blind to the meme scores more."""

    memes: int
    precision: Estimate
    recall: Estimate
    f1: Estimate


@dataclass(frozen=True)
class Confusion:
    """Each list has a row for each labelled class, and in it a cell for each answer."""

    classes: list[str]
    memes: list[list[float]]
    intervals: list[list[Interval]]
    chance: list[list[float]]
    """The counts, were the same answers dealt to the memes at random."""


def per_class(predictions: pd.DataFrame, names: Sequence[str]) -> dict[str, ClassScores]:
    """Returns the scores of each class that occurs. One that is never answered has a precision of 0."""
    from sklearn.metrics import precision_recall_fscore_support  # which takes a second, and `status` needs none of it

    from .metrics.macro_f1 import precision_recall_f1

    labels = predictions["label"].to_numpy()
    answers = answers_in(predictions)
    classes = np.unique(labels)
    *values, support = precision_recall_fscore_support(labels, answers, labels=classes, zero_division=0)

    def statistic(labels: np.ndarray, answers: np.ndarray, weights: np.ndarray) -> np.ndarray:
        precision, *others = precision_recall_f1(labels, answers, weights, classes)
        return np.stack([np.nan_to_num(precision), *others], axis=1)

    draws = redrawn(statistic, labels, answers, predictions["group"])
    shares = support / len(labels)
    chances = [shares, np.ones(len(shares)), 2 * shares / (1 + shares)]
    return {
        names[number]: ClassScores(
            round(shares[place] * predictions["meme_id"].nunique()),
            *(
                Estimate(float(each[place]), interval_of(draws[:, kind, place]), float(chances[kind][place]))
                for kind, each in enumerate(values)
            ),
        )
        for place, number in enumerate(classes)
    }


def confusion(predictions: pd.DataFrame, names: Sequence[str]) -> Confusion | None:
    """Returns the confusion matrix, or None if there are too many classes to read one."""
    from sklearn.metrics import confusion_matrix

    size = len(names)
    if size > _MOST_CLASSES_IN_A_MATRIX:
        return None
    labels = predictions["label"].to_numpy()
    answers = answers_in(predictions)
    seeds = len(predictions) / predictions["meme_id"].nunique()
    counts = confusion_matrix(labels, answers, labels=range(size)) / seeds

    def statistic(labels: np.ndarray, answers: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.asarray(weights @ np.eye(size * size)[labels.astype(int) * size + answers] / seeds)

    draws = redrawn(statistic, labels, answers, predictions["group"]).reshape(-1, size, size)
    intervals = [[interval_of(draws[:, label, answer]) for answer in range(size)] for label in range(size)]
    chance = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return Confusion(list(names), counts.tolist(), intervals, chance.tolist())


def class_lines(scores: dict[str, ClassScores], matrix: Confusion | None) -> list[str]:
    """Returns both as lines of text."""
    lines = [
        f"{name!r}, {each.memes:,} memes: precision {each.precision}, recall {each.recall.without_chance}, F1 {each.f1}"
        for name, each in scores.items()
    ]
    if matrix:
        answers = [f"as {name!r}" for name in matrix.classes]
        table = pd.DataFrame(matrix.memes, list(map(repr, matrix.classes)), answers)
        lines += table.to_string(float_format=lambda count: f"{round(count, 1):g}").splitlines()
    return lines
