"""Best-worst judgments as arrays."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...storage.errors import InputError

Ints = NDArray[np.intp]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

NOT_ENGLISH = "not_english"
UNDERSTANDING = ("understood", "not_understood", NOT_ENGLISH)


@dataclass(frozen=True, kw_only=True, slots=True)
class Answer:
    """One person's choice of the best and the worst in one tuple."""

    items: Sequence[str]
    best: int
    """A position in `items`, from 0."""
    worst: int
    annotator: str | None = None
    assignment: str | None = None
    """The id that the answers of one sitting share."""
    seconds: float | None = None
    """The assignment's mean time for a question."""
    failed_check: bool = False
    adaptive: bool = False
    understanding: Sequence[str | None] = ()
    """One of `UNDERSTANDING` for each item, if that was asked."""
    anchors: Sequence[Sequence[str]] = ()
    """Words for each item, if they were asked for."""


@dataclass(frozen=True, repr=False, eq=False)
class Judgments:
    """Choices of a best and a worst item. Make them with `from_choices`, or `memetrics.jobs.read_judgments`."""

    items: pd.Index
    annotators: pd.Index
    # Each array below has a row for each judgment.
    shown: Ints
    """Items by their place in `items`. A shorter tuple ends in -1."""
    best: Ints
    worst: Ints
    annotator: Ints
    """-1 where it is unknown."""
    assignment: Ints
    seconds: Floats
    failed_check: Flags
    adaptive: Flags
    not_english: Flags
    anchors: NDArray[np.object_]

    @staticmethod
    def from_choices(
        tuples: Iterable[Iterable[Hashable]],
        best: Iterable[Hashable],
        worst: Iterable[Hashable],
        annotators: Iterable[Hashable] | None = None,
    ) -> "Judgments":
        """Makes judgments from lists that have one entry for each.

        Args:
            tuples: The items, in the order shown.
            best: The item that was chosen as best.
            worst: The item that was chosen as worst.
            annotators: Who chose, if that is known.

        >>> Judgments.from_choices([["a", "b", "c"], ["b", "c", "d"]], best=["a", "b"], worst=["c", "d"])
        <2 judgments of 4 items>
        """
        rows = [list(map(str, row)) for row in (tuples.to_numpy() if isinstance(tuples, pd.DataFrame) else tuples)]
        people = [None] * len(rows) if annotators is None else list(map(str, annotators))
        bests = list(map(str, best))
        worsts = list(map(str, worst))
        if not len(rows) == len(bests) == len(worsts) == len(people):
            raise InputError("The tuples, their choices and their annotators must be equally many.")
        answers = []
        for number, (items, most, least, person) in enumerate(zip(rows, bests, worsts, people, strict=True)):
            if len(items) < 2 or most not in items or least not in items:
                raise InputError(f"Judgment {number} chooses {most!r} and {least!r}, but its tuple is {items}.")
            answers.append(Answer(items=items, best=items.index(most), worst=items.index(least), annotator=person))
        return judgments_of(answers)

    def __len__(self) -> int:
        return len(self.shown)

    def __repr__(self) -> str:
        return f"<{len(self):,} judgments of {len(self.items):,} items>"

    def __getitem__(self, rows: Flags | Ints) -> Self:
        """Returns the judgments in these rows. `items` stays whole, so item numbers keep their meaning."""
        chosen: dict[str, Any] = {name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **chosen)


def judgments_of(answers: Sequence[Answer]) -> Judgments:
    if not answers:
        raise InputError("There are no judgments.")
    sizes = np.array([len(answer.items) for answer in answers])
    shown = np.full((len(answers), sizes.max()), -1)
    codes, items = pd.Index(list(chain.from_iterable(each.items for each in answers))).factorize(sort=True)
    shown[np.arange(sizes.max()) < sizes[:, None]] = codes
    not_english = np.zeros(shown.shape, bool)
    anchors = np.full(shown.shape, None)
    for row, answer in enumerate(answers):
        for place, understanding in enumerate(answer.understanding):
            not_english[row, place] = understanding == NOT_ENGLISH
        for place, words in enumerate(answer.anchors):
            anchors[row, place] = list(words) or None
    names = _in_one_case([answer.annotator for answer in answers])
    annotator, annotators = pd.Index(names).factorize(sort=True)
    assignment, _ = pd.Index([answer.assignment for answer in answers]).factorize()
    return Judgments(
        items=pd.Index(items),
        annotators=pd.Index(annotators),
        shown=shown,
        best=np.array([answer.best for answer in answers]),
        worst=np.array([answer.worst for answer in answers]),
        annotator=annotator,
        assignment=_distinct_where_unknown(assignment),
        seconds=np.array([answer.seconds for answer in answers], float),
        failed_check=np.array([answer.failed_check for answer in answers]),
        adaptive=np.array([answer.adaptive for answer in answers]),
        not_english=not_english,
        anchors=anchors,
    )


def _in_one_case(names: Sequence[str | None]) -> list[str | None]:
    """Spells ids that differ only in case as the first of them is spelt."""
    first: dict[str, str] = {}
    return [name and first.setdefault(name.casefold(), name) for name in names]


def _distinct_where_unknown(codes: Ints) -> Ints:
    """Gives each -1 a code of its own."""
    return np.where(codes < 0, codes.max(initial=-1) + np.cumsum(codes < 0), codes)


def people_of(judgments: Judgments) -> Ints:
    """Numbers who made each judgment. Where annotators are not named, each assignment counts as another person."""
    return np.where(judgments.annotator >= 0, judgments.annotator, len(judgments.annotators) + judgments.assignment)


def at(matrix: NDArray[Any], positions: Ints) -> NDArray[Any]:
    """Returns one value from each row of the matrix: the one at that row's position."""
    values: NDArray[Any] = matrix.ravel()[np.arange(len(matrix)) * matrix.shape[1] + positions]
    return values


def per_item(codes: Ints, items: int, weights: NDArray[Any] | None = None) -> Floats:
    """Returns how often each item occurs in `codes`, or the sum of its `weights`. Padding, -1, is ignored."""
    flat = None if weights is None else np.broadcast_to(weights, codes.shape).ravel()
    return np.bincount(codes.ravel() + 1, flat, items + 1)[1:].astype(float)


def outcomes(judgments: Judgments) -> Floats:
    """Returns an array shaped like `shown`: 1 where the item was chosen best, -1 for worst, and 0 for the rest."""
    places = np.arange(judgments.shown.shape[1])
    values: Floats = (places == judgments.best[:, None]).astype(float) - (places == judgments.worst[:, None])
    return values
