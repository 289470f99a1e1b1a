"""From rows that are matched to memes to tables of labels, with one row a meme."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..storage.errors import InputError, RowError, quoted, some_of
from .classes import Classes, RatingsError, find_classes
from .label_files import ChoiceError, LabelRow, LabelRows
from .labels import LABELS, YES_OR_NO
from .rejects import Reject
from .splits import in_splits, split_names
from .template_links import group_numbers

Classify = Callable[[LabelRow], frozenset[int] | None]
"""Gives the numbers of a row's classes, or None if it says nothing of them."""


@dataclass(frozen=True)
class Scale:
    """Turns scores into classes. Only those at least `threshold` above or below `midpoint` get one."""

    midpoint: float
    threshold: float

    def classify(self, row: LabelRow) -> frozenset[int] | None:
        if row.score is None or round(abs(row.score - self.midpoint), 12) < self.threshold:  # 0.7 - 0.5 is under 0.2
            return None
        return frozenset([int(row.score > self.midpoint)])

    def __str__(self) -> str:
        return (
            f"class 1 from {self.midpoint + self.threshold:g} up, class 0 from {self.midpoint - self.threshold:g} down"
        )


@dataclass(frozen=True)
class Tails:
    """Turns scores into classes within each template, for ratings that have no neutral point."""

    share: float
    classes: Mapping[str, int]

    @classmethod
    def of(cls, rows: Sequence[LabelRow], memes: pa.Table, share: float) -> "Tails":
        """Finds the highest and lowest `share` of each `group` of `memes`, in each split. Equal scores go together."""
        scored = pd.DataFrame(
            [(row.meme_id, row.split or "", row.score) for row in rows if row.score is not None],
            columns=["meme_id", "split", "score"],
        ).drop_duplicates("meme_id")
        scored["group"] = group_numbers(memes)[pc.index_in(pa.array(scored["meme_id"], pa.string()), memes["meme_id"])]
        scores = scored["score"].astype(float)
        templates = scores.groupby([scored["group"], scored["split"]])
        is_low, is_high = (
            scores <= templates.transform("quantile", share),
            scores >= templates.transform("quantile", 1 - share),
        )
        is_low &= scores < templates.transform("max")
        is_high &= scores > templates.transform("min")
        at_an_end = is_low != is_high
        return cls(share, dict(zip(scored["meme_id"][at_an_end], map(int, is_high[at_an_end]), strict=True)))

    def classify(self, row: LabelRow) -> frozenset[int] | None:
        return frozenset([self.classes[row.meme_id]]) if row.meme_id in self.classes else None

    def __str__(self) -> str:
        return f"class 1 is the highest {100 * self.share:g}% of each template, class 0 the lowest, with any ties"


@dataclass(frozen=True, slots=True)
class Labelled:
    """What is said of one meme."""

    classes: frozenset[int] | None
    score: float | None
    split: str | None
    weight: float | None


def classes_in(file: LabelRows, renaming: Mapping[str, str], *, are_classes: bool) -> tuple[list[str], Classify]:
    """Returns the names of the classes in the label column, and the function that gives a row's."""
    header, lists = file.header, [row.labels for row in file.rows if row.labels]
    try:
        classes = find_classes(Counter(each for some in lists for each in some), renaming, are_classes=are_classes)
    except RatingsError as error:
        raise _ratings_or_classes(header, error.numbers) from None
    if classes.names == list(YES_OR_NO) and not renaming and any(len(some) > 1 for some in lists):
        cause = f"{header!r} holds lists of yes and no, and a meme has one class."
        raise ChoiceError(cause, {"For the first of each": {"columns": {"label": f"{header}.0"}}})
    return classes.names, lambda row: _numbers_of(row, classes)


def _numbers_of(row: LabelRow, classes: Classes) -> frozenset[int] | None:
    if row.labels is None:
        return None
    return frozenset(number for cell in row.labels if (number := classes.number_of(cell)) is not None)


def _ratings_or_classes(header: str, numbers: list[float]) -> ChoiceError:
    low, high = numbers[0], numbers[-1]
    scale = {"midpoint": round((low + high) / 2, 9), "threshold": round((high - low) / 8, 9)} if high > low else {}
    choices = {"As ratings": {"columns": {"label": "", "score": header}, **scale}}
    if all(number.is_integer() for number in numbers):
        choices["As classes"] = {"columns": {"label": header}}
    return ChoiceError(f"{header!r} runs from {low:g} to {high:g}, so it may hold ratings.", choices)


def by_meme(rows: Sequence[LabelRow], classify: Classify) -> tuple[dict[str, Labelled], list[Reject]]:
    """Returns what the rows say of each meme. Rows that contradict each other are rejected."""
    mentions: dict[str, list[tuple[LabelRow, Labelled]]] = defaultdict(list)
    memes, rejects = {}, []
    for row in rows:
        try:
            labelled = Labelled(classify(row), row.score, row.split, row.weight)
        except RowError as error:
            rejects.append(row.rejected(str(error)))
        else:
            mentions[row.meme_id].append((row, labelled))
    for meme_id, found in mentions.items():
        if len({each for _, each in found}) > 1:
            rejects += [row.rejected("its id has other values on another line") for row, _ in found]
        else:
            memes[meme_id] = found[0][1]
    return memes, rejects


def require_one_split_each(rows: Sequence[LabelRow]) -> None:
    first: dict[str, LabelRow] = {}
    twice = [row for row in rows if row.split and first.setdefault(row.meme_id, row).split != row.split]
    if twice:
        one, other = first[twice[0].meme_id], twice[0]
        raise InputError(
            f"{len({row.meme_id for row in twice}):,} memes are in two splits: the id {quoted(one.meme_id)} is in "
            f"{one.split!r} ({one.file}, line {one.row.line}) and in {other.split!r} ({other.file}, line "
            f"{other.row.line}). Keep each in one split, or leave one of the files out."
        )


def labels_table(memes: Mapping[str, Labelled], whether: int | None = None) -> pa.Table:
    """Returns a row for each meme that has a label, a score or a split.

    The label is the meme's first class or, given the number of a class, `whether` the meme has it.
    """

    def label(classes: frozenset[int] | None) -> int | None:
        return min(classes or (), default=None) if classes is None or whether is None else int(whether in classes)

    rows = [(meme_id, label(each.classes), each.score, each.split, each.weight) for meme_id, each in memes.items()]
    schema = pa.schema([*LABELS, ("split", pa.string()), ("weight", pa.float64())])
    table = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
    table = table.filter(pc.field("label").is_valid() | pc.field("score").is_valid() | pc.field("split").is_valid())
    return table.drop_columns([name for name in ("split", "weight") if table[name].null_count == len(table)])


def splits_of_one_class(labels: pa.Table) -> dict[str, int]:
    """Returns the splits whose labelled memes are all of one class, each with that class."""
    found = {name: labels["label"].filter(in_splits(labels, [name])).drop_null() for name in split_names(labels)}
    return {name: classes[0].as_py() for name, classes in found.items() if pc.count_distinct(classes).as_py() == 1}


def names_by_class(name: str, classes: Sequence[str]) -> list[str]:
    """Returns a name for the yes-or-no labels of each class, such as `techniques.loaded-language`."""
    names = [
        f"{name}.{'-'.join(re.findall('[a-z0-9]+', each.lower()))[:40] or place}" for place, each in enumerate(classes)
    ]
    if len(set(names)) < len(names):
        raise InputError(
            f"Some of the classes {some_of(classes)} differ only in marks. Rename or merge them with --map."
        )
    return names
