import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memetrics.results.browsing.words import Words

CAPTIONS = [
    "My CAT sleeps",
    "education",
    "cats,\ndogs",
    None,
    "Déjà vu",
    "don\u2019t 100%",
    "我的猫在睡觉",
    "so 😂",
    "ΟΔΟΣ",
    "Straße 한국",
]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("cat", [0, 2]),
        ("sleep my", [0]),
        ('"cat sleeps"', [0]),
        ('"sleeps cat"', []),
        ('"cat"', [0]),
        ('"cat sleep"', []),
        ('"100"', [5]),
        ('"猫"', [6]),
        ('"한"', []),
        ('"cats, dogs"', [2]),
        ("deja", [4]),
        ("DON'T", [5]),
        ("%", [5]),
        (".*", []),
        ("猫", [6]),
        ("😂", [7]),
        ("οδος", [8]),
        ("strasse 한", [9]),
        ("하", []),
        ('"', list(range(10))),
    ],
)
def test_a_search_finds_what_a_reader_would(query, rows):
    assert list(Words(pa.chunked_array([CAPTIONS])).having(query).nonzero()[0]) == rows


@given(st.lists(st.text("abA1 '猫", max_size=8), min_size=1), st.text("ab1 '猫", max_size=5))
def test_the_index_agrees_with_reading_every_caption(captions, query):
    def has(caption, term):
        return re.search("(?<![ab1])" * (term[0] in "ab1") + re.escape(term), caption.lower())

    expected = [all(has(caption, term) for term in query.split()) for caption in captions]
    assert list(Words(pa.chunked_array([captions])).having(query)) == expected
