"""Fits any head that learns classes. It chooses only on the rows that it is given, which hold no test row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name

import numpy as np
from numpy.typing import NDArray

from ..folds import Examples
from . import HEADS
from .calibration import tells_classes_apart, temperature
from .network import Fit


@dataclass(frozen=True)
class Head:
    """A head by its name in `HEADS`, with the options of those that use torch."""

    name: str
    seed: int = 0
    epochs: int = 20
    batch_size: int = 64
    bfloat16: bool = False
    device: str = "cpu"

    def fit(
        self, data: Examples, is_validation: NDArray[np.bool_], widths: Sequence[int], pictures: Sequence[bool] = ()
    ) -> Fit:
        """Returns a calibrated network that takes raw features.

        `widths` are those of the recipe's parts, and `pictures` tells for each whether it is an image's vector.
        """
        learnt = data.x[~is_validation]
        mean, spread = learnt.mean(axis=0, dtype=np.float64), learnt.std(axis=0, dtype=np.float64)
        spread = np.where(spread > 1e-6, spread, 1)
        data = replace(data, x=(data.x - mean.astype(np.float32)) / spread.astype(np.float32))
        problem = Problem(self, data, is_validation, widths, pictures)
        fit: Fit = resolve_name(f"{__package__}.{HEADS[self.name].path}")(problem)
        # A meme of a class that the head never saw would make it doubt all its answers.
        is_fair = is_validation & np.isin(data.label, data.label[~is_validation])
        rows = is_fair if is_fair.any() else is_validation
        held_out = fit.network.logits(data.x[rows]), data.label[rows]
        network = fit.network.rescaled(temperature(*held_out)).after_standardising(mean, spread)
        return replace(fit, network=network, has_learnt=tells_classes_apart(*held_out))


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
