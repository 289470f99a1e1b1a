"""The paper's MLP, and logistic regression. Each learns from classes, and chooses on the validation fold."""

import numpy as np

from .folds import Examples
from .network import Fit, Network

HIDDEN_WIDTH = 768
LEARNING_RATE = 1e-4
WEIGHT_DECAY = 0.01
INVERSE_PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)


def fit_mlp(train: Examples, validation: Examples, seed: int, epochs: int, batch_size: int, bfloat16: bool) -> Fit:
    """Keeps the epoch with the best validation accuracy; of equals, the first.

    With `bfloat16`, only the products of training use it. Weights, updates and predictions stay in float32.
    """
    import torch
    from torch import nn

    torch.manual_seed(seed)
    hidden = [nn.Linear(width, HIDDEN_WIDTH) for width in (train.x.shape[1], HIDDEN_WIDTH)]
    layers = [*hidden, nn.Linear(HIDDEN_WIDTH, 1)]

    def model(x: torch.Tensor, training: bool = False) -> torch.Tensor:
        for layer in hidden:
            x = layer(x).relu()
            if training:  # dropout of one half, which nn.Dropout draws four times as slowly
                x = x * (2 * torch.randint(2, x.shape, dtype=torch.uint8))
        return torch.flatten(layers[-1](x))

    optimizer = torch.optim.Adam(
        nn.ModuleList(layers).parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
    )
    x, y, validation_x = (torch.tensor(array, dtype=torch.float32) for array in (train.x, train.label, validation.x))
    best = Fit(Network([]), -1, {})
    # Weight decay drives idle weights into denormal numbers, which CPUs are many times slower on.
    torch.set_flush_denormal(True)
    try:
        for epoch in range(1, epochs + 1):
            for batch in torch.randperm(len(x)).split(batch_size):
                optimizer.zero_grad()
                with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                    logits = model(x[batch], training=True)
                nn.functional.binary_cross_entropy_with_logits(logits.float(), y[batch]).backward()
                optimizer.step()
            with torch.no_grad():
                accuracy = float(np.mean((model(validation_x) >= 0).numpy() == validation.label))
                if accuracy > best.validation_accuracy:
                    network = Network([(each.weight.clone().numpy().T, each.bias.clone().numpy()) for each in layers])
                    best = Fit(network, accuracy, {"epoch": epoch})
    finally:
        torch.set_flush_denormal(False)
    return best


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
