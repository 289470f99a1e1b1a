import pytest

from memetrics.results.studies.words import anchor_word, possible_anchors, typed_anchors, words_of


@pytest.mark.parametrize(
    ("text", "anchors"),
    [
        ("यह नहीं है।", ["यह", "नहीं", "है"]),
        ("他喜欢吃苹果，你呢", ["他", "喜欢", "吃", "苹果", "你", "呢"]),  # noqa: RUF001
        ("ฉันไม่ชอบกิน", ["ฉัน", "ไม่", "ชอบ", "กิน"]),
        ("مَرْحَبًا بِكَ!", ["مَرْحَبًا", "بِكَ"]),
        ("WAIT...DON\u2019T - Spider-Man? f**k 9/11", ["wait", "don't", "spider-man", "f**k", "9/11"]),
        ("so😂❤️ ?!", ["so", "😂", "❤️"]),
    ],
)
def test_a_caption_offers_the_words_that_its_readers_see(text, anchors):
    assert list(map(anchor_word, words_of(text))) == anchors


def test_typed_anchors_keep_their_vowel_signs_and_outlast_a_correction_of_other_words():
    assert typed_anchors('"नहीं", Wait...what') == ["नहीं", "wait...what"]
    assert {"wait...what", "wait", "苹果"} <= possible_anchors(["Wait...what", "吃苹果"])
