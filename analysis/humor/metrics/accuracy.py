"""The share of right answers, which is the humor paper's metric."""

import numpy as np
from numpy.typing import NDArray


def accuracy(labels: NDArray[np.intp], answers: NDArray[np.intp], weights: NDArray[np.float64]) -> float:
    return float(weights @ (labels == answers) / weights.sum())
