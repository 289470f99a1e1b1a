import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memetrics.corpus.filters import limits, word_lists
from memetrics.corpus.filters.rules import Captions, not_english
from memetrics.corpus.schema import table_of


def boxes(*captions):
    return pa.chunked_array([[[caption] for caption in captions]], pa.list_(pa.string()))


def flagged(pattern, captions):
    return [
        caption for caption, hit in zip(captions, Captions(boxes(*captions)).match(pattern), strict=True) if hit.as_py()
    ]


def test_profanity_is_whole_words():
    clean = ["class", "Scunthorpe", "assassin", "hello", "he'll go", "cocktail", "éass"]
    profane = ["SHIT happens", "oh, shit!", "kiss_my_ass", "he fucked up", "blow   job"]
    assert flagged(word_lists.word_pattern(word_lists.default_words()), clean + profane) == profane


def test_disguises_are_caught_and_ordinary_text_is_not():
    clean = ["class", "room 455", "****", "rapping", "as soon as", "a s s", "nice shot", "this hit", "$5 off", "#hit"]
    disguised = ["sh1t", "s**t", "f*ck you", "shiiiit", "f u c k", "f.u.c.k", "a$$", "@sshole", "b!tch"]
    assert flagged(word_lists.disguise_pattern(word_lists.default_words()), clean + disguised) == disguised


@given(st.lists(st.text("ab+.", min_size=1, max_size=3), max_size=3), st.text("abAB+. _1", max_size=10))
def test_the_pattern_agrees_with_a_search_for_each_word(words, caption):
    expected = any(re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", caption.lower()) for word in words)
    assert bool(flagged(word_lists.word_pattern(words), [caption])) == expected


def test_english_only_keeps_slang():
    english = ["when u finally get da wifi password", "y u no text back", "12345"]
    foreign = ["ya se me acabaron los dulces y no va ni media pelicula", "wenn du montags aufstehen musst", "ты что"]
    assert not_english.drops(Captions(boxes(*english, *foreign))) == [False] * 3 + [True] * 3


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.none() | st.integers(-2, 5)), min_size=1, max_size=25),
    st.integers(0, 5),
    st.integers(0, 5),
    st.randoms(use_true_random=False),
)
def test_limits_keep_the_most_upvoted_of_large_templates_in_any_row_order(memes, min_captions, top, rng):
    rows = [{"meme_id": str(n), "template": name, "votes": votes} for n, (name, votes) in enumerate(memes)]

    def kept(rows):
        dropped = {
            row for some in limits.apply_limits(table_of(rows), None, min_captions, top, 0).values() for row in some
        }
        return [row for place, row in enumerate(rows) if place not in dropped]

    def votes(rows, name):
        return sorted(
            (-99 if row["votes"] is None else row["votes"] for row in rows if row["template"] == name), reverse=True
        )

    for name in "abc":
        everything = votes(rows, name)
        assert votes(kept(rows), name) == (everything[: top or None] if len(everything) > min_captions else [])
    assert {row["meme_id"] for row in kept(rng.sample(rows, len(rows)))} == {row["meme_id"] for row in kept(rows)}


@pytest.mark.parametrize(("seed", "same"), [(0, True), (1, False)])
def test_without_votes_the_seed_draws_the_sample(seed, same):
    memes = table_of([{"meme_id": str(number), "template": "t"} for number in range(60)])
    first, second = (set(limits.apply_limits(memes, None, 0, 20, each)["not_in_top"]) for each in (0, seed))
    assert (first == second) is same
