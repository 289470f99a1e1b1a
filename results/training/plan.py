"""The plan of folds: which of the labelled memes each fit trains on, tunes on and is tested on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...analysis.learning.folds import (
    NO_CLASS,
    TEST_SPLIT,
    TRAINING_SPLIT,
    TUNING_SPLIT,
    Fold,
    grouped_folds,
    rotating_folds,
    shuffle_within,
    tuning_folds,
)
from ...analysis.learning.heads import HeadKind
from ...corpus.copies import fold_groups, has_copy_in, with_copies_grouped
from ...corpus.schema import with_columns
from ...corpus.splits import Division, in_splits, split_names, with_role
from ...corpus.template_links import group_numbers
from ...storage.errors import InputError
from .defaults import rankable_share
from .overlap import Overlap, overlap_of
from .splits import LeftOut

_ON_ANOTHER_TEMPLATE = "that copy a meme on another template"


@dataclass(frozen=True)
class Labels:
    name: str
    classes: list[str]


@dataclass(frozen=True)
class FoldPlan:
    memes: pa.Table
    """Each has a `fold` number, and as its `stand_in` the row whose label it gets when labels are shuffled."""
    folds: list[Fold]
    """One for each fit of a recipe."""
    splits: Division | None
    """The labels' splits, if the folds follow them."""
    learnt_from: int
    """The memes that fits may learn from. Unless a validation split tunes them, a part of these does."""
    unclassified: int
    """Those of them that have a score and no class."""
    left_out: LeftOut
    overlap: Overlap | None = None
    """What the tested split has in common with the others."""
    copied: Sequence[str] = ()
    """The ids of its memes that have a copy there."""


def plan_folds(memes: pa.Table, labels: Labels, head: HeadKind, folds: int | None) -> FoldPlan:
    """Follows the labels' splits if they have any, and else makes that many `folds`, with no template or copy in two.

    The memes come from `with_copies`. With `folds` None nothing is tested: the plan is for one fit, of a model to save.
    Where the memes have a column `teaches`, fits learn only from those that it flags. Likewise, only those flagged as
    `scored` count in the results. With a `template` column, their `group` is that of `--group-by`.
    """
    _require_two_classes(memes, labels)
    for name in split_names(memes):
        _require_two_classes(memes.filter(in_splits(memes, [name])), labels, f" of the split {name!r}")

    splits = _splits_to_follow(memes, head, is_tested=folds is not None)
    if splits:
        return _plan_by_splits(memes, labels, head, splits)

    grouped = _grouped_for_folds(memes)
    teaches = may_teach(grouped)
    training = grouped if teaches.all() else grouped.filter(teaches)
    _require_something_to_learn(training, labels, head)
    _require_something_to_score(grouped["label"].filter(_flags(grouped, "scored")))
    if folds is None:
        fold = tuning_folds(group_numbers(grouped), _has_class(grouped))
        fits = [Fold(test=None, tuning=0)]
    else:
        fold = grouped_folds(group_numbers(grouped), folds, _has_class(grouped))
        fits = rotating_folds(folds)
    left_out = _without_zeros({_ON_ANOTHER_TEMPLATE: len(memes) - len(grouped)})
    return FoldPlan(_in_folds(grouped, fold), fits, None, len(training), training["label"].null_count, left_out)


def _plan_by_splits(memes: pa.Table, labels: Labels, head: HeadKind, splits: Division) -> FoldPlan:
    """The tested split stays whole, so that its figure is the official one. The plan names the copies in it."""
    is_tested = in_splits(memes, splits.tested) & _flags(memes, "scored")
    if splits.tested:
        _require_something_to_score(memes["label"].filter(is_tested))
    shares_a_group = _shares_a_chosen_group(memes, is_tested)
    teaches = in_splits(memes, splits.learnt) & may_teach(memes) & ~shares_a_group
    is_validation = in_splits(memes, splits.tuned) & ~shares_a_group
    if "scored" in memes.column_names:  # in a test of transfer, the other side must not choose settings either
        is_validation &= may_teach(memes)
    # Copies of training memes would choose the settings that remember best.
    tunes = is_validation & ~has_copy_in(memes, teaches)
    if not tunes.any():
        splits = replace(splits, tuned=[])

    training = _grouped_for_folds(memes.filter(teaches))
    _require_something_to_learn(training, labels, head)
    held_out = with_copies_grouped(memes.filter(tunes | is_tested))
    planned = _by_splits(pa.concat_tables([training, held_out]).sort_by("meme_id"), splits, head)

    left_for_a_group = shares_a_group & ~in_splits(memes, splits.tested)
    left_out = {
        _ON_ANOTHER_TEMPLATE: int(teaches.sum()) - len(training),
        "that share their --group-by value with a scored meme": int(left_for_a_group.sum()),
        "of validation that copy a training meme": int((is_validation & ~tunes).sum()),
    }
    fit = Fold(test=TEST_SPLIT if splits.tested else None, tuning=TUNING_SPLIT)
    plan = FoldPlan(planned, [fit], splits, len(training), training["label"].null_count, _without_zeros(left_out))
    if not splits.tested:
        return plan
    tested = memes.filter(is_tested)
    has_copy = has_copy_in(memes, teaches | tunes)[is_tested]
    overlap = overlap_of(tested, has_copy, memes.filter(teaches | tunes))
    return replace(plan, overlap=overlap, copied=tested["meme_id"].filter(has_copy).to_pylist())


