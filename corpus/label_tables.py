"""The tables that store a labelling: one, or one for each class if a meme has several."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.errors import InputError, some_of
from .label_answers import Tally
from .label_scales import scale_advice
from .labelling import Labelled, Labelling
from .labels import ANSWERS, LABELS, SHARE, YES_OR_NO
from .splits import in_splits, split_names

_OPTIONAL = {"split": pa.string(), "weight": pa.float64()}
_SCHEMA = pa.schema([*LABELS, *_OPTIONAL.items()])
_LONGEST_CLASS_IN_NAME = 40


@dataclass(frozen=True)
class LabelTables:
    """What is to be stored."""

    tables: dict[str, pa.Table]
    """By name. All have the same memes."""
    classes: Sequence[str]
    """What the numbers in each table's `label` stand for."""
    notes: list[str]

    @property
    def first(self) -> pa.Table:
        return next(iter(self.tables.values()))


def label_tables(name: str, labelling: Labelling) -> LabelTables:
    """Returns the tables to store under this name, or raises if nothing could be learnt from them."""
    if labelling.is_multi_label:
        return _table_for_each_class(name, labelling)
    return _one_table(name, labelling)


def labels_table(memes: Mapping[str, Labelled], whether: int | None = None, classes: int = 0) -> pa.Table:
    """Returns a row for each meme that has a label, a score, a split or people's answers.

    The label is the meme's first class or, given the number of a class, `whether` the meme has it. Where people chose
    among so many `classes`, each class gets a column with its share.
    """
    rows = []
    for meme_id, each in memes.items():
        label = _label(each.classes, whether)
        rows.append(
            {"meme_id": meme_id, "label": label, "score": each.score, "split": each.split, "weight": each.weight}
        )
    table = pa.Table.from_pylist(rows, _SCHEMA)
    says_something = pc.field("label").is_valid() | pc.field("score").is_valid() | pc.field("split").is_valid()
    tallies = [each.tally for each in memes.values()]
    if any(tallies):
        table = _with_answers(table, tallies, classes)
        says_something |= pc.field(ANSWERS).is_valid()
    table = table.filter(says_something)
    return table.drop_columns([name for name in _OPTIONAL if table[name].null_count == len(table)])


def _with_answers(labels: pa.Table, tallies: Sequence[Tally | None], classes: int) -> pa.Table:
    labels = labels.append_column(ANSWERS, pa.array([each and len(each.answers) for each in tallies], pa.int32()))
    for number in range(classes):
        shares = pa.array([each and each.share(number) for each in tallies], pa.float64())
        labels = labels.append_column(f"{SHARE}{number}", shares)
    return labels


def _label(classes: frozenset[int] | None, whether: int | None) -> int | None:
    if classes is None:
        return None
    if whether is None:
        return min(classes, default=None)
    return int(whether in classes)


def _one_table(name: str, labelling: Labelling) -> LabelTables:
    classes = labelling.rule.names
    labels = labels_table(labelling.memes, classes=0 if labelling.rule.is_of_scores else len(classes))
    advice = scale_advice(labels["score"]) if labelling.rule.is_of_scores else "Check the column and --map."
    of_one_class = _splits_of_one_class(labels)
    if of_one_class:
        split, number = next(iter(of_one_class.items()))
        raise InputError(
            f"The split {split!r} has only one class, {classes[number]!r}, so nothing can be learnt or measured on it. "
            f"{advice} If its labels are only placeholders, leave them empty."
        )

    labelled = labels.filter(labels["label"].is_valid())
    notes = [
        f"The split {split!r} has no labels. The predict command can answer for it."
        for split in split_names(labels)
        if split not in split_names(labelled)
    ]
    if len(labelled["label"].unique()) == 1:
        notes.append(f"All are of one class, so they cannot be cross-validated. {advice}")
    return LabelTables({name: labels}, classes, notes)


def _table_for_each_class(name: str, labelling: Labelling) -> LabelTables:
    names = names_under(name, labelling.rule.names)
    tables = {each: labels_table(labelling.memes, whether=number) for number, each in enumerate(names)}
    notes = [f"A meme has several classes, so each class has yes-or-no labels of its own: {some_of(names, 30)}."]
    too_rare = [each for each, labels in tables.items() if _splits_of_one_class(labels)]
    if too_rare:
        notes.append(f"A split has only yes or only no for {some_of(too_rare)}, so cv cannot use those.")
    return LabelTables(tables, YES_OR_NO, notes)


def _splits_of_one_class(labels: pa.Table) -> dict[str, int]:
    """Returns the splits whose labelled memes are all of one class, each with that class."""
    found = {}
    for split in split_names(labels):
        classes = labels["label"].filter(in_splits(labels, [split])).drop_null().unique()
        if len(classes) == 1:
            found[split] = classes[0].as_py()
    return found


def names_under(name: str, values: Sequence[str]) -> list[str]:
    """Returns a name for the labels of each class or each value of `--by`, such as `techniques.loaded-language`."""
    names = []
    for number, each in enumerate(values):
        words = "-".join(re.findall("[a-z0-9]+", each.lower()))[:_LONGEST_CLASS_IN_NAME]
        names.append(f"{name}.{words or number}")
    if len(set(names)) < len(names):
        raise InputError(f"Some of {some_of(values)} differ only in marks. Rename them, in the file or with --map.")
    return names
