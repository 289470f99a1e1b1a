"""From the rows of users' tables, once they are matched to memes, to each meme's classes, score and split."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ..storage.errors import InputError, RowError, quoted, some_of
from .classes import Classes, RatingsError, find_classes
from .label_answers import SHARE_OF_SLIPS, Tally, by_meme, mean_ratings, require_one_answer_each
from .label_files import ChoiceError, LabelRow, LabelRows
from .label_matching import Matched
from .label_scales import Scale, Tails
from .labels import YES_OR_NO
from .rejects import Reject

_MOST = 0.75
_PEOPLE = re.compile(r"annotat|rater|worker|coder|user|participant|judge|person|labell?er", re.IGNORECASE)


@dataclass(frozen=True)
class ClassRule:
    """How a row gets its classes."""

    names: list[str]
    classify: Callable[[LabelRow], frozenset[int] | None]
    """Gives the numbers of a row's classes, or None if it says nothing of them."""
    origin: str
    """Where the classes come from, for messages."""
    is_of_scores: bool = False

    @classmethod
    def of_scores(cls, file: LabelRows, scale: Scale | Tails) -> "ClassRule":
        return cls(list(YES_OR_NO), scale.classify, f"{file.header!r} ({scale})", is_of_scores=True)

    @classmethod
    def of_classes(cls, file: LabelRows, renaming: Mapping[str, str], *, are_classes: bool) -> "ClassRule":
        """Finds the classes in the label column. With `are_classes`, numbers are never taken for ratings."""
        cells = [row.labels for row in file.rows if row.labels]
        counts = Counter(value for cell in cells for value in cell)
        try:
            classes = find_classes(counts, renaming, are_classes=are_classes)
        except RatingsError as error:
            raise _ratings_or_classes(file.header, error.numbers) from None
        if classes.names == list(YES_OR_NO) and not renaming and any(len(cell) > 1 for cell in cells):
            cause = f"{file.header!r} holds lists of yes and no, and a meme has one class."
            raise ChoiceError(cause, {"For the first of each": {"columns": {"label": f"{file.header}.0"}}})
        _require_one_naming(file.rows, classes)
        return cls(classes.names, partial(_class_numbers, classes), repr(file.header))


@dataclass(frozen=True, slots=True)
class Labelled:
    """What is said of one meme."""

    classes: frozenset[int] | None
    score: float | None
    split: str | None
    weight: float | None
    tally: Tally | None = None
    """The answers, if several people gave some."""


@dataclass(frozen=True)
class Labelling:
    """What the tables say of all the memes, and what had to be left out."""

    rule: ClassRule
    memes: dict[str, Labelled]
    rows: int
    """How many rows the tables have."""
    rejects: list[Reject]
    outside_set: int

    def class_counts(self) -> dict[str, int]:
        counts = Counter(number for each in self.memes.values() for number in each.classes or ())
        return {name: counts[number] for number, name in enumerate(self.rule.names)}

    @property
    def has_classes(self) -> bool:
        return any(each.classes for each in self.memes.values())

    @property
    def is_multi_label(self) -> bool:
        """Whether any meme has several classes."""
        return any(len(each.classes or ()) > 1 for each in self.memes.values())

    @property
    def unclassified(self) -> int:
        """The number of memes that have a score and no class."""
        return sum(not each.classes and each.score is not None for each in self.memes.values())

    @property
    def tallies(self) -> list[Tally]:
        return [each.tally for each in self.memes.values() if each.tally]


def label_memes(file: LabelRows, matched: Matched, rule: ClassRule, only: Collection[str] | None = None) -> Labelling:
    """Applies the rule to the matched rows. With `only`, it keeps just the memes with these ids."""
    _require_one_split_each(matched.rows)
    memes, rejects = (_by_majority if file.are_answers else _by_meme)(matched.rows, rule)
    kept = {meme_id: each for meme_id, each in memes.items() if only is None or meme_id in only}
    return Labelling(
        rule=rule,
        memes=kept,
        rows=len(file.rows) + len(file.rejects),
        rejects=sorted([*file.rejects, *matched.rejects, *rejects], key=lambda each: (each.file, each.line or 0)),
        outside_set=len(memes) - len(kept),
    )


def _require_one_naming(rows: Sequence[LabelRow], classes: Classes) -> None:
    """Refuses files of which one numbers the classes that another names. Each class would become two."""
    names: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        for value in row.labels or ():
            if value not in classes.numbers:
                names[row.file].add(value)
            elif (number := classes.numbers[value]) is not None:
                names[row.file].add(classes.names[number])
    numbered = [file for file, own in names.items() if own and all(map(str.isdecimal, own))]
    named = [file for file, own in names.items() if own and not any(map(str.isdecimal, own))]
    if numbered and named:
        raise InputError(
            f"{numbered[0]} has the classes {some_of(sorted(names[numbered[0]]))}, and {named[0]} has "
            f"{some_of(sorted(names[named[0]]))}. Say which name each number stands for, with --map NUMBER=NAME."
        )


