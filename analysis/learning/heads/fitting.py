"""Fits any head. It chooses only on the rows that it is given, which hold no test row."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..estimates import values_of
from ..folds import Examples
from . import HEADS, OWN_HEAD, HeadKind
from .calibration import calibration, log_loss, logits_of, tells_classes_apart, temperature
from .network import Fit, Network, Predictor
from .options import checked_settings
from .own import OwnHead
from .ridge import Sampled
from .sums import Sums


@dataclass(frozen=True)
class Head:
    """A head by its name in `HEADS`, or a user's `own`, with its settings."""

    name: str
    seed: int = 0
    epochs: int = 20
    batch_size: int = 64
    bfloat16: bool = False
    device: str = "cpu"
    tunes_by_accuracy: bool = False
    """Only the humor paper's protocol does. Accuracy ties so often that it may choose a constant answer."""
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Those that the user has set, through `with_settings`."""
    own: OwnHead | None = None

    @property
    def kind(self) -> HeadKind:
        return OWN_HEAD if self.own else HEADS[self.name]

    @property
    def short_name(self) -> str:
        """A name that is safe in a path."""
        return re.sub(r"[^a-z0-9_]", "", re.split(r"[:.]", self.name)[-1].lower())[:30]

    @property
    def uses_torch(self) -> bool:
        return self.own.uses_torch if self.own else self.kind.uses_torch

    def setting(self, name: str) -> Any:
        return self.settings.get(name, self.kind.settings[name])

    def with_settings(self, settings: Mapping[str, Any]) -> "Head":
        """Returns the head with these settings, or raises an `InputError` if it cannot take them."""
        if not settings:
            return self
        if self.own:
            return replace(self, settings=settings, own=self.own.with_settings(settings))
        settings = checked_settings(self.name, settings)
        epochs = settings.get("epochs", self.epochs)
        return replace(self, settings=settings, epochs=epochs, batch_size=settings.get("batch_size", self.batch_size))

    def identity(self, classes: int) -> list[Any]:
        """Returns what decides its fits, besides the data and the seed. Stored fits are named by it."""
        identity: list[Any] = [self.name]
        if self.own:
            identity.append(self.own.portable.version)
        elif self.settings:
            identity.append(self.settings)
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
        self,
        data: Examples,
        is_validation: NDArray[np.bool_],
        widths: Sequence[int],
        pictures: Sequence[bool] = (),
        is_used: NDArray[np.bool_] | bool = True,
    ) -> Fit[Predictor]:
        """Fits a head that learns classes. What it returns takes raw features, and gives probabilities.

        `widths` are those of the recipe's parts, and `pictures` tells for each whether it is an image's vector.
        Only the rows that `is_used` flags count, which spares the caller a copy of the features.
        """
        train = data[is_used & ~is_validation]
        validation = data[is_used & is_validation]
        # Calibrate on classes that the head saw: a meme of any other would make it doubt all its answers.
        calibrates = np.isin(validation.label, train.label)
        held_out = validation[calibrates] if calibrates.any() else validation
        if self.own:
            return _fit_own(self.own, train, held_out, self.seed)

        mean = train.x.mean(axis=0, dtype=np.float64)
        spread = train.x.std(axis=0, dtype=np.float64)
        spread = np.where(spread > 1e-6, spread, 1)

        def standardised(rows: Examples) -> Examples:
            return replace(rows, x=(rows.x - mean.astype(np.float32)) / spread.astype(np.float32))

        train = standardised(train)
        fit = self._function()(Problem(self, train, standardised(validation), widths, pictures))
        logits = fit.network.logits(standardised(held_out).x)
        slope = temperature(logits, held_out.label)
        network = fit.network.rescaled(slope).after_standardising(mean, spread)
        return replace(
            fit,
            network=network,
            has_learnt=tells_classes_apart(logits, held_out.label),
            validation_loss=log_loss(slope * logits, held_out.label),
            validation_metrics=values_of(network.probabilities(held_out.x), held_out.label),
        )

    def fit_sums(self, inner_folds: Sequence[Sums], samples: Sequence[Sampled], widths: Sequence[int]) -> Fit[Network]:
        """Fits a head on scores, from each inner fold's sums and a sample of its memes."""
        return self._function()(inner_folds, samples, widths, **self.settings)

    def _function(self) -> Callable[..., Fit[Network]]:
        function: Callable[..., Fit[Network]] = resolve_name(f"{__package__}.{self.kind.path}")
        return function


def _fit_own(head: OwnHead, train: Examples, held_out: Examples, seed: int) -> Fit[Predictor]:
    """An estimator's own probabilities stay as they are. Any other outputs are calibrated."""
    fitted = head.fit(train, seed)
    if not fitted.gives_probabilities:
        outputs = fitted.outputs(held_out.x)
        places = np.searchsorted(fitted.seen, held_out.label).clip(max=len(fitted.seen) - 1)
        if fitted.is_regressor:
            slope, shift = calibration(outputs, places, shift=True)
            fitted = replace(fitted, slope=slope, shift=shift)
        else:
            fitted = replace(fitted, slope=temperature(outputs, places))
    probabilities = fitted.probabilities(held_out.x)
    logits = logits_of(probabilities)
    metrics = values_of(probabilities, held_out.label)
    return Fit(
        fitted,
        validation_accuracy=metrics["accuracy"],
        chosen={},
        has_learnt=tells_classes_apart(logits, held_out.label),
        validation_loss=log_loss(logits, held_out.label),
        validation_metrics=metrics,
    )


@dataclass(frozen=True)
class Problem:
    """What a head's function is given. The features are standardised."""

    head: Head
    train: Examples
    validation: Examples
    widths: Sequence[int]
    pictures: Sequence[bool] = ()
