"""Limits that compare a template's captions with each other."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..schema import captions, template_groups

DUPLICATE = "duplicate"
SMALL_TEMPLATE = "small_template"
NOT_IN_TOP = "not_in_top"
SURVIVORS = {DUPLICATE: "without duplicates", SMALL_TEMPLATE: "on large templates", NOT_IN_TOP: "most upvoted"}


def caption_keys(boxes: pa.ChunkedArray) -> NDArray[np.uint64]:
    """Returns a number for each caption, equal for those that differ only in case, punctuation or spacing."""
    letters = pc.replace_substring_regex(pc.utf8_lower(captions(boxes)), r"[\pP\pZ\s]+", "")
    return _hashes(letters.fill_null(""), seed=0)


def apply_limits(
    memes: pa.Table, keys: NDArray[np.uint64] | None, min_captions: int, top: int, seed: int
) -> dict[str, NDArray[np.intp]]:
    """Returns the rows that each limit in force drops. Duplicates are judged only if there are `keys`."""
    # Ties, and memes without votes, are ordered by a seeded hash: a sample that row order cannot change.
    ranked = pd.DataFrame(
        {
            "group": template_groups(memes).to_pandas().factorize()[0],
            "votes": memes["votes"].to_numpy(),
            "lot": _hashes(memes["meme_id"], seed),
            "key": 0 if keys is None else keys,
        }
    ).sort_values(["votes", "lot"], ascending=False, na_position="last")
    dropped = {}

    def drop(reason: str, which: "pd.Series[bool]") -> pd.DataFrame:
        dropped[reason] = ranked.index[which].to_numpy()
        return ranked[~which]

    if keys is not None:
        ranked = drop(DUPLICATE, ranked.duplicated(["group", "key"]))
    if min_captions:
        ranked = drop(SMALL_TEMPLATE, ranked.groupby("group")["lot"].transform("size") <= min_captions)
    if top:
        drop(NOT_IN_TOP, ranked.groupby("group").cumcount() >= top)
    return dropped


def _hashes(texts: pa.ChunkedArray, seed: int) -> NDArray[np.uint64]:
    return pd.util.hash_array(texts.to_numpy(), hash_key=f"{seed % 10**16:016d}", categorize=False)
