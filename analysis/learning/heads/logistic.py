"""Logistic regression. It learns from classes, and chooses its penalty on the validation fold."""

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from .calibration import log_loss
from .fitting import Problem
from .network import Fit, Floats, Network

INVERSE_PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
_UNSEEN_LOGIT = -1000.0


def fit_logistic(problem: Problem) -> Fit[Network]:
    """Unless `C` is set, keeps the penalty with the least loss on the validation memes."""
    train = problem.train
    validation = problem.validation
    seen = np.unique(train.label)
    if len(seen) == 1:
        constant = _network(np.zeros((1, train.x.shape[1])), np.ones(1), seen, train.classes)
        return Fit(constant, float(np.mean(validation.label == seen[0])), {})
    model = LogisticRegression(max_iter=1000, warm_start=True)
    fits = []
    given = problem.head.setting("C")
    for inverse_penalty in [given] if given else INVERSE_PENALTIES:
        model.set_params(C=inverse_penalty).fit(train.x, train.label)
        network = _network(model.coef_, model.intercept_, seen, train.classes)
        fits.append(Fit(network, model.score(validation.x, validation.label), {"C": inverse_penalty}))
    return min(fits, key=lambda fit: log_loss(fit.network.logits(validation.x), validation.label))


def _network(weights: Floats, biases: Floats, seen: NDArray[np.int64], classes: int) -> Network:
    """Turns scikit-learn's rows, which are those of the last classes that it saw, into outputs for all classes."""
    if classes == 2:
        sign = 1 if seen[-1] else -1
        return Network.linear(sign * weights[0], sign * biases[0])
    weight = np.zeros((weights.shape[1], classes))
    bias = np.where(np.isin(range(classes), seen), 0, _UNSEEN_LOGIT)
    fitted = seen[-len(biases) :]
    weight[:, fitted] = weights.T
    bias[fitted] = biases
    return Network([(weight, bias)])
