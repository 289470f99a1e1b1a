"""Verdicts, families and pairs of leaks, from evidence that is written down."""

import numpy as np
import pyarrow as pa
import pytest

from memetrics.analysis.memetics.leaks import Leak
from memetrics.corpus.schema import INFERRED
from memetrics.results.families import family_names, twin_templates
from memetrics.results.inferred_fields import inferred_rows
from memetrics.results.judging import Judge
from memetrics.results.leakage_pairs import pairs_table, same_files, split_entries
from memetrics.results.meme_entries import entries_of
from memetrics.results.verdicts import WORKSPACE, Entry
from tests.analysis.memetics.evidence import finished, matches, on_blank, outline, outlines, shared

TEXT = "when the meeting could have been an email"


def judge_of(entries, described, found=None, problems=None):
    judge = Judge(range(len(entries)))
    judge.add_entries(entries, described, problems or {})
    judge.add_matches(found or {})
    return judge


def conclusion(judge):
    return judge.conclude(described=0, notes=[], retryable=0)


def test_a_relative_makes_a_meme_and_a_copy_does_not():
    entries = [finished(image) for image in ("meme", "viral", "relative", "copy", "broken")]
    found = {"meme": matches(relative=shared(other_text=True)), "viral": matches(copy=shared())}
    described = outlines(meme="one", relative="two", viral="three", copy="three")
    judged = conclusion(judge_of(entries, described, found, {"broken": "it is cut short"}))
    meme, viral, *_, broken = judged.verdicts
    assert (meme.verdict, meme.relative.name) == ("CM", "relative")
    assert (viral.verdict, viral.copies) == ("nMIT", 1)
    assert (broken.verdict, broken.problem) == (None, "it is cut short")
    assert judged.references == 4
    assert judged.families == {"meme": "meme", "relative": "meme", "copy": "copy", "viral": "copy"}


@pytest.mark.parametrize(
    ("forms", "verdict"),
    [
        (["character", "character", "labels"], "CM"),
        (["character", "character", "labels", "panels"], "FM"),
        (["character", "white space"], "MI"),
    ],
)
def test_the_memes_on_one_picture_have_the_type_of_most(forms, verdict):
    described = {f"meme {number}": outline(f"meme {number}", "words", form=form) for number, form in enumerate(forms)}
    found = {
        one: matches(**{other: shared(other_text=True) for other in described if other != one}) for one in described
    }
    judge = judge_of(list(map(finished, described)), described, found)
    assert {each.verdict for each in judge.verdicts()} == {verdict}


def test_a_later_search_adds_to_the_evidence():
    judge = judge_of([finished("a")], outlines(a="one"))
    assert list(judge.without_relatives()) == ["a"]
    judge.add_entries([finished("web")], outlines(web="two"), {})
    judge.add_matches({"a": matches(web=shared(other_text=True))})
    assert [each.verdict for each in judge.verdicts()] == ["CM"]


@pytest.mark.parametrize(("axes", "verdict"), [((0, 1, 2), "MT"), ((0, 1, 1), "nMIT")], ids=["unlike", "two alike"])
def test_a_trend_needs_one_text_on_three_unlike_images(axes, verdict):
    vectors = {image: np.eye(3)[axis] for image, axis in zip("abc", axes, strict=True)}
    judge = judge_of([finished(image) for image in "abc"], outlines(a=TEXT, b=TEXT, c=TEXT))
    judge.find_trends(lambda stored: vectors[stored.image])
    assert judge.verdicts()[0].verdict == verdict


def test_a_bare_image_gets_its_familys_known_template_or_else_one_new_blank():
    entries = [on_blank("cat", "hello", name="typed"), finished("on cat"), finished("wordy"), finished("terse")]
    described = outlines(cat="", wordy="many more words", terse="few", **{"on cat": "goodbye"})
    found = {"on cat": matches(cat=shared(other_text=True)), "wordy": matches(terse=shared(other_text=True))}
    judged = conclusion(judge_of(entries, described, found))
    bare = {"template": None, "template_id": None, "boxes": None, INFERRED: None}
    memes = [bare | {"meme_id": entry.name} for entry in entries]
    memes[0] |= {"template": "the cat", "template_id": "cat", "boxes": ["hello"]}
    painted = []

    def make_blanks(families):
        painted.extend([stored.image for stored in family.samples] for family in families)
        return ["new blank"]

    rows = inferred_rows(judged, pa.Table.from_pylist(memes), make_blanks)
    assert [(row["meme_id"], row["template"], row["template_id"], row["boxes"]) for row in rows] == [
        ("on cat", "the cat", "cat", ["goodbye"]),
        ("wordy", "family-terse", "new blank", ["many more words"]),
        ("terse", "family-terse", "new blank", ["few"]),
    ]
    assert painted == [["terse", "wordy"]]
    assert family_names(judged)["on cat"] == "the cat"


def test_only_different_templates_with_one_picture_are_twins():
    entries = [on_blank("large", "a"), on_blank("large", "b"), on_blank("small", "c"), on_blank("collage", "d")]
    found = {"large": matches(small=shared(), collage=shared(0.2, other_imagery=True))}
    judged = conclusion(judge_of(entries, outlines(large="", small="", collage=""), found))
    memes = pa.table({"meme_id": list("abcd"), "template_id": [entry.image for entry in entries]})
    assert twin_templates(judged, memes) == [("large", "small")]


def test_a_meme_stands_for_its_template_unless_that_was_inferred():
    whole = {"template": "cat", "template_id": "blank", "rendered_id": "image", "boxes": ["hi"], INFERRED: None}
    memes = [
        whole | {"meme_id": "typed"},
        whole | {"meme_id": "uncaptioned", "boxes": None},
        whole | {"meme_id": "inferred", INFERRED: "boxes template template_id"},
        whole | {"meme_id": "imageless", "template_id": None, "rendered_id": None},
    ]
    assert entries_of(pa.Table.from_pylist(memes)) == [
        Entry(WORKSPACE, "typed", "blank", boxes=("hi",), template="cat"),
        Entry(WORKSPACE, "uncaptioned", "image"),
        Entry(WORKSPACE, "inferred", "image", adopted=("cat", "blank")),
        Entry(WORKSPACE, "imageless", problem="it has no image"),
    ]


def test_the_same_file_is_the_first_of_at_most_five_pairs():
    ids = [f"train-{number}" for number in range(7)]
    labels = pa.table({"meme_id": ["asked", *ids], "split": ["test"] + ["train"] * 7})
    training, held_out = split_entries(labels, [finished("image", name) for name in [*reversed(ids), "asked"]])
    files = pa.table({"meme_id": ["asked", "train-3", "train-4"], "rendered_id": ["same", "same", "other"]})
    identical = same_files(files, outlines(image=""), training, held_out)
    relatives = [[Leak(number, False, shared()) for number in range(7)]]
    pairs = pairs_table(labels, training, held_out, identical, relatives).to_pydict()
    assert pairs["training_id"] == ["train-3", "train-0", "train-1", "train-2", "train-4"]
    assert pairs["kind"] == ["copy", "relative", "relative", "relative", "relative"]
    assert set(pairs["split"]) == {"test"}
