"""All that a head on scores needs to know of its memes. Sums add up, so no process has to hold more than a batch."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .. import phrases
from .network import Floats


@dataclass(frozen=True)
class Sums:
    """Weighted sums over some rows, whose columns are the features and then the targets."""

    rows: int
    weight: float
    squared_weight: float
    width: int
    """How many of the columns are features."""
    mean: Floats
    squares: Floats
    """Of each column, about its mean."""
    products: Floats
    """Of each two columns, about their means or, `within_templates`, about those of each row's template."""
    within_templates: bool
    phrases_at: int | None
    """The first of the columns that list a meme's phrases, if any do. Those count as 0 above."""
    phrase_totals: Floats

    @classmethod
    def of(
        cls,
        x: Floats,
        targets: Floats,
        weights: Floats,
        templates: NDArray[np.integer] | None = None,
        phrases_at: int | None = None,
    ) -> "Sums":
        """Sums some rows. Given their `templates`, it centres each one's, so those must all be here."""
        values = np.hstack([x, targets], dtype=np.float32)
        width = x.shape[1]
        total = float(weights.sum())
        if phrases_at is not None:
            phrases.listed_in(values, phrases_at)[:] = 0
        mean = np.einsum("r,rc->c", weights, values) / (total or 1)
        values -= mean.astype(np.float32)
        squares = np.einsum("r,rc,rc->c", weights, values, values)
        if templates is not None:
            values -= template_means(values, weights, templates)
        totals = np.empty((1 + targets.shape[1], 0))
        if phrases_at is not None:
            # A batch's own mean is the wrong one to take off, so `phrase_table` does that.
            level = mean[width:] * (templates is None)
            totals = phrases.phrase_totals(phrases.listed_in(x, phrases_at), weights, values[:, width:] + level)
        values *= np.sqrt(weights).astype(np.float32)[:, None]
        return cls(
            rows=int(np.count_nonzero(weights)),
            weight=total,
            squared_weight=float(weights @ weights),
            width=width,
            mean=mean,
            squares=squares,
            products=(values.T @ values).astype(np.float64),
            within_templates=templates is not None,
            phrases_at=phrases_at,
            phrase_totals=totals,
        )

    def __add__(self, other: "Sums") -> "Sums":
        """Joins the sums of other rows, by Chan's update, which stays exact where the means are far from 0."""
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        share = other.weight / (weight or 1)
        products = self.products + other.products
        if not self.within_templates:
            products += np.outer(self.weight * share * gap, gap)
        return replace(
            self,
            rows=self.rows + other.rows,
            weight=weight,
            squared_weight=self.squared_weight + other.squared_weight,
            mean=self.mean + share * gap,
            squares=self.squares + other.squares + self.weight * share * gap**2,
            products=products,
            phrase_totals=self.phrase_totals + other.phrase_totals,
        )

    def of_targets(self, chosen: NDArray[np.integer]) -> "Sums":
        """Returns the sums with only these of the targets."""
        columns = np.concatenate([np.arange(self.width), self.width + chosen])
        return replace(
            self,
            mean=self.mean[columns],
            squares=self.squares[columns],
            products=self.products[np.ix_(columns, columns)],
            phrase_totals=self.phrase_totals[[0, *(1 + chosen)]],
        )

    @property
    def effective_rows(self) -> float:
        """Kish's count of equal rows that would tell as much as these."""
        return self.weight**2 / self.squared_weight if self.weight else 0

    def phrase_table(self, left_out: "Sums | None" = None) -> Floats:
        """Returns what each phrase is worth for the one target, on these rows but for some."""
        weights, totals = self.phrase_totals - (left_out.phrase_totals if left_out else 0)
        level = 0 if self.within_templates else self.mean[self.width]
        return phrases.worth_of(weights, totals - level * weights, self.weight / self.rows if self.rows else 1)


def template_means(values: Floats, weights: Floats, templates: NDArray[np.integer]) -> Floats:
    """Returns, for each row, the weighted mean of the rows on its template."""
    names, number = np.unique(templates, return_inverse=True)
    shares = weights / np.maximum(np.bincount(number, weights), np.finfo(float).tiny)[number]
    means = csr_array((shares.astype(values.dtype), (number, np.arange(len(number)))), (len(names), len(number)))
    return np.asarray(means @ values)[number]
