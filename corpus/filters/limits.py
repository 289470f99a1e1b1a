"""Limits that compare a template's captions with each other."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ..copies import Keys, copy_keys, hashes_of, number_copies
from ..schema import template_groups

DUPLICATE = "duplicate"
SMALL_TEMPLATE = "small_template"
NOT_IN_TOP = "not_in_top"
SURVIVORS = {DUPLICATE: "without duplicates", SMALL_TEMPLATE: "on large templates", NOT_IN_TOP: "most upvoted"}


def apply_limits(
    memes: pa.Table, keys: Keys | None, min_captions: int, top: int, seed: int
) -> dict[str, NDArray[np.intp]]:
    """Returns the rows that each limit in force drops. Duplicates are judged only given the captions' `keys`."""
    groups = template_groups(memes)
    # Ties, and memes without votes, are ordered by a seeded hash: a sample that row order cannot change.
    ranked = pd.DataFrame(
        {
            "group": groups.to_pandas().factorize()[0],
            "votes": memes["votes"].to_numpy(),
            "lot": hashes_of(memes["meme_id"], seed),
            "copy": 0 if keys is None else number_copies(copy_keys(hashes_of(groups), memes, keys)),
        }
    ).sort_values(["votes", "lot"], ascending=False, na_position="last")
    dropped = {}

    def drop(reason: str, which: "pd.Series[bool]") -> pd.DataFrame:
        dropped[reason] = ranked.index[which].to_numpy()
        return ranked[~which]

    if keys is not None:
        ranked = drop(DUPLICATE, ranked.duplicated("copy"))
    if min_captions:
        ranked = drop(SMALL_TEMPLATE, ranked.groupby("group")["lot"].transform("size") <= min_captions)
    if top:
        drop(NOT_IN_TOP, ranked.groupby("group").cumcount() >= top)
    return dropped
