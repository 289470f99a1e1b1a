"""The classifiers that sit on cached features. Each chooses on the validation fold alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .folds import Split

HIDDEN_WIDTH = 768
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


def fit_mlp(data: Split, seed: int, epochs: int, batch_size: int, bfloat16: bool = False) -> Fit:
    """The paper's MLP. The epoch with the best validation accuracy is tested; of equals, the first.

    With `bfloat16`, only the products of training use it. Weights, updates and predictions stay in float32.
    """
    import torch
    from torch import nn

    torch.manual_seed(seed)
    hidden = [nn.Linear(width, HIDDEN_WIDTH) for width in (data.train_x.shape[1], HIDDEN_WIDTH)]
    output = nn.Linear(HIDDEN_WIDTH, 1)

    def model(x: torch.Tensor, training: bool = False) -> torch.Tensor:
        for layer in hidden:
            x = layer(x).relu()
            if training:  # dropout of one half, which nn.Dropout draws four times as slowly
                x = x * (2 * torch.randint(2, x.shape, dtype=torch.uint8))
        return torch.flatten(output(x))

    parameters = nn.ModuleList([*hidden, output]).parameters()
    optimizer = torch.optim.Adam(parameters, LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    train_x, train_y, validation_x, test_x = (
        torch.tensor(array, dtype=torch.float32)
        for array in (data.train_x, data.train_y, data.validation_x, data.test_x)
    )
    # Weight decay drives idle weights into denormal numbers, which CPUs are many times slower on.
    torch.set_flush_denormal(True)
    best = Fit(np.empty(0, np.float32), -1, 0)
    try:
        for epoch in range(1, epochs + 1):
            for batch in torch.randperm(len(train_x)).split(batch_size):
                optimizer.zero_grad()
                with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                    logits = model(train_x[batch], training=True)
                nn.functional.binary_cross_entropy_with_logits(logits.float(), train_y[batch]).backward()
                optimizer.step()
            with torch.no_grad():
                accuracy = float(np.mean((model(validation_x) >= 0).numpy() == data.validation_y))
                if accuracy > best.validation_accuracy:
                    best = Fit(model(test_x).sigmoid().numpy(), accuracy, epoch)
    finally:
        torch.set_flush_denormal(False)
    return best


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
    return max(fits, key=lambda fit: fit.validation_accuracy)
