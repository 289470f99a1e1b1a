"""The classifiers that sit on cached features. Each chooses on the validation fold alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .folds import Split

HIDDEN_WIDTH = 768
DROPOUT = 0.5
LEARNING_RATE = 1e-4
WEIGHT_DECAY = 0.01
INVERSE_PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)


@dataclass(frozen=True)
class Fit:
    probabilities: NDArray[np.float32]
    """Of class 1, for the test fold."""
    validation_accuracy: float
    chosen: float
    """The MLP's epoch, or the linear head's C."""


def fit_mlp(data: Split, seed: int, epochs: int, batch_size: int) -> Fit:
    """The paper's MLP. The epoch with the best validation accuracy is tested; of equals, the first."""
    import torch
    from torch import nn

    torch.manual_seed(seed)
    model = nn.Sequential(
        nn.Linear(data.train_x.shape[1], HIDDEN_WIDTH), nn.ReLU(), nn.Dropout(DROPOUT),
        nn.Linear(HIDDEN_WIDTH, HIDDEN_WIDTH), nn.ReLU(), nn.Dropout(DROPOUT),
        nn.Linear(HIDDEN_WIDTH, 1), nn.Flatten(0),
    )  # fmt: skip
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    train_x, train_y, validation_x, test_x = (
        torch.tensor(array, dtype=torch.float32)
        for array in (data.train_x, data.train_y, data.validation_x, data.test_x)
    )
    # Weight decay drives idle weights into denormal numbers, which CPUs are many times slower on.
    torch.set_flush_denormal(True)
    fits = []
    try:
        for epoch in range(1, epochs + 1):
            model.train()
            for batch in torch.randperm(len(train_x)).split(batch_size):
                optimizer.zero_grad()
                nn.functional.binary_cross_entropy_with_logits(model(train_x[batch]), train_y[batch]).backward()
                optimizer.step()
            model.eval()
            with torch.no_grad():
                accuracy = np.mean((model(validation_x) >= 0).numpy() == data.validation_y)
                fits.append(Fit(model(test_x).sigmoid().numpy(), float(accuracy), epoch))
    finally:
        torch.set_flush_denormal(False)
    return _best(fits)


def fit_linear(data: Split) -> Fit:
    """Logistic regression. The penalty with the best validation accuracy is tested; of equals, the strongest."""
    from sklearn.linear_model import LogisticRegression

    if len(classes := np.unique(data.train_y)) == 1:
        constant = np.full(len(data.test_x), classes[0], np.float32)
        return Fit(constant, float(np.mean(data.validation_y == classes[0])), 0)
    model = LogisticRegression(max_iter=1000, warm_start=True)
    fits = []
    for inverse_penalty in INVERSE_PENALTIES:
        model.set_params(C=inverse_penalty).fit(data.train_x, data.train_y)
        probabilities = model.predict_proba(data.test_x)[:, 1].astype(np.float32)
        fits.append(Fit(probabilities, model.score(data.validation_x, data.validation_y), inverse_penalty))
    return _best(fits)


def _best(fits: list[Fit]) -> Fit:
    return max(fits, key=lambda fit: fit.validation_accuracy)
