"""Designs: which of the labelled memes a fit learns from, is tuned on, and is tested on.

A design is a table of memes, each with a `fold`. A fit is tested on one fold and tuned on the next.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...analysis.learning.folds import grouped_folds
from ...corpus.splits import Division, in_splits, split_names
from ...corpus.template_links import group_numbers
from ...storage.errors import InputError

TESTED, TUNED, LEARNT = range(3)
"""The folds of a design that follows splits."""
SHARES = (0.125, 0.25, 0.5)
"""Those of the memes that a learning curve is fitted on."""
_TUNING_FOLDS = 10  # of which one tunes a fit, where no split is there to


def in_folds(memes: pa.Table, folds: int) -> pa.Table:
    """Returns the design of the humor paper: folds of near-equal size, with no template in two."""
    has_class = np.asarray(pc.is_valid(memes["label"]))
    return _design(memes, grouped_folds(group_numbers(memes), folds, has_class), [has_class, ~has_class])


def by_splits(memes: pa.Table, division: Division, *, in_tenths: bool = False) -> pa.Table:
    """Returns the design that follows the labels' splits. Memes of a split that has no use are left out.

    With `in_tenths`, the training memes keep a fold for each tenth, as a head that makes its own inner folds needs.
    """
    memes = memes.filter(in_splits(memes, [*division.learnt, *division.tuned, *division.tested]))
    has_class = np.asarray(pc.is_valid(memes["label"]))
    fold = np.select([in_splits(memes, division.tested), in_splits(memes, division.tuned)], [TESTED, TUNED], LEARNT)
    if not division.tuned:
        learnt = np.flatnonzero(fold == LEARNT)
        tenths = grouped_folds(group_numbers(memes)[learnt], tuning_folds(memes.take(learnt)), has_class[learnt])
        fold[learnt] = np.where(in_tenths, TUNED + tenths, np.where(tenths == 0, TUNED, LEARNT))
    return _design(memes, fold, [(fold == each) & kind for each in np.unique(fold) for kind in (has_class, ~has_class)])


def tuning_folds(memes: pa.Table) -> int:
    """Returns how many folds these memes allow, of which a fit is tuned on one."""
    if (templates := count_groups(memes)) < 2:
        raise InputError("A model needs labels on two templates at least, to check itself. Label more.")
    return min(_TUNING_FOLDS, templates)


def count_groups(memes: pa.Table) -> int:
    return len(np.unique(group_numbers(memes)[pc.is_valid(memes["label"])]))


def teaching(design: pa.Table) -> NDArray[np.bool_]:
    """Flags the memes that fits may learn from: all, unless a set was named."""
    return design["teaches"].to_numpy() if "teaches" in design.column_names else np.ones(len(design), bool)


def require_two_classes(memes: pa.Table, labels: str, classes: list[str], *, in_each_split: bool = False) -> None:
    splits = split_names(memes) if in_each_split else []
    parts = {f" of the split {name!r}": memes.filter(in_splits(memes, [name])) for name in splits}
    for where, some in {"": memes, **parts}.items():
        if len(found := pc.unique(some["label"]).drop_null().to_pylist()) < 2:
            cause = f"All {len(some):,} usable memes{where} are class {classes[found[0]]}" if found else None
            raise InputError(
                f"{cause or f'No labelled meme{where} is left'} in {labels!r}, and a classifier needs two classes. "
                "Check the labels' --map, --midpoint and --threshold, and whether a filter or set dropped the others."
            )


def require_weight(learnt: pa.Table) -> None:
    if "weight" in learnt.column_names and not pc.sum(learnt["weight"]).as_py():
        raise InputError("All the memes to learn from have the weight 0. Check the labels' --column weight, and --set.")


def _design(memes: pa.Table, fold: NDArray[np.int64], kinds: list[NDArray[np.bool_]]) -> pa.Table:
    """Adds each meme's `fold`, and the `stand_in` of its kind whose label it gets when labels are shuffled."""
    stand_in = np.arange(len(memes))
    for kind in kinds:
        stand_in[kind] = np.random.default_rng(0).permutation(stand_in[kind])
    design = memes.select(["meme_id", "group", "label", "score", *["weight"] * ("weight" in memes.column_names)])
    return design.append_column("stand_in", [stand_in]).append_column("fold", [fold])
