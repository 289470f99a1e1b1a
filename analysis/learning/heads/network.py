"""What fitting gives. Every built-in head becomes a network of plain arrays."""

from dataclasses import dataclass, field, replace
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from ..phrases import listed_in, look_up
from ..predictions import two_columns

Floats = NDArray[np.floating]


def probabilities_of(logits: Floats) -> NDArray[np.float32]:
    """Returns a column for each class, from a logit for each or, with two classes, from that of class 1."""
    return np.asarray(two_columns(expit(logits)) if logits.ndim == 1 else softmax(logits, axis=1), np.float32)


class Predictor(Protocol):
    """A trained head: a `Network`, or a user's own estimator."""

    def probabilities(self, x: Floats) -> NDArray[np.float32]:
        """Returns a column for each class."""


Trained = TypeVar("Trained", bound=Predictor, covariant=True)


@dataclass(frozen=True)
class Network:
    """Affine layers with a ReLU between each two. A linear head has one. Weights are (inputs, outputs)."""

    layers: list[tuple[Floats, Floats]]
    fuses: bool = False
    """Whether the first layer gives two projections, which go on beside their product, in place of a ReLU."""
    phrases: tuple[int, Floats] | None = None
    """The first of the columns that list a meme's phrases, and the table of what each adds to the one logit."""

    @classmethod
    def linear(cls, weights: Floats, bias: float) -> "Network":
        return cls([(weights[:, None], np.array([bias]))])

    def logits(self, x: Floats) -> Floats:
        """Returns a column for each class or, with two classes, the one logit of class 1."""
        added = look_up(self.phrases[1], listed_in(x, self.phrases[0])).sum(axis=1) if self.phrases else 0
        for place, (weight, bias) in enumerate(self.layers):
            if place == 1 and self.fuses:
                x = np.hstack([x, np.multiply(*np.hsplit(x, 2))])
            elif place:
                x = np.maximum(x, 0)
            x = x @ weight + bias
        return x[:, 0] + added if x.shape[1] == 1 else x

    def probabilities(self, x: Floats) -> NDArray[np.float32]:
        """Returns a column for each class."""
        return probabilities_of(self.logits(x))

    def after_standardising(self, mean: Floats, spread: Floats) -> "Network":
        """Returns the same function, of features that have not been standardised."""
        (weight, bias), *rest = self.layers
        weight = weight.astype(np.float64) / spread[:, None]
        return replace(self, layers=[(weight, bias - mean @ weight), *rest])

    def rescaled(self, slope: float, shift: float = 0) -> "Network":
        *rest, (weight, bias) = self.layers
        table = self.phrases and (self.phrases[0], self.phrases[1] * slope)
        return replace(self, layers=[*rest, (weight * slope, bias * slope + shift)], phrases=table)


@dataclass(frozen=True)
class Fit(Generic[Trained]):
    network: Trained
    validation_accuracy: float
    chosen: dict[str, float]
    """The settings that the head chose for itself."""
    has_learnt: bool = True
    """Whether it tells the classes of held-out memes apart better than chance would."""
    validation_loss: float | None = None
    """The log loss of its calibrated probabilities on those memes."""
    validation_metrics: dict[str, float] = field(default_factory=dict)
    """Every metric on those memes, by which a search can choose."""
