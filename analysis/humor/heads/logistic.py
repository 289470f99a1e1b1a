"""Logistic regression. It learns from classes, and chooses its penalty on the validation fold."""

import numpy as np

from ..folds import Examples
from .network import Fit, Network

INVERSE_PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)


def fit_logistic(train: Examples, validation: Examples) -> Fit:
    """Keeps the penalty with the best validation accuracy; of equals, the strongest."""
    from sklearn.linear_model import LogisticRegression

    if len(classes := np.unique(train.label)) == 1:
        constant = Network.linear(np.zeros(train.x.shape[1]), 2.0 * classes[0] - 1)
        return Fit(constant, float(np.mean(validation.label == classes[0])), {})
    model = LogisticRegression(max_iter=1000, warm_start=True)
    fits = []
    for inverse_penalty in INVERSE_PENALTIES:
        model.set_params(C=inverse_penalty).fit(train.x, train.label)
        network = Network.linear(model.coef_[0].copy(), model.intercept_[0])
        fits.append(Fit(network, model.score(validation.x, validation.label), {"C": inverse_penalty}))
    return max(fits, key=lambda fit: fit.validation_accuracy)
