"""Which of the labels' splits cv and train use. Each function also counts the memes that it leaves out, by reason."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.learning.heads import HeadKind
from ...corpus.splits import in_splits, role_of, split_names, splits_meant, with_role
from ...storage.errors import InputError, some_of

LeftOut = dict[str, int]


def memes_to_test(memes: pa.Table, labels: str, *, split: str | None, inside_train: bool) -> tuple[pa.Table, LeftOut]:
    """Keeps the training split and those that tune and score a fit. With `inside_train`, it keeps only the first."""
    training = with_role(memes, "train")
    if split or inside_train:
        if not training:
            raise InputError(f"--split and --inside-train need a training split, and {labels!r} has none here.")
        held_out = _held_out_for(memes, split) if split else []
        return memes.filter(in_splits(memes, training + held_out)), {}

    names = split_names(memes)
    if len(names) > 1 and not training:
        raise InputError(
            f"These memes are all in {some_of(names)}, so there are none to learn from. Add the training split to "
            "the labels, check --set, or score a saved model with evaluate."
        )
    if names and memes["split"].null_count:
        return memes.filter(pc.is_valid(memes["split"])), {"in no split": memes["split"].null_count}
    return memes, {}


def _held_out_for(memes: pa.Table, split: str) -> list[str]:
    scored = splits_meant(memes, split)
    role = role_of(scored[0])
    if role == "train":
        raise InputError(
            "A fit cannot be scored on what it learnt. For folds of the training split, use --inside-train."
        )
    if role == "test":
        return with_role(memes, "validation") + scored
    return scored


def memes_to_train(memes: pa.Table, labels: str, head: HeadKind) -> tuple[pa.Table, LeftOut]:
    """Keeps the training split, and the validation split if the head is tuned on one."""
    if not split_names(memes):
        return memes, {}
    used = with_role(memes, "train")
    if not used:
        raise InputError(
            f"None of these memes is in a training split of {labels!r}. Check --set, or add the labels "
            "again, with a training split or with --column split= to ignore theirs."
        )
    if not head.on_scores:
        used += with_role(memes, "validation")
    is_used = in_splits(memes, used)
    left_out = {}
    for name, count in Counter(memes["split"].filter(~is_used).to_pylist()).items():
        reason = f"of the split {name!r}" if name else "in no split"
        left_out[reason] = count
    return memes.filter(is_used), left_out
