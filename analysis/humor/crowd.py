"""How worn a caption's idea is: how many of its template's other captions crowd round it."""

import numpy as np
from numpy.typing import NDArray

from .context import Vectors, in_runs, unit

_NEAREST = np.array([1, 3, 10, 30, 100])
_KNEES = np.array([0.4, 0.5, 0.6, 0.7, 0.8, 0.9], np.float32)
WIDTH = len(_NEAREST) * (2 + len(_KNEES))


def crowding(captions: Vectors, pool: Vectors, own: NDArray[np.intp]) -> Vectors:
    """Returns three kinds of measure, for the nearest 1, 3, 10, 30 and 100. `own` is as for `against_pool`.

    They are: how many others have the caption among their nearest, as a logarithm; how close to their own nearest ten
    its nearest are; and by how much its mean cosine with those passes each of six levels.
    """
    if len(pool) < 2:
        return np.zeros((len(captions), WIDTH), np.float32)
    captions = unit(captions)
    pool = unit(pool)
    counts = np.minimum(_NEAREST, len(pool) - 1)
    theirs = np.vstack([_nearest(pool[rows], pool, rows, counts[-1])[2] for rows in in_runs(len(pool))])
    bars = theirs[:, counts - 1]
    density = theirs[:, : counts[2]].mean(axis=1)
    found = []
    for rows in in_runs(len(captions)):
        likeness, places, cosines = _nearest(captions[rows], pool, own[rows], counts[-1])
        chosen_by = np.column_stack([np.count_nonzero(likeness >= bar - 1e-5, axis=1) for bar in bars.T])
        closeness, neighbours = (np.cumsum(each, axis=1)[:, counts - 1] / counts for each in (cosines, density[places]))
        beyond = np.maximum(closeness[..., None] - _KNEES, 0).reshape(len(rows), -1)
        found.append(np.hstack([np.log1p(chosen_by), neighbours, beyond], dtype=np.float32))
    return np.vstack(found)


def _nearest(
    captions: Vectors, pool: Vectors, own: NDArray[np.intp], count: int
) -> tuple[Vectors, NDArray[np.intp], Vectors]:
    """Returns every cosine, and then the places and cosines of the nearest, in order. No caption is near itself."""
    likeness = captions @ pool.T
    likeness[own >= 0, own[own >= 0]] = -np.inf
    places = np.argpartition(likeness, -count, axis=1)[:, -count:]
    places = np.take_along_axis(places, np.argsort(-np.take_along_axis(likeness, places, 1), axis=1), 1)
    return likeness, places, np.take_along_axis(likeness, places, 1)
