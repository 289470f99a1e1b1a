from memetrics.analysis.memetics.leaks import LeakFinder
from tests.analysis.memetics.evidence import finished, matches, on_blank, outline, outlines, shared

TEXT = "when the meeting could have been an email"


def leaks(training, held_out, described, found=None):
    """Each held-out entry's leaks, as the training entry's name and whether it is a copy."""
    lists = LeakFinder(training, held_out, described).leaks(found or {})
    return [[(training[leak.training].name, leak.is_copy) for leak in each] for each in lists]


def test_copies_come_first_and_then_the_clearest_relatives():
    training = [finished(image) for image in ("faint", "clear", "copy", "unrelated")]
    described = outlines(faint="", clear="", copy="", unrelated="", asked="")
    found = matches(faint=shared(0.3, other_text=True), clear=shared(other_text=True), copy=shared(strength=0.1))
    assert leaks(training, [finished("asked")], described, {"asked": found}) == [
        [("copy", True), ("clear", False), ("faint", False)]
    ]


def test_held_out_memes_do_not_leak_to_each_other():
    held_out = [on_blank("dog", "same", name="one"), on_blank("dog", "same", name="two"), on_blank("cat", "new")]
    assert leaks([on_blank("cat", "old")], held_out, outlines(cat="", dog="")) == [[], [], [("old", False)]]


def test_the_same_text_is_a_leak_only_between_images_that_are_only_text():
    described = {
        "note": outline("note", TEXT, imagery=0),
        "same note": outline("same note", TEXT.upper(), imagery=0),
        "photo": outline("photo", TEXT),
        "other photo": outline("other photo", TEXT),
    }
    training = [finished("note"), finished("photo")]
    assert leaks(training, [finished("same note"), finished("other photo")], described) == [[("note", True)], []]


def test_training_pictures_with_the_same_caption_are_proposed_unless_they_are_matched():
    described = outlines(missed=TEXT, matched=TEXT, other="nothing like it at all, really", asked=TEXT)
    described["note"] = outline("note", TEXT, imagery=0)
    training = [finished(image) for image in ("missed", "matched", "other", "note")]
    finder = LeakFinder(training, [finished("asked")], described)
    assert finder.proposed_by_caption({"asked": matches(matched=shared())}) == {"asked": ["missed"]}
