"""A caption against its template's other captions. No label plays a part."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

FEW = 32
"""A template with fewer other captions than this borrows the rest from similar templates."""
_AT_ONCE = 1024
MEASURES = ("typicality", "nearest", "nearest_5", "nearest_25")

Vectors = NDArray[np.float32]


def against_pool(captions: Vectors, pool: Vectors, own: NDArray[np.intp]) -> tuple[Vectors, Vectors]:
    """Returns each caption's offset from the pool's mean, and its `MEASURES`, which are cosines.

    `own` is the caption's place in the pool, or -1. That place is left out.
    """
    inside = own >= 0
    means = (pool.sum(axis=0) - np.where(inside[:, None], pool[own], 0)) / (len(pool) - inside)[:, None]
    likeness = unit(captions) @ unit(pool).T
    likeness[inside, own[inside]] = -np.inf
    closest = np.sort(np.partition(likeness, -min(25, len(pool)), axis=1)[:, -25:], axis=1)[:, ::-1]
    closest[np.isinf(closest)] = np.nan
    measures = [
        np.sum(unit(captions) * unit(means), axis=1),
        *(np.nanmean(closest[:, :count], axis=1) for count in (1, 5, 25)),
    ]
    return (captions - means).astype(np.float32), np.column_stack(measures).astype(np.float32)


@dataclass(frozen=True)
class Lenders:
    """Some captions of every template, for those with few to borrow."""

    captions: dict[str, Vectors]

    def top_up(self, template: str, others: Vectors) -> Vectors:
        """Returns a template's other captions, then those of the templates most like them, up to `FEW`.

        With no others there is nothing to be like, and the most ordinary templates lend one each.
        """
        likeness = self._means @ (others if len(others) else self._means).mean(axis=0)
        names = list(self.captions)
        pool = [others]
        for place in np.argsort(-likeness, kind="stable"):
            room = FEW - sum(map(len, pool))
            if room <= 0:
                break
            if names[place] != template:
                pool.append(self.captions[names[place]][: room if len(others) else 1])
        return np.concatenate(pool)

    @cached_property
    def _means(self) -> Vectors:
        return unit(np.stack([own.mean(axis=0) for own in self.captions.values()]))


def in_runs(count: int) -> list[NDArray[np.intp]]:
    """Cuts row numbers into runs whose cosines with a whole pool take little memory."""
    return np.array_split(np.arange(count), -(-count // _AT_ONCE))


def unit(vectors: NDArray[np.floating]) -> Vectors:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12), np.float32)
