"""The screens of a task, what counts as an answer to each, and the judgments that they add up to."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from ...analysis.bws.judgments import NOT_ENGLISH, UNDERSTANDING
from .store import Record, Tuple
from .words import MOST_ANCHORS, anchor_word

Form = Mapping[str, Sequence[str]]


class BadAnswerError(Exception):
    """A screen's answer cannot be accepted. The message is for the annotator."""


@dataclass(frozen=True)
class Screen:
    kind: Literal["meme", "tuple", "check"]
    items: list[str]
    tuple_id: int | None = None
    adaptive: bool = False
    expected: list[int] | None = None
    """The positions that an attention check asks for."""

    @property
    def questions(self) -> int:
        return 2 if self.kind == "meme" else 1


def screens_of(tuples: Sequence[Tuple], checks: int) -> list[Screen]:
    """Returns a task's screens in the paper's order: every meme alone, then the tuples, with checks among them."""
    memes = list(dict.fromkeys(item for each in tuples for item in each.items))
    choices = [Screen("tuple", each.items, each.tuple_id, each.adaptive) for each in tuples]
    for _ in range(checks):
        size = len(tuples[0].items)
        check = Screen("check", random.sample(memes, size), expected=random.sample(range(size), 2))
        choices.insert(random.randint(0, len(choices)), check)
    return [Screen("meme", [item]) for item in memes] + choices


def read_answer(screen: Screen, form: Form, tokens: Sequence[str]) -> dict[str, Any]:
    if screen.kind != "meme":
        best, worst = (_places(form.get(name, ()), len(screen.items)) for name in ("best", "worst"))
        if len(best) != 1 or len(worst) != 1 or best == worst:
            raise BadAnswerError("Choose one meme as the most humorous, and another as the least.")
        return {"best": best[0], "worst": worst[0]}
    said = form.get("understanding", ())
    if len(said) != 1 or said[0] not in UNDERSTANDING:
        raise BadAnswerError("Say whether you understand the meme.")
    places = _places(form.get("anchor", ()), len(tokens))
    if len(places) > MOST_ANCHORS:
        raise BadAnswerError(f"Choose {MOST_ANCHORS} words at most.")
    words = [] if said[0] == NOT_ENGLISH else [anchor_word(tokens[place]) for place in places]
    return {"understanding": said[0], "anchors": list(dict.fromkeys(words))}


def _places(values: Sequence[str], count: int) -> list[int]:
    if not set(values) <= set(map(str, range(count))):
        raise BadAnswerError("That is not one of the choices.")
    return sorted(set(map(int, values)))


def checked_seconds(claimed: Sequence[str], questions: int, elapsed: float) -> list[float]:
    """Returns the browser's time for each question, cut down to what passed on the server's own clock."""
    try:
        seconds = [float(value) for value in claimed]
    except ValueError:
        seconds = []
    if len(seconds) != questions or not all(0 <= value < math.inf for value in seconds):
        return [elapsed / questions] * questions
    return [value * min(1, elapsed / (sum(seconds) or 1)) for value in seconds]


def records_of(
    assignment: str, annotator: str, screens: Sequence[Screen], answers: Sequence[Mapping[str, Any]]
) -> list[Record]:
    """Returns a judgment for each tuple that was answered. A task that was cut short has fewer answers than screens."""
    pairs = list(zip(screens, answers, strict=False))
    looks = {screen.items[0]: answer for screen, answer in pairs if screen.kind == "meme"}
    seconds = fmean(value for screen, answer in pairs if screen.kind != "check" for value in answer["seconds"])
    failed = any(screen.expected not in (None, [answer.get("best"), answer.get("worst")]) for screen, answer in pairs)
    return [
        Record(
            judgment_id=f"{assignment}-{screen.tuple_id}",
            tuple_id=screen.tuple_id,
            assignment=assignment,
            annotator=annotator,
            items=screen.items,
            best=answer["best"],
            worst=answer["worst"],
            understanding=[looks[item]["understanding"] for item in screen.items],
            anchors=[looks[item]["anchors"] for item in screen.items],
            seconds=seconds,
            question_seconds=[
                *(value for item in screen.items for value in looks[item]["seconds"]),
                *answer["seconds"],
            ],
            failed_check=failed,
            adaptive=screen.adaptive,
        )
        for screen, answer in pairs
        if screen.kind == "tuple"
    ]
