"""Regression and ranking on real-valued scores: ridge, with a penalty for each part of the recipe.

With one penalty, a few telling numbers would drown among the hundreds of an embedding. Ranking fits the differences
of all pairs of memes on one template, which is to centre each template's memes.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import inv, solve
from scipy.optimize import nnls

from ..estimates import values_of
from ..phrases import listed_in, look_up, weighed
from .calibration import calibration, log_loss, tells_classes_apart, temperature
from .network import Fit, Floats, Network, probabilities_of
from .sums import Sums, template_means

INNER_FOLDS = 4
_ROUNDS = 6
_BLENDS = 7  # of one, two or all three of the network, the words and the pairs
_LEAST_PENALTY = 1e-2
_MOST_PENALTY = 1e8


@dataclass(frozen=True)
class Sampled:
    """Some of a fold's memes that have a class."""

    x: Floats
    label: NDArray[np.int64]
    template: NDArray[np.integer]
    weights: Floats

    def __add__(self, other: "Sampled") -> "Sampled":
        return Sampled(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def targets_of(label: NDArray[np.integer], score: Floats, classes: int) -> Floats:
    """Returns the columns that are learnt: the score or, with more than two classes, a 1 or 0 for each."""
    return score[:, None] if classes == 2 else np.eye(classes)[label]


def towards_the_top(score: Floats, templates: NDArray[np.integer]) -> Floats:
    """Returns minus the logarithm of each meme's rank on its template: from 100th to 10th is as far as on to first."""
    return -np.log(pd.Series(score).groupby(templates).rank(ascending=False).to_numpy())


def fit_ridge(
    folds: Sequence[Sums], samples: Sequence[Sampled], widths: Sequence[int], penalty: float | None = None
) -> Fit[Network]:
    """Fits the sums of some inner folds. Each one's sample calibrates it, through a fit that has not seen that fold.

    A `penalty` holds for every part. It is scikit-learn's `alpha`, on standardised features.
    """
    whole = reduce(operator.add, folds)
    width = sum(widths)
    spread = np.sqrt(whole.squares[:width] / (whole.weight or 1))
    spread = np.where(spread > 1e-6, spread, 1)
    # Standardised, and with weights that add up to the rows that they are worth.
    scale = np.append(1 / spread, np.ones(len(whole.mean) - width)) * np.sqrt(
        whole.effective_rows / (whole.weight or 1)
    )
    products = whole.products * scale * scale[:, None]
    if penalty:
        penalties = np.full(len(widths), max(penalty, _least_penalty(products[:width, :width])))
    else:
        penalties = _likeliest_penalties(products, whole.effective_rows, widths)

    def network_of(products: Floats) -> Network:
        gram = products[:width, :width] + np.diag(np.repeat(penalties, widths))
        weights = solve(gram, products[:width, width:], assume_a="pos", overwrite_a=True)
        means = whole.mean[width:] if weights.shape[1] > 1 else np.zeros(1)  # calibration shifts a lone score
        return Network([(weights, means)]).after_standardising(whole.mean[:width], spread)

    network = network_of(products)
    labels = np.concatenate([each.label for each in samples])
    if not len(labels):  # all that have a class weigh nothing
        return Fit(network, 0, {}, has_learnt=False)
    outputs = np.concatenate(
        [
            network_of(products - fold.products * scale * scale[:, None]).logits(each.x)
            for fold, each in zip(folds, samples, strict=True)
        ]
    )
    if whole.phrases_at is not None:
        network, outputs = _with_phrases(network, outputs, whole, folds, samples)
    if outputs.ndim == 1:
        slope, shift = calibration(outputs, labels, shift=True)
    else:
        slope = temperature(outputs, labels)
        shift = 0
    logits = slope * outputs + shift
    metrics = values_of(probabilities_of(logits), labels)
    return Fit(
        network.rescaled(slope, shift),
        validation_accuracy=metrics["accuracy"],
        chosen={f"penalty {part}": float(each) for part, each in enumerate(penalties)},
        has_learnt=tells_classes_apart(outputs, labels, tries=_BLENDS if network.phrases else 1),
        validation_loss=log_loss(logits, labels),
        validation_metrics=metrics,
    )


def _with_phrases(
    network: Network, outputs: Floats, whole: Sums, folds: Sequence[Sums], samples: Sequence[Sampled]
) -> tuple[Network, Floats]:
    """Blends a network and its held-out outputs with the worth of words and of pairs, as fits the held-out classes."""
    start = whole.phrases_at or 0
    worth = [
        look_up(whole.phrase_table(fold), listed_in(each.x, start)) for fold, each in zip(folds, samples, strict=True)
    ]
    memes = reduce(operator.add, (replace(each, x=each.x[:, :0]) for each in samples))
    columns = np.column_stack([outputs, np.concatenate(worth), memes.label])
    centred = columns - template_means(columns, memes.weights, memes.template * whole.within_templates)
    centred *= np.sqrt(memes.weights / memes.weights.mean())[:, None]
    shares = nnls(centred[:, :-1], centred[:, -1])[0]
    shares = shares if shares.any() else np.array([1.0, 0, 0])
    table = weighed(whole.phrase_table(), *shares[1:])
    return replace(network.rescaled(shares[0]), phrases=(start, table)), columns[:, :-1] @ shares


def _likeliest_penalties(products: Floats, rows: float, widths: Sequence[int]) -> Floats:
    """Returns each part's penalty, by MacKay's updates. They climb a marginal likelihood, and need no held-out rows."""
    width = sum(widths)
    starts = np.cumsum([0, *widths[:-1]])
    penalties = 10.0 * np.array(widths)
    gram = products[:width, :width]
    moment = products[:width, width:]
    squares = np.trace(products[width:, width:])
    least = _least_penalty(gram)
    for _ in range(_ROUNDS):
        each = np.repeat(penalties, widths)
        inverse = inv(gram + np.diag(each), assume_a="pos", overwrite_a=True)
        weights = inverse @ moment
        determined = np.add.reduceat(1 - each * np.diag(inverse), starts)
        noise = (squares - np.sum(weights * (2 * moment - gram @ weights))) / max(rows - determined.sum(), 1)
        sizes = np.add.reduceat(np.square(weights).sum(axis=1), starts)
        penalties = np.clip(noise * determined / (sizes + 1e-30), least, _MOST_PENALTY)
    return np.asarray(penalties)


def _least_penalty(gram: Floats) -> float:
    """The sums were made in float32. A penalty below their rounding errors would leave the matrix singular."""
    return max(_LEAST_PENALTY, float(np.finfo(np.float32).eps * np.trace(gram)))
