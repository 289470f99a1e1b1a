"""Which labelled memes are a test of a saved model: never those that it saw."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...corpus.splits import in_splits, with_role
from ...storage.errors import InputError, some_of
from ..seen_memes import Exposure


@dataclass(frozen=True)
class HeldOut:
    memes: pa.Table
    splits: list[str]
    """Those that the memes are in."""
    has_copy: NDArray[np.bool_]
    """For each of the memes, whether the model saw a copy."""
    training: pa.Table
    """The labelled memes that the model saw, and those of the labels' own training split."""
    seen: int
    """How many were left out because the model saw them."""


def hold_out(memes: pa.Table, exposure: Exposure, labels: str, splits: list[str]) -> HeldOut:
    """Returns the memes of these splits, or all if there are none, less those that the model saw.

    A split keeps its copies of those, since its official figure counts them. Without splits, they go too.
    """
    has_class = np.asarray(pc.is_valid(memes["label"]))
    is_asked = in_splits(memes, splits) if splits else np.ones(len(memes), bool)
    where = f", in {some_of(splits)}" if splits else ""
    if not (is_asked & has_class).any():
        raise InputError(
            f"No meme has a class in {labels!r}{where}. Check --split and --set. The predict command answers "
            "for memes without labels."
        )

    is_seen = exposure.is_seen if splits else exposure.has_copy
    is_scored = is_asked & ~is_seen
    if not (is_scored & has_class).any():
        raise InputError(
            f"The model has seen all {(is_asked & has_class).sum():,} memes of {labels!r}{where}, or copies of them, "
            "in training or tuning, so they cannot test it. Score it on a test split or on other memes' labels, or "
            f"test its recipe with `memetrics cv --labels {labels}`."
        )

    is_training = exposure.is_seen
    if splits:
        is_training = is_training | (in_splits(memes, with_role(memes, "train")) & ~is_asked)
    return HeldOut(
        memes=memes.filter(is_scored),
        splits=splits,
        has_copy=exposure.has_copy[is_scored],
        training=memes.filter(is_training),
        seen=int((is_asked & is_seen).sum()),
    )
