"""A PyTorch module as a head, for `--head my_network:gated`. It needs `pip install skorch`."""

import torch
from skorch import NeuralNetClassifier
from torch import Tensor, nn


class Gated(nn.Module):
    def __init__(self, width: int = 64, classes: int = 2) -> None:
        super().__init__()
        self.values = nn.LazyLinear(width)  # a lazy layer finds the number of features for itself
        self.gates = nn.LazyLinear(width)
        self.output = nn.Linear(width, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.values(x) * self.gates(x).sigmoid())


def gated() -> NeuralNetClassifier:
    return NeuralNetClassifier(
        Gated, criterion=nn.CrossEntropyLoss, optimizer=torch.optim.AdamW, lr=0.003, train_split=None, verbose=0
    )
