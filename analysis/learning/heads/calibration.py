"""What a head's held-out outputs show: how to make honest probabilities of them, and whether they tell anything."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax
from scipy.stats import mannwhitneyu

from .network import Floats

_LEAST_SLOPE = 1e-3  # so that calibration never reverses or erases a ranking
_MOST_SURPRISE = 16.0  # so that a class which training lacked does not decide everything
_LEVEL = 0.01  # strict, since the same memes chose the head's settings


def calibration(outputs: Floats, labels: NDArray[np.int64], *, shift: bool) -> tuple[float, float]:
    """Returns Platt's slope and shift, for two classes and one output a row."""
    ones = labels.sum()
    zeros = len(labels) - labels.sum()
    targets = np.where(labels, (ones + 1) / (ones + 2), 1 / (zeros + 2))  # keeps the slope finite if all are right
    size = float(np.sqrt(np.mean(np.square(outputs, dtype=np.float64)))) or 1.0

    def loss(line: Floats) -> float:
        logits = line[0] * outputs / size + line[1]
        return float(-np.mean(targets * log_expit(logits) + (1 - targets) * log_expit(-logits)))

    found = minimize(loss, [1.0, 0.0], bounds=[(_LEAST_SLOPE, None), (None, None) if shift else (0, 0)]).x
    return float(found[0] / size), float(found[1])


def log_loss(logits: Floats, labels: NDArray[np.int64]) -> float:
    """Returns the mean surprise at the right classes. Unlike accuracy, it tells two constant answers apart."""
    surprise: Floats
    if logits.ndim == 1:
        surprise = -log_expit(np.where(labels, logits, -logits))
    else:
        surprise = -log_softmax(logits, axis=1)[np.arange(len(labels)), labels]
    return float(np.minimum(surprise, _MOST_SURPRISE).mean(dtype=np.float64))


def logits_of(probabilities: Floats) -> Floats:
    """Returns finite logits, as a network gives them, also for probabilities of 0 and 1."""
    logs = np.log(np.maximum(probabilities, np.exp(-_MOST_SURPRISE), dtype=np.float64))
    return np.asarray(logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs)


def tells_classes_apart(logits: Floats, labels: NDArray[np.int64], tries: int = 1) -> bool:
    """Tests whether a class's memes are rated likelier to be of it than others are, after so many `tries`.

    A handful of memes can prove nothing, so a ranking without one error passes too.
    """
    ratings = {1: logits} if logits.ndim == 1 else dict(enumerate(log_softmax(logits, axis=1).T))
    for number, rating in ratings.items():
        own = rating[labels == number]
        others = rating[labels != number]
        if not (len(own) and len(others) and np.ptp(rating) > 0):
            continue
        level = _LEVEL / (len(ratings) * tries)
        if own.min() > others.max() or mannwhitneyu(own, others, alternative="greater").pvalue < level:
            return True
    return False


def temperature(logits: Floats, labels: NDArray[np.int64]) -> float:
    """Returns the factor on the logits that calibrates them best. It changes no answer."""
    if logits.ndim == 1:
        return calibration(logits, labels, shift=False)[0]
    rows, classes = logits.shape
    targets = (rows * np.eye(classes)[labels] + 1) / (rows + classes)

    def loss(factor: Floats) -> float:
        return float(-np.mean(targets * log_softmax(factor * logits, axis=1)))

    return float(minimize(loss, [1.0], bounds=[(_LEAST_SLOPE, None)]).x[0])