def _shares_a_chosen_group(memes: pa.Table, is_tested: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Splits may share templates, as their publishers made them. They may not share a group that the user named."""
    if "template" not in memes.column_names:
        return np.zeros(len(memes), bool)
    group = group_numbers(memes)
    has_value = np.asarray(pc.not_equal(memes["group"].cast(pa.string()), memes["template"].cast(pa.string())))
    return np.asarray(has_value & np.isin(group, group[is_tested]))


def _grouped_for_folds(memes: pa.Table) -> pa.Table:
    """Gives the memes their `fold_groups`, and leaves out those that get none."""
    groups = fold_groups(memes)
    memes = with_columns(memes, {"group": groups})
    return memes.filter(groups.is_valid()) if groups.null_count else memes  # filtering copies the table


def _without_zeros(counts: LeftOut) -> LeftOut:
    return {reason: count for reason, count in counts.items() if count}


def may_teach(memes: pa.Table) -> NDArray[np.bool_]:
    """Flags the memes that fits may learn from: all, unless a training set was named."""
    return _flags(memes, "teaches")


def _flags(memes: pa.Table, column: str) -> NDArray[np.bool_]:
    return memes[column].to_numpy() if column in memes.column_names else np.ones(len(memes), bool)


def targets_in(memes: pa.Table) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Returns each meme's class, or `NO_CLASS`, and its score. If any score is missing, classes stand in for all."""
    label = memes["label"].fill_null(NO_CLASS).to_numpy()
    score = label.astype(float) if memes["score"].null_count else memes["score"].to_numpy()
    return label, score


def _splits_to_follow(memes: pa.Table, head: HeadKind, *, is_tested: bool) -> Division | None:
    if not split_names(memes):
        return None
    if is_tested:
        splits = Division.for_testing(memes)
    else:
        splits = Division(learnt=with_role(memes, "train"), tuned=with_role(memes, "validation"), tested=[])
    if splits and head.on_scores:
        # Such a head trains on every fold that is not tested, so it must not be given the validation split.
        return replace(splits, tuned=[])
    return splits


def _by_splits(memes: pa.Table, splits: Division, head: HeadKind) -> pa.Table:
    has_class = _has_class(memes)
    fold = np.full(len(memes), TRAINING_SPLIT)
    fold[in_splits(memes, splits.tuned)] = TUNING_SPLIT
    fold[in_splits(memes, splits.tested)] = TEST_SPLIT
    if not splits.tuned:
        training = np.flatnonzero(fold == TRAINING_SPLIT)
        tenth = tuning_folds(group_numbers(memes)[training], has_class[training])
        if head.on_scores:  # which makes its inner folds of these
            fold[training] = TUNING_SPLIT + tenth
        else:
            fold[training[tenth == 0]] = TUNING_SPLIT
    # Labels are shuffled within each split, since splits may differ in their shares of the classes.
    return _with_folds(memes, fold, stand_in=shuffle_within(2 * fold + has_class))


def _in_folds(memes: pa.Table, fold: NDArray[np.int64]) -> pa.Table:
    has_class = _has_class(memes)
    planned = _with_folds(memes, fold, stand_in=shuffle_within(has_class.astype(np.int8)))
    teaches = may_teach(memes)
    if teaches.all():
        return planned
    if len(np.unique(fold[teaches & has_class])) < len(np.unique(fold)):
        raise InputError("Some folds have no meme of the --train-set. Use a larger set, or fewer --folds.")
    return planned.append_column("teaches", [teaches])


def _with_folds(memes: pa.Table, fold: NDArray[np.int64], stand_in: NDArray[np.int64]) -> pa.Table:
    # Stored fits are named by a digest of this table, so another column would have them all made again.
    columns = ["meme_id", "group", "label", "score"]
    columns += [name for name in ("weight", "template", "scored") if name in memes.column_names]
    return memes.select(columns).append_column("stand_in", [stand_in]).append_column("fold", [fold])


def _has_class(memes: pa.Table) -> NDArray[np.bool_]:
    return np.asarray(pc.is_valid(memes["label"]))


def _require_two_classes(memes: pa.Table, labels: Labels, where: str = "") -> None:
    found = pc.unique(memes["label"]).drop_null().to_pylist()
    if len(found) >= 2:
        return
    if found:
        cause = f"All {len(memes):,} usable memes{where} are class {labels.classes[found[0]]}"
    else:
        cause = f"No labelled meme{where} is left"
    raise InputError(
        f"{cause} in {labels.name!r}, and a classifier needs two classes. "
        "Check the labels' --map, --midpoint and --threshold, and whether a filter or set dropped the others."
    )


def _require_something_to_score(labels: pa.ChunkedArray) -> None:
    if labels.null_count == len(labels):
        raise InputError("The --test-set has none of the labelled memes that would be scored. Check it, and --split.")


def _require_something_to_learn(training: pa.Table, labels: Labels, head: HeadKind) -> None:
    _require_two_classes(training, labels)
    if head.within_templates and not rankable_share(training):
        raise InputError(
            "This head learns from memes on one template that differ in class or score, and these "
            f"{len(training):,} memes have no such pair, so it would learn nothing. Leave --head out."
        )
    if "weight" in training.column_names and not pc.sum(training["weight"]).as_py():
        raise InputError("All the memes to learn from have the weight 0. Check the labels' --column weight, and --set.")
