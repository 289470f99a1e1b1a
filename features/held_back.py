"""The labelled memes that `dataset` holds back, so that a score on what it gives is not inflated."""

import warnings
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.copies import has_copy_in, with_copies
from ..corpus.labels import labelled_memes, read_labels
from ..corpus.memes import Corpus
from ..corpus.splits import in_splits, with_role
from ..storage.errors import InputError
from ..storage.workspace import Workspace


def ids_of_test_split(workspace: Workspace, labels: str) -> list[str]:
    rows = read_labels(workspace, labels)
    test = with_role(rows, "test")
    if not test:
        return []
    is_test = in_splits(rows, test)
    if is_test.all():
        raise InputError(f"All the labels {labels!r} are of a test split. To get them, pass split='test'.")
    return list(rows["meme_id"].filter(is_test).to_pylist())


def ids_copied_from_training(workspace: Workspace, labels: str, asked: Sequence[str]) -> list[str]:
    """Returns the held-out memes that were asked for, and have a copy in an earlier split that was not."""
    memes = with_copies(Corpus(workspace), labelled_memes(workspace, labels))
    is_asked = np.asarray(pc.is_in(memes["meme_id"], pa.array(asked, pa.string())))
    is_earlier = in_splits(memes, with_role(memes, "train"))
    if (is_asked & is_earlier).any():  # they come with the training memes, and their groups keep copies together
        return []
    is_validation = in_splits(memes, with_role(memes, "validation"))
    if not (is_asked & is_validation).any():
        is_earlier = is_earlier | is_validation
    is_copied = is_asked & has_copy_in(memes, is_earlier)
    if is_copied.any():
        warnings.warn(
            f"Left out {is_copied.sum():,} of {len(asked):,} memes that have a copy in an earlier split. For the "
            "official split, pass with_copies=True.",
            stacklevel=3,
        )
    return list(memes["meme_id"].filter(is_copied).to_pylist())
