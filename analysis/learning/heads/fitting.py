"""Fits any head. It chooses only on the rows that it is given, which hold no test row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name

import numpy as np
from numpy.typing import NDArray

from ..folds import Examples
from . import HEADS, HeadKind
from .calibration import log_loss, tells_classes_apart, temperature
from .network import Fit
from .ridge import Sampled
from .sums import Sums


@dataclass(frozen=True)
class Head:
    """A head by its name in `HEADS`, with the options of those that use torch."""

    name: str
    seed: int = 0
    epochs: int = 20
    batch_size: int = 64
    bfloat16: bool = False
    device: str = "cpu"
    tunes_by_accuracy: bool = False
    """Only the humor paper's protocol does. Accuracy ties so often that it may choose a constant answer."""

    @property
    def kind(self) -> HeadKind:
        return HEADS[self.name]

    def identity(self, classes: int) -> list[str | int]:
        """Returns what decides its fits, besides the data and the seed. Stored fits are named by it."""
        identity: list[str | int] = [self.name]
        if classes != 2:
            identity.append(classes)
        if self.kind.on_scores:
            identity.append("from sums")
        if self.kind.uses_torch:
            identity += [self.epochs, self.batch_size]
        if not (self.kind.on_scores or self.tunes_by_accuracy):
            identity.append("tuned by loss")
        return identity

    def fit(
        self, data: Examples, is_validation: NDArray[np.bool_], widths: Sequence[int], pictures: Sequence[bool] = ()
    ) -> Fit:
        """Fits a head that learns classes. Returns a calibrated network that takes raw features.

        `widths` are those of the recipe's parts, and `pictures` tells for each whether it is an image's vector.
        """
        training = data.x[~is_validation]
        mean = training.mean(axis=0, dtype=np.float64)
        spread = training.std(axis=0, dtype=np.float64)
        spread = np.where(spread > 1e-6, spread, 1)
        data = replace(data, x=(data.x - mean.astype(np.float32)) / spread.astype(np.float32))
        fit = self._function()(Problem(self, data, is_validation, widths, pictures))

        # Calibrate on classes that the head saw: a meme of any other would make it doubt all its answers.
        calibrates = is_validation & np.isin(data.label, data.label[~is_validation])
        if not calibrates.any():
            calibrates = is_validation
        logits = fit.network.logits(data.x[calibrates])
        labels = data.label[calibrates]
        slope = temperature(logits, labels)
        return replace(
            fit,
            network=fit.network.rescaled(slope).after_standardising(mean, spread),
            has_learnt=tells_classes_apart(logits, labels),
            validation_loss=log_loss(slope * logits, labels),
        )

    def fit_sums(self, inner_folds: Sequence[Sums], samples: Sequence[Sampled], widths: Sequence[int]) -> Fit:
        """Fits a head on scores, from each inner fold's sums and a sample of its memes."""
        return self._function()(inner_folds, samples, widths)

    def _function(self) -> Callable[..., Fit]:
        function: Callable[..., Fit] = resolve_name(f"{__package__}.{self.kind.path}")
        return function


@dataclass(frozen=True)
class Problem:
    """What a head's function is given. The features are standardised."""

    head: Head
    data: Examples
    is_validation: NDArray[np.bool_]
    widths: Sequence[int]
    pictures: Sequence[bool] = ()

    def split(self) -> tuple[Examples, Examples]:
        """Returns the training rows and the validation rows."""
        return self.data[~self.is_validation], self.data[self.is_validation]
