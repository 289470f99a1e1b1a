"""Turns a head's outputs into probabilities that mean what they say. It is fitted on held-out outputs."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax

from .network import Floats

_LEAST_SLOPE = 1e-3  # so that calibration never reverses or erases a ranking


def calibration(outputs: Floats, labels: NDArray[np.int64], *, shift: bool) -> tuple[float, float]:
    """Returns Platt's slope and shift, for two classes and one output a row."""
    ones, zeros = labels.sum(), len(labels) - labels.sum()
    targets = np.where(labels, (ones + 1) / (ones + 2), 1 / (zeros + 2))  # keeps the slope finite if all are right
    size = float(np.sqrt(np.mean(np.square(outputs, dtype=np.float64)))) or 1.0

    def loss(line: Floats) -> float:
        logits = line[0] * outputs / size + line[1]
        return float(-np.mean(targets * log_expit(logits) + (1 - targets) * log_expit(-logits)))

    found = minimize(loss, [1.0, 0.0], bounds=[(_LEAST_SLOPE, None), (None, None) if shift else (0, 0)]).x
    return float(found[0] / size), float(found[1])


def temperature(logits: Floats, labels: NDArray[np.int64]) -> float:
    """Returns the factor on the logits that calibrates them best. It changes no answer."""
    if logits.ndim == 1:
        return calibration(logits, labels, shift=False)[0]
    rows, classes = logits.shape
    targets = (rows * np.eye(classes)[labels] + 1) / (rows + classes)

    def loss(factor: Floats) -> float:
        return float(-np.mean(targets * log_softmax(factor * logits, axis=1)))

    return float(minimize(loss, [1.0], bounds=[(_LEAST_SLOPE, None)]).x[0])
