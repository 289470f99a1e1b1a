import pytest

from memetrics.analysis.memetics.kinship import Kinship
from tests.analysis.memetics.evidence import finished, matches, on_blank, outlines, shared


def test_on_one_blank_the_same_letters_are_a_copy_and_other_letters_a_relative():
    entries = [on_blank("cat", "Such wow!"), on_blank("cat", "such", "WOW"), on_blank("cat", "much sleep")]
    kin = Kinship(entries, outlines(cat=""), {}).of(entries[0])
    assert kin.copies == 1
    assert list(kin.relatives) == [2]
    assert kin.relatives[2].novelty.words == "Such wow!"


def test_captions_of_emoji_alone_are_told_apart():
    entries = [on_blank("cat", "😀"), on_blank("cat", "😭"), on_blank("cat", "😀", name="again")]
    kin = Kinship(entries, outlines(cat=""), {}).of(entries[0])
    assert kin.copies == 1
    assert list(kin.relatives) == [1]


def test_a_crowded_template_gives_a_few_relatives_and_all_its_copies():
    entries = [on_blank("cat", "same", name=str(number)) for number in range(20)]
    entries += [on_blank("cat", word) for word in ("ant", "bee", "cow", "dog", "eel")]
    kinship = Kinship(entries, outlines(cat=""), {})
    assert kinship.of(entries[0]).copies == 19
    assert list(kinship.of(entries[0]).relatives) == [20, 21, 22]
    assert list(kinship.copies_among(entries[19], first=2)) == [0, 1]


@pytest.mark.parametrize(
    ("comparison", "is_copy"),
    [(shared(), True), (shared(other_text=True), False), (shared(other_imagery=True), False)],
    ids=["nothing new", "other text", "other imagery"],
)
def test_a_finished_image_is_a_copy_only_if_it_adds_nothing(comparison, is_copy):
    entries = [finished("a"), finished("b")]
    kin = Kinship(entries, outlines(a="one", b="one"), {"a": matches(b=comparison)}).of(entries[0])
    assert kin.copies == int(is_copy)
    assert kin.relatives == ({} if is_copy else {1: comparison})


@pytest.mark.parametrize(
    ("read", "on_template", "is_copy"),
    [
        ("ONE DOESNOT S1MPLY", "", True),
        ("one does not simply walk into the kitchen at night", "", False),
        ("one does not simply walk into the kitchen at night", "walk into the kitchen at night", True),
        ("quite other words", "", False),
    ],
    ids=["slips of OCR", "further words", "the template's own words", "other words"],
)
def test_a_finished_image_copies_a_blank_whose_caption_it_shows(read, on_template, is_copy):
    entries = [on_blank("blank", "one does not simply"), finished("meme")]
    found = {"blank": matches(meme=shared(other_text=True)), "meme": matches(blank=shared(other_text=True))}
    kinship = Kinship(entries, outlines(blank=on_template, meme=read), found)
    assert [kinship.of(entry).copies for entry in entries] == [int(is_copy), int(is_copy)]


def test_a_blank_has_the_layout_that_its_caption_would_give_it():
    entries = [on_blank("cat", "up", "down"), on_blank("cat", "a", "b", "c"), on_blank("cat")]
    kinship = Kinship(entries, outlines(cat=""), {})
    layouts = [kinship.layout(entry) for entry in entries]
    assert [(layout.form, layout.text) for layout in layouts] == [("character", 6), ("labels", 3), ("character", 0)]


def test_an_image_with_a_family_of_its_own_joins_no_other_by_borrowing():
    entries = [finished(image) for image in ("a", "b", "c", "collage")]
    part = shared(0.2, other_imagery=True)
    found = {"a": matches(b=shared(other_text=True), c=part), "collage": matches(c=part)}
    kinship = Kinship(entries, outlines(a="", b="", c="", collage=""), found)
    assert list(kinship.same_pictures()) == [("a", "b")]
    assert kinship.family_links([("a", "c"), ("collage", "c")]) == [("a", "b"), ("collage", "c")]
    assert kinship.are_matched("c", "a")
    assert not kinship.are_matched("b", "c")
