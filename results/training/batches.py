"""Cuts a plan's memes into batches that a worker can hold. Each has whole templates of one fold."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...analysis.learning.folds import CURVE_SHARES, NO_CLASS, subsample
from ...analysis.learning.heads import HeadKind
from ...analysis.learning.heads.ridge import towards_the_top
from .defaults import templates_in
from .plan import FoldPlan, may_teach, targets_in

_BATCH_ROWS = 8192
_MOST_TESTED = 250_000
"""The client resamples the memes that are tested on their class, so it must hold them."""
_MOST_CALIBRATING = 10_000


def cut_into_batches(plan: FoldPlan, head: HeadKind) -> tuple[pa.Table, dict[int, list[int]]]:
    """Returns the memes in order of batch, with all that a fit needs of each, and each fold's sizes of batches."""
    memes = plan.memes
    fold = memes["fold"].to_numpy()
    stand_in = memes["stand_in"].to_numpy()
    label, score = targets_in(memes)
    shuffled_score = score[stand_in]
    has_class = label != NO_CLASS
    template = _templates_in_pieces(templates_in(memes).combine_chunks().indices.to_numpy(), fold)
    weight = _weights(memes)
    teaches = may_teach(memes)
    counts_in_fits = teaches & (weight > 0)
    if head.on_ranks:
        rivals = np.where(counts_in_fits, template, -1)  # the others are ranked apart, or they would shift these ranks
        score = towards_the_top(score, rivals)
        shuffled_score = towards_the_top(shuffled_score, rivals)
    is_in_a_test_fold = np.isin(fold, [each.test for each in plan.folds if each.test is not None])
    columns = {
        "template": template,
        "label": label,
        "shuffled_label": label[stand_in],
        "score": score,
        "shuffled_score": shuffled_score,
        "weight": weight,
        "least_share": _least_shares(fold, has_class, teaches),
        "tested": _at_most(_MOST_TESTED, has_class & is_in_a_test_fold, fold),
        "calibrates": _at_most(_MOST_CALIBRATING, has_class & counts_in_fits, fold),
    }
    order = np.argsort(template, kind="stable")
    in_order = {name: values[order] for name, values in columns.items()}
    sizes = {number: _batch_sizes(template[fold == number]) for number in np.unique(fold).tolist()}
    return pa.table({"meme_id": memes["meme_id"].take(order), **in_order}), sizes


def _weights(memes: pa.Table) -> NDArray[np.float64]:
    """Weights by the square root of the rater count, so that heavily rated memes don't dominate."""
    if "weight" not in memes.column_names:
        return np.ones(len(memes))
    return np.asarray(np.sqrt(memes["weight"].fill_null(0)))


def _least_shares(
    fold: NDArray[np.int64], has_class: NDArray[np.bool_], teaches: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Returns the smallest share of a learning curve that includes each meme, or infinity if no fit learns from it."""
    least = np.full(len(fold), np.inf, np.float32)
    rows = np.flatnonzero(teaches)
    for share in (1, *reversed(CURVE_SHARES)):
        least[rows[subsample(fold[rows], has_class[rows], share)]] = share
    return least


def _templates_in_pieces(group: NDArray[np.integer], fold: NDArray[np.integer]) -> NDArray[np.int64]:
    """Numbers the templates, fold by fold. One too large for a batch is dealt out like cards, into equal pieces."""
    place = np.empty(len(group), np.int64)
    place[np.argsort(group, kind="stable")] = np.arange(len(group))
    pieces = np.ceil(np.bincount(group) / _BATCH_ROWS).astype(np.int64)
    first_piece = np.cumsum(pieces) - pieces
    return np.asarray(fold * pieces.sum() + first_piece[group] + place % pieces[group])


def _batch_sizes(template: NDArray[np.integer]) -> list[int]:
    _, template_sizes = np.unique(template, return_counts=True)
    sizes = [0]
    for size in template_sizes.tolist():
        if sizes[-1] + size > _BATCH_ROWS:
            sizes.append(0)
        sizes[-1] += size
    return sizes


def _at_most(count: int, flags: NDArray[np.bool_], fold: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Keeps about `count` of the flags, from every fold alike."""
    if flags.sum() <= count:
        return flags
    kept = np.zeros(len(flags), bool)
    kept[flags] = subsample(fold[flags], flags[flags], count / flags.sum())
    return kept
