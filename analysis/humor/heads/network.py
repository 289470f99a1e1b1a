"""Any trained head, as plain arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from ..predictions import two_columns

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Network:
    """Affine layers with a ReLU between each two. A linear head has one. Weights are (inputs, outputs)."""

    layers: list[tuple[Floats, Floats]]

    @classmethod
    def linear(cls, weights: Floats, bias: float) -> "Network":
        return cls([(weights[:, None], np.array([bias]))])

    def logits(self, x: Floats) -> Floats:
        """Returns a column for each class or, with two classes, the one logit of class 1."""
        for place, (weight, bias) in enumerate(self.layers):
            x = (np.maximum(x, 0) if place else x) @ weight + bias
        return x[:, 0] if x.shape[1] == 1 else x

    def probabilities(self, x: Floats) -> NDArray[np.float32]:
        """Returns a column for each class."""
        logits = self.logits(x)
        return np.asarray(two_columns(expit(logits)) if logits.ndim == 1 else softmax(logits, axis=1), np.float32)

    def after_standardising(self, mean: Floats, spread: Floats) -> "Network":
        """Returns the same function, of features that have not been standardised."""
        (weight, bias), *rest = self.layers
        weight = weight.astype(np.float64) / spread[:, None]
        return Network([(weight, bias - mean @ weight), *rest])

    def rescaled(self, slope: float, shift: float = 0) -> "Network":
        *rest, (weight, bias) = self.layers
        return Network([*rest, (weight * slope, bias * slope + shift)])


@dataclass(frozen=True)
class Fit:
    network: Network
    validation_accuracy: float
    chosen: dict[str, float]
    """The settings that the head chose for itself."""
