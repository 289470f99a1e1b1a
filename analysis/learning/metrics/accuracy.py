"""The share of right answers, which is the humor paper's metric."""

import numpy as np
from sklearn.metrics import accuracy_score


def accuracy(labels: np.ndarray, answers: np.ndarray, weights: np.ndarray) -> float:
    return float(accuracy_score(labels, answers, sample_weight=weights))


def accuracies(labels: np.ndarray, answers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.asarray(weights @ (labels == answers) / weights.sum(axis=1))