def _class_numbers(classes: Classes, row: LabelRow) -> frozenset[int] | None:
    if row.labels is None:
        return None
    numbers = [classes.number_of(value) for value in row.labels]
    return frozenset(number for number in numbers if number is not None)


def _ratings_or_classes(header: str, numbers: list[float]) -> ChoiceError:
    low = numbers[0]
    high = numbers[-1]
    scale = {}
    if high > low:
        scale = {"midpoint": round((low + high) / 2, 9), "threshold": round((high - low) / 8, 9)}
    choices = {"As ratings": {"columns": {"label": "", "score": header}, **scale}}
    if all(number.is_integer() for number in numbers):
        choices["As classes"] = {"columns": {"label": header}}
    return ChoiceError(f"{header!r} runs from {low:g} to {high:g}, so it may hold ratings.", choices)


def _by_meme(rows: Sequence[LabelRow], rule: ClassRule) -> tuple[dict[str, Labelled], list[Reject]]:
    """Returns what the rows say of each meme. Rows that contradict each other are rejected."""
    mentions: dict[str, list[tuple[LabelRow, Labelled]]] = defaultdict(list)
    rejects = []
    for row in rows:
        try:
            labelled = Labelled(rule.classify(row), row.score, row.split, row.weight)
        except RowError as error:
            rejects.append(row.rejected(str(error)))
        else:
            mentions[row.meme_id].append((row, labelled))

    _require_no_annotations([found for found in mentions.values() if len(found) > 1], len(mentions))
    memes = {}
    for meme_id, found in mentions.items():
        said = {labelled for _, labelled in found}
        if len(said) > 1:
            rejects += [row.rejected("its id has other values on another line") for row, _ in found]
        else:
            memes[meme_id] = said.pop()
    return memes, rejects


def _by_majority(rows: Sequence[LabelRow], rule: ClassRule) -> tuple[dict[str, Labelled], list[Reject]]:
    """Returns each meme's commonest class, or the class of its mean rating."""
    require_one_answer_each(rows)
    memes = {}
    rejects = []
    for meme_id, own in by_meme(rows).items():
        answers: list[float] = []
        for row in own:
            try:
                answers += _answers_in(row, rule)
            except RowError as error:
                rejects.append(row.rejected(str(error)))
        tally = Tally(tuple(answers)) if answers else None
        [mean] = mean_ratings(own)
        if rule.is_of_scores:
            classes = rule.classify(mean)
        else:
            classes = None if tally is None or tally.majority is None else frozenset([tally.majority])
        split = next((row.split for row in own if row.split), None)
        memes[meme_id] = Labelled(classes, mean.score, split, mean.weight, tally)
    return memes, rejects


def _answers_in(row: LabelRow, rule: ClassRule) -> list[float]:
    """Returns the row's one answer, or none if it is blank."""
    if rule.is_of_scores:
        return [] if row.score is None else [row.score]
    classes = rule.classify(row) or ()
    if len(classes) > 1:
        raise RowError("one person gives several classes; --column label=HEADER.0 takes the first")
    return list(classes)


def _require_no_annotations(repeated: Sequence[Sequence[tuple[LabelRow, Labelled]]], memes: int) -> None:
    """To reject the rows that disagree would keep only the memes that everyone agreed on, which are the easy ones."""
    disputed = [found for found in repeated if len({labelled for _, labelled in found}) > 1]
    are_most_repeated = len(repeated) > max(1, _MOST * memes)
    if len(disputed) > max(1, SHARE_OF_SLIPS * memes) or (disputed and are_most_repeated):
        rows = [row for row, _ in disputed[0]]
        lines = ", ".join(str(row.row.line) for row in rows[:5])
        headers = [header for header in rows[0].row.cells if _PEOPLE.search(header)]
        raise ChoiceError(
            f"{len(repeated):,} memes have several rows, and those of {len(disputed):,} disagree, such as "
            f"{quoted(rows[0].meme_id)} ({rows[0].file}, lines {lines}). If these are several people's answers, "
            "say who gave each with --column annotator=HEADER.",
            {f"If {header!r} says that": {"columns": {"annotator": header}} for header in headers},
        )


def _require_one_split_each(rows: Sequence[LabelRow]) -> None:
    first: dict[str, LabelRow] = {}
    clashing = []
    for row in rows:
        if row.split:
            first.setdefault(row.meme_id, row)
            if row.split != first[row.meme_id].split:
                clashing.append(row)
    if clashing:
        other = clashing[0]
        one = first[other.meme_id]
        raise InputError(
            f"{len({row.meme_id for row in clashing}):,} memes are in two splits: the id {quoted(one.meme_id)} is in "
            f"{one.split!r} ({one.file}, line {one.row.line}) and in {other.split!r} ({other.file}, line "
            f"{other.row.line}). Keep each in one split, or leave one of the files out."
        )
