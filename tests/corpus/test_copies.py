"""Which memes are copies, and the groups that keep them in one fold, against a search of every pair."""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memetrics.corpus.copies import caption_keys, copy_keys, fold_groups, hashes_of, match_keys, number_copies
from memetrics.corpus.schema import table_of, template_groups


@pytest.mark.parametrize(
    ("one", "other", "are_equal"),
    [
        (["When it rains"], ["WHEN  IT\nRAINS "], True),
        (["when it", "rains"], ["when it rains!"], True),
        (["Straße"], ["STRASSE"], True),
        (["caf\u00e9"], ["CAFE\u0301"], True),
        (["it\u2019s\u00a0fine\u200b"], ["it's fine"], True),
        (["when it rains"], ["when it pours"], False),
        (["???"], ["!!!"], False),
        (["me 😀"], ["me 😭"], False),
        (["1 + 1"], ["1 = 1"], False),
    ],
)
def test_case_spacing_and_punctuation_do_not_tell_captions_apart(one, other, are_equal):
    first, second = caption_keys(pa.chunked_array([[one, other]]))
    assert (first == second) == are_equal


CAPTIONS = st.sampled_from([None, "one", "ONE", "o n e", "two", "three"])
IMAGES = st.sampled_from([{}, *({field: name} for field in ("template_id", "rendered_id") for name in "abc")])


def are_copies(one, other):
    texts = [(meme["boxes"] or [""])[0].lower().replace(" ", "") for meme in (one, other)]
    images = [(meme.get("template_id"), meme.get("rendered_id")) for meme in (one, other)]
    if texts[0] != texts[1]:
        return False
    if not texts[0]:
        return images[0] == images[1] and "rendered_id" in one
    return images[0] == images[1] or (None, None) in images


@given(st.lists(st.tuples(CAPTIONS, IMAGES), min_size=2, max_size=12))
def test_copies_share_a_number_and_a_group_and_no_template_is_split(drawn):
    rows = [{"meme_id": f"m{n}", "boxes": text and [text]} | image for n, (text, image) in enumerate(drawn)]
    memes = table_of(rows)
    own_groups = template_groups(memes)
    keys = copy_keys(hashes_of(own_groups), memes, caption_keys(memes["boxes"]))
    copy = number_copies(keys)
    planned = pa.table({"group": own_groups, "copy": copy, "finished_image": hashes_of(memes["rendered_id"])})
    group = fold_groups(planned).to_pylist()

    for one, other in combinations(range(len(rows)), 2):
        are_direct_copies = are_copies(rows[one], rows[other])
        have_a_common_copy = any(are_copies(rows[one], each) and are_copies(each, rows[other]) for each in rows)
        assert match_keys(keys[[one]], keys[[other]]).item() == are_direct_copies
        assert (copy[one] == copy[other]) == (are_direct_copies or have_a_common_copy)
        shares_an_image = bool(drawn[one][1]) and drawn[one][1] == drawn[other][1]
        is_left_out = None in (group[one], group[other])
        if (shares_an_image or copy[one] == copy[other]) and not is_left_out:
            assert group[one] == group[other]
    assert {number for number, own in zip(copy, group, strict=True) if own} == set(copy)


def test_a_stock_caption_does_not_chain_templates_that_have_no_image_into_one_fold():
    memes = pa.table({"group": list("aabbcc"), "copy": [0, 1, 0, 2, 0, 3], "finished_image": np.zeros(6, np.uint64)})
    assert fold_groups(memes).to_pylist() == ["a", "a", None, "b", None, "c"]
