"""Cuts a design into batches that a worker can hold. Each has whole templates of one fold, and all that it needs."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...analysis.learning.folds import NO_CLASS, subsample
from ...analysis.learning.heads import HEADS
from ...analysis.learning.heads.ridge import towards_the_top
from ...corpus.template_links import group_numbers
from ...storage.parquet import parquet_bytes, read_parquet
from ...storage.workspace import Workspace
from .designs import SHARES, teaching

_BATCH_ROWS = 8192
_BATCHES_PER_TASK = 32
_MOST_TESTED = 250_000
"""The client resamples the memes that are tested on their class, so it must hold them."""
_MOST_CALIBRATING = 10_000


@dataclass(frozen=True)
class Batches:
    key: str
    """That of a table with a row group for each batch."""
    of_fold: dict[int, range]
    per_task: int

    def read(self, workspace: Workspace, batch: int) -> pa.Table:
        return read_parquet(workspace, self.key, row_group=batch)


def store_batches(workspace: Workspace, key: str, design: pa.Table, head: str, tested_folds: list[int]) -> Batches:
    """Stores the design in batches. Where a meme has no score, all their classes stand in for scores."""
    fold, stand_in, teaches = design["fold"].to_numpy(), design["stand_in"].to_numpy(), teaching(design)
    label = design["label"].fill_null(NO_CLASS).to_numpy()
    score = label.astype(float) if design["score"].null_count else design["score"].to_numpy()
    # As sureness grows with the root of the raters. In full, the few most rated memes would be all that is learnt.
    weight = np.sqrt(design["weight"].fill_null(0)) if "weight" in design.column_names else np.ones(len(design))
    least_share, has_class = np.full(len(design), np.inf, np.float32), label != NO_CLASS
    for share in (1, *SHARES[::-1]):
        least_share[np.flatnonzero(teaches)[subsample(fold[teaches], has_class[teaches], share)]] = share
    template, has_a_say = _templates_in_pieces(group_numbers(design), fold), teaches & (weight > 0)
    order, shuffled = np.argsort(template, kind="stable"), score[stand_in]
    if HEADS[head].on_ranks:
        rivals = np.where(has_a_say, template, -1)  # the others are ranked apart, or they would shift these ranks
        score, shuffled = (towards_the_top(each, rivals) for each in (score, shuffled))
    columns = {
        "template": template,
        "label": label,
        "score": score,
        "weight": weight,
        "least_share": least_share,
        "tested": _at_most(_MOST_TESTED, has_class & np.isin(fold, tested_folds), fold),
        "calibrates": _at_most(_MOST_CALIBRATING, has_class & has_a_say, fold),
    }
    table = pa.table(
        {
            "meme_id": design["meme_id"].take(order),
            "shuffled_label": label[stand_in[order]],
            "shuffled_score": shuffled[order],
            **{name: values[order] for name, values in columns.items()},
        }
    )
    sizes: list[int] = []
    of_fold = {}
    for number in np.unique(fold).tolist():
        own = _batch_sizes(np.unique(template[fold == number], return_counts=True)[1])
        of_fold[number] = range(len(sizes), len(sizes) + len(own))
        sizes += own
    workspace.write(key, parquet_bytes(table, row_groups=sizes))
    return Batches(key, of_fold, _BATCHES_PER_TASK)


def _templates_in_pieces(group: NDArray[np.integer], fold: NDArray[np.integer]) -> NDArray[np.int64]:
    """Numbers the templates, fold by fold. One too large for a batch is dealt out like cards, into like pieces."""
    sizes, order = np.bincount(group), np.argsort(group, kind="stable")
    place = np.empty(len(group), np.int64)
    place[order] = np.arange(len(group))
    pieces = -(-sizes // _BATCH_ROWS)
    return np.asarray(fold * pieces.sum() + (np.cumsum(pieces) - pieces)[group] + place % pieces[group])


def _batch_sizes(templates: NDArray[np.integer]) -> list[int]:
    sizes = [0]
    for size in templates.tolist():
        sizes += [0] * (sizes[-1] + size > _BATCH_ROWS)
        sizes[-1] += size
    return sizes


def _at_most(count: int, flags: NDArray[np.bool_], fold: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Keeps about `count` of the flags, from every fold alike."""
    if flags.sum() <= count:
        return flags
    kept = np.zeros(len(flags), bool)
    kept[flags] = subsample(fold[flags], flags[flags], count / flags.sum())
    return kept
