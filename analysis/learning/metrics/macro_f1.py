"""The mean F1 of the classes that occur or are answered, so that a rare class counts as much as a common one."""

import numpy as np
from sklearn.metrics import f1_score


def macro_f1(labels: np.ndarray, answers: np.ndarray, weights: np.ndarray) -> float:
    return float(f1_score(labels, answers, average="macro", sample_weight=weights, zero_division=np.nan))


def macro_f1s(labels: np.ndarray, answers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    classes = np.union1d(labels, answers)
    return np.asarray(np.nanmean(precision_recall_f1(labels, answers, weights, classes)[2], axis=1))


def precision_recall_f1(
    labels: np.ndarray, answers: np.ndarray, weights: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """Returns the three, each with a row for each row of weights and a column for each class. 0/0 is NaN."""
    is_labelled = labels[:, None] == classes
    is_answered = answers[:, None] == classes
    right = weights @ (is_labelled & is_answered)
    labelled = weights @ is_labelled
    answered = weights @ is_answered
    with np.errstate(invalid="ignore"):
        return np.array([right / answered, right / labelled, 2 * right / (labelled + answered)])
