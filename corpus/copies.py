"""Copies: memes with the same image and caption, or with the same caption where one has no image.

A model that has learnt one copy gets the others right from memory, so no test may have copies on both sides.
Case, spacing and punctuation do not tell two captions apart.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .memes import Corpus
from .schema import captions, with_columns

Keys = NDArray[np.uint64]
"""Hashes that are the same in every workspace."""

NO_KEY = 0
LEFT_OUT = -1
KEY_NAMES = ("on_template", "whole", "as_text")
"""The keys of a caption: on its template, on its finished image or on none, and as if the meme had no image."""


def hashes_of(texts: pa.Array | pa.ChunkedArray, seed: int = 0) -> Keys:
    """Returns a key for each text, and `NO_KEY` for a null."""
    values = texts.fill_null("").to_numpy(zero_copy_only=False)
    keys = pd.util.hash_array(values, hash_key=f"{seed % 10**16:016d}", categorize=False)
    return np.where(pc.is_valid(texts), keys, NO_KEY)


def plain_captions(texts: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Returns the texts without what does not tell two captions apart. One that is all punctuation keeps that."""
    folded = pa.array(pc.utf8_normalize(texts, "NFKC").to_pandas().str.casefold(), pa.string())
    unspaced = pc.replace_substring_regex(folded, r"[\pZ\p{Cf}\s]+", "")
    letters = pc.replace_substring_regex(unspaced, r"\pP+", "")
    plain = pc.if_else(pc.equal(letters, ""), unspaced, letters)
    return pc.if_else(pc.equal(plain, ""), None, plain)


def caption_keys(boxes: pa.ChunkedArray) -> Keys:
    return hashes_of(plain_captions(captions(boxes)))


def copy_keys(groups: Keys, images: pa.Table, caption: Keys) -> Keys:
    """Returns a row of `KEY_NAMES` for each meme. `images` has each one's `template_id` and `rendered_id`."""
    has_caption = caption != NO_KEY
    has_blank = np.asarray(pc.is_valid(images["template_id"]))
    finished = hashes_of(images["rendered_id"])
    on_template = np.where(has_caption, _joined(groups, caption), NO_KEY)
    has_no_image = ~has_blank & (finished == NO_KEY)
    as_text = np.where(has_caption, _joined(np.zeros_like(caption), caption), NO_KEY)
    whole = np.select([has_no_image, finished != NO_KEY], [as_text, _joined(finished, caption)], NO_KEY)
    return np.column_stack([on_template, whole, as_text])


def match_keys(keys: Keys, others: Keys) -> NDArray[np.bool_]:
    """Flags the rows of `copy_keys` whose meme is a copy of one of the others."""
    on_template, whole, as_text = keys.T
    their_on_template, their_whole, their_as_text = others.T
    matches = [
        np.isin(on_template, their_on_template),
        np.isin(whole, their_whole) | np.isin(whole, their_as_text),
        np.isin(as_text, their_whole),
    ]
    return np.asarray((np.column_stack(matches) & (keys != NO_KEY)).any(axis=1))


def read_copy_keys(corpus: Corpus, memes: pa.Table) -> tuple[Keys, Keys]:
    """Returns the `copy_keys` of memes that have a `meme_id` and a `group`, and a key for each one's finished image."""
    groups = encoded_groups(memes)
    group_keys = hashes_of(groups.dictionary)[np.asarray(groups.indices)]
    keys = np.zeros((len(memes), len(KEY_NAMES)), np.uint64)
    finished = np.zeros(len(memes), np.uint64)
    for batch in corpus.rows_of(memes["meme_id"], ["boxes", "template_id", "rendered_id"]):
        places = pc.index_in(memes["meme_id"], batch["meme_id"])
        rows = np.flatnonzero(pc.is_valid(places))
        batch = batch.take(places.drop_null())
        keys[rows] = copy_keys(group_keys[rows], batch, caption_keys(batch["boxes"]))
        finished[rows] = hashes_of(batch["rendered_id"])
    return keys, finished


