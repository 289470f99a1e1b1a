"""Finds the vectors that lie near each other. All take vectors of unit length, and give cosines."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..storage.errors import InputError

Vectors = NDArray[np.float32]
Rows = NDArray[np.int64]

MOST_PAIRS = 10_000_000
_EXACT_UP_TO = 20_000
_ROWS_A_CELL = 1000
_CELLS_SEARCHED = 8
_SAMPLES_A_CELL = 30
_ROUNDS = 5
_COSINES_AT_ONCE = 8_000_000
_ROUNDING = 1e-6  # so that equal vectors reach a cosine of 1


def nearest_rows(queries: Vectors, chunks: Iterable[Vectors], count: int) -> tuple[Rows, Vectors]:
    """Returns each query's `count` nearest rows of all the chunks, the nearest first, and their cosines."""
    rows = np.empty((len(queries), 0), np.int64)
    cosines = np.empty((len(queries), 0), np.float32)
    start = 0
    for chunk in chunks:
        own_rows, own_cosines = _nearest_in(queries, chunk, count)
        rows = np.hstack([rows, start + own_rows])
        cosines = np.hstack([cosines, own_cosines])
        best = np.lexsort((rows, -cosines), axis=1)[:, :count]
        rows = np.take_along_axis(rows, best, axis=1)
        cosines = np.take_along_axis(cosines, best, axis=1)
        start += len(chunk)
    return rows, cosines


def _nearest_in(queries: Vectors, vectors: Vectors, count: int) -> tuple[Rows, Vectors]:
    count = min(count, len(vectors))
    rows = np.empty((len(queries), count), np.int64)
    cosines = np.empty((len(queries), count), np.float32)
    for some in _slices(len(queries), len(vectors)):
        every = queries[some] @ vectors.T
        rows[some] = np.argpartition(every, -count, axis=1)[:, -count:]
        cosines[some] = np.take_along_axis(every, rows[some], axis=1)
    return rows, cosines


def near_pairs(vectors: Vectors, min_cosine: float) -> tuple[Rows, Rows, Vectors]:
    """Returns each pair of rows with that cosine or more: the earlier row, the later one, and the cosine.

    Beyond 20,000 rows it may miss a few. The vectors are then sorted into cells, and each is compared only with those
    in its nearest cells. That is an inverted index, searched a cell at a time so that all the work is matrix products.
    """
    found = [(np.empty(0, np.int64), np.empty(0, np.float32))]
    total = 0
    cell_count = len(vectors) // _ROWS_A_CELL if len(vectors) > _EXACT_UP_TO else 1
    for members, visitors in cells_of(vectors, cell_count, _CELLS_SEARCHED):
        own = vectors[members]
        for some in _slices(len(visitors), len(members)):
            cosines = vectors[visitors[some]] @ own.T
            hits = np.flatnonzero(cosines >= min_cosine - _ROUNDING)
            ours = visitors[some][hits // len(members)]
            theirs = members[hits % len(members)]
            # Two members of this cell meet twice. Two rows of different cells may meet in only one of them.
            is_new = (ours < theirs) | ~np.isin(ours, members)
            numbers = np.minimum(ours, theirs) * len(vectors) + np.maximum(ours, theirs)
            found.append((numbers[is_new], cosines.ravel()[hits[is_new]]))
            total += int(is_new.sum())
            if total > MOST_PAIRS:
                raise InputError(
                    f"More than {MOST_PAIRS:,} pairs are that alike. Take fewer memes, or a higher cosine."
                )
    numbers, cosines = map(np.concatenate, zip(*found, strict=True))
    numbers, first = np.unique(numbers, return_index=True)
    earlier, later = np.divmod(numbers, max(1, len(vectors)))
    return earlier, later, cosines[first].clip(max=1)


def cells_of(vectors: Vectors, count: int, searched: int) -> Iterator[tuple[Rows, Rows]]:
    """Sorts like vectors into cells. Yields each cell's rows, and all the rows that look into it."""
    if count <= 1:
        yield np.arange(len(vectors)), np.arange(len(vectors))
        return
    centres = _centres(vectors, count)
    nearest, _ = nearest_rows(vectors, [centres], searched)
    members = _rows_by_cell(nearest[:, :1], len(centres))
    yield from zip(members, _rows_by_cell(nearest, len(centres)), strict=True)


def _centres(vectors: Vectors, count: int) -> Vectors:
    from sklearn.cluster import KMeans  # which takes a second to import
    from sklearn.preprocessing import normalize

    rows = np.random.default_rng(0).choice(len(vectors), min(len(vectors), _SAMPLES_A_CELL * count), replace=False)
    sample = np.unique(vectors[rows], axis=0)
    means = KMeans(min(count, len(sample)), init="random", n_init=1, max_iter=_ROUNDS, random_state=0).fit(sample)
    return np.asarray(normalize(means.cluster_centers_), np.float32)


def _rows_by_cell(cells: Rows, count: int) -> list[Rows]:
    """`cells` lists some for each row."""
    rows = np.argsort(cells, axis=None, kind="stable") // cells.shape[1]
    return np.split(rows, np.bincount(cells.ravel(), minlength=count).cumsum()[:-1])


def _slices(rows: int, columns: int) -> Iterator[slice]:
    step = max(1, _COSINES_AT_ONCE // max(1, columns))
    return (slice(start, start + step) for start in range(0, rows if columns else 0, step))
