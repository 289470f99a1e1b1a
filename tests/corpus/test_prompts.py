import pytest
from hypothesis import given
from hypothesis import strategies as st

from memetrics.corpus.filters.near_copies import copies_of, repeats_in
from memetrics.corpus.prompts import Brief


@pytest.mark.parametrize(
    ("boxes", "reply", "expected"),
    [
        (2, ' "up | down"\nHope that helps', ["up", "down"]),
        (2, '"up" | "down"', ["up", "down"]),
        (1, '"No," he said, "never"', ['"No," he said, "never"']),
        (1, "Here is one:\n\nsuch wow", None),
        (2, "1. **up** | **down!**", ["up", "down!"]),
        (1, "what the f** is f**k", ["what the f** is f**k"]),
        (1, "oh\xa0well 🤷\u200d♂️", ["oh well 🤷\u200d♂️"]),
        (2, "up | ...", None),
        (2, "up | down | out", None),
        (1, "up \x1b[2J", None),
    ],
)
def test_a_reply_is_read_as_boxes(boxes, reply, expected):
    assert Brief("", boxes, []).boxes_in(reply) == expected


@given(st.lists(st.text("ab |\n", max_size=8).map("x{}".format), min_size=1, max_size=4))
def test_an_example_is_shown_with_as_many_boxes_as_it_has(boxes):
    brief = Brief("name", len(boxes), [boxes])
    assert len(brief.boxes_in(brief.chat(0, str)[1]["content"])) == len(boxes)


@pytest.mark.parametrize(("third", "written"), [("ONE", "SO NEW"), ("One", "So new")])
def test_the_writer_sees_no_capitals_and_its_captions_are_in_the_templates_usual_case(third, written):
    brief = Brief("", 1, [["I SHOUT"], ["I do Not"], [third]])
    assert {"i shout", "I do Not"} < {turn["content"] for turn in brief.chat(0, str)}
    assert brief.boxes_in("So new") == [written]


def test_copies_differ_only_in_case_marks_or_a_word():
    known = ["I don't always test my code but when I do it is in production"]
    captions = [
        "I DONT ALWAYS TEST MY CODE... but when I do, it is in production!",
        "I don't always test my code but when I do it is in staging",
        "I don't always walk the dog but when I do he picks the route",
    ]
    assert copies_of(known, captions).tolist() == [True, True, False]
    assert repeats_in([*captions, captions[2]]).tolist() == [False, True, False, True]
    assert (copies_of([], captions).any(), len(copies_of(known, [])), len(repeats_in([]))) == (False, 0, 0)