def number_copies(keys: Keys) -> NDArray[np.int32]:
    """Returns a number for each row of `copy_keys`, which it shares with its copies and no other."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = []
    firsts = []
    on_template, whole, as_text = keys.T
    is_also_without_image = pd.Series(as_text).isin(as_text[as_text == whole])
    for column in (on_template, whole, np.where(is_also_without_image, as_text, NO_KEY)):
        repeated = np.flatnonzero((column != NO_KEY) & pd.Series(column).duplicated(keep=False))
        rows.append(repeated)
        firsts.append(pd.Series(repeated).groupby(column[repeated]).transform("first").to_numpy())
    ends = np.concatenate(rows), np.concatenate(firsts)
    links = coo_array((np.ones(len(ends[0])), ends), shape=(len(keys), len(keys)))
    return np.asarray(connected_components(links, directed=False)[1], np.int32)


def with_copies(corpus: Corpus, memes: pa.Table) -> pa.Table:
    """Adds what `fold_groups` needs: `copy`, from `number_copies`, and `finished_image`, a key."""
    keys, finished = read_copy_keys(corpus, memes)
    return memes.append_column("copy", [number_copies(keys)]).append_column("finished_image", [finished])


def has_copy_in(memes: pa.Table, others: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Flags the memes, of a table from `with_copies`, that are one of the flagged `others` or copy one."""
    copy = memes["copy"].to_numpy()
    return np.isin(copy, copy[others])


def fold_groups(memes: pa.Table) -> pa.DictionaryArray:
    """Returns the groups of a table from `with_copies`, changed so that folds of them keep copies together.

    A meme that is alone in its group joins its copies, and those with its finished image. Where copies lie on several
    templates that have other memes too, those on all but the first get null: to join the templates instead would
    let a few stock captions chain a whole corpus into one fold.
    """
    groups = encoded_groups(memes)
    group = np.array(groups.indices, np.int64)
    copy = memes["copy"].to_numpy()
    finished = memes["finished_image"].to_numpy()

    joins = (finished != NO_KEY) & ~_has_other_memes(group, copy)
    if joins.any():
        group[joins] = _home(group, copy, finished)[joins]

    home = _home(group, copy, copy)
    home[_has_other_memes(group, copy) & (group != home)] = LEFT_OUT
    return pa.DictionaryArray.from_arrays(pa.array(home, pa.int32(), mask=home == LEFT_OUT), groups.dictionary)


def with_copies_grouped(memes: pa.Table) -> pa.Table:
    """Gives the memes their `fold_groups`, and leaves none out. It suits memes that are all on one side of a test."""
    groups = fold_groups(memes)
    numbers = pc.coalesce(groups.indices, encoded_groups(memes).indices)
    return with_columns(memes, {"group": pa.DictionaryArray.from_arrays(numbers, groups.dictionary)})


def _home(group: NDArray[np.int64], copy: NDArray[np.int32], alike: NDArray[np.integer]) -> NDArray[np.int64]:
    """Returns the first group among each meme's `alike` ones. Groups that have other memes come first."""
    after_all = group.max(initial=0) + 1
    rank = np.where(_has_other_memes(group, copy), group, group + after_all)
    return np.asarray(pd.Series(rank).groupby(alike).transform("min") % after_all).copy()


def _has_other_memes(group: NDArray[np.int64], copy: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Flags the memes whose group has one that is no copy of theirs."""
    by_group = pd.Series(copy).groupby(group)
    return np.asarray(by_group.transform("min") != by_group.transform("max"))


def encoded_groups(memes: pa.Table) -> pa.DictionaryArray:
    """Returns the memes' `group`, numbered in the order of the names."""
    groups = memes["group"].combine_chunks()
    if pa.types.is_dictionary(groups.type):
        return groups
    names = pc.unique(groups).sort()
    return pa.DictionaryArray.from_arrays(pc.index_in(groups, names), names)


def _joined(first: Keys, second: Keys) -> Keys:
    return np.asarray(pd.util.hash_array(first) ^ second, np.uint64)
