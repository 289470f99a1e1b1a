"""Fits any head. Whatever it chooses, it chooses on the rows that it is given, and those hold no test row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..folds import Examples
from .calibration import calibration
from .logistic import fit_logistic
from .network import Fit
from .ridge import fit_ridge

SCORE_HEADS = ("regression", "ranking")


@dataclass(frozen=True)
class Head:
    name: str
    seed: int = 0
    epochs: int = 20
    batch_size: int = 64
    bfloat16: bool = False
    device: str = "cpu"

    def fit(self, data: Examples, is_validation: np.ndarray, widths: Sequence[int]) -> Fit:
        """`widths` are those of the recipe's parts. The heads on scores learn from the validation rows too."""
        learnt = data.x if self.name in SCORE_HEADS else data.x[~is_validation]
        mean, spread = learnt.mean(axis=0, dtype=np.float64), learnt.std(axis=0, dtype=np.float64)
        spread = np.where(spread > 1e-6, spread, 1)
        data = replace(data, x=(data.x - mean.astype(np.float32)) / spread.astype(np.float32))
        if self.name in SCORE_HEADS:
            fit = fit_ridge(data, widths, within_templates=self.name == "ranking")
        else:
            fit = self._classifier(data[~is_validation], data[is_validation])
        return replace(fit, network=fit.network.after_standardising(mean, spread))

    def _classifier(self, train: Examples, validation: Examples) -> Fit:
        if self.name == "linear":
            fit = fit_logistic(train, validation)
        else:
            from .mlp import fit_mlp

            fit = fit_mlp(train, validation, self.seed, self.epochs, self.batch_size, self.bfloat16, self.device)
        slope, _ = calibration(fit.network.logits(validation.x), validation.label, shift=False)
        return replace(fit, network=fit.network.rescaled(slope))
