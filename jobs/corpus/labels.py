"""labels: users' tables of classes or scores, with any splits, matched to the workspace's memes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ...cluster.stage import nearly_all
from ...corpus import labelling
from ...corpus.classes import look_alikes
from ...corpus.label_files import ChoiceError, LabelRow, read_label_files
from ...corpus.label_matching import match_memes
from ...corpus.labels import YES_OR_NO, delete_labels, write_labels
from ...corpus.memes import Corpus
from ...corpus.rejects import keep_rejects
from ...corpus.schema import FILE
from ...corpus.sets import read_set, require_free_name, select_memes
from ...corpus.splits import in_splits, split_names
from ...corpus.template_links import grouped_memes
from ...results.summary import Summary
from ...storage.errors import InputError, some_of
from ...storage.tables import Dialect
from ...storage.workspace import Workspace
from ..options import command_line
from ..run import Run, WorkspaceLike
from ..settings import one_or_many
from .settings import LabelsSettings

PAPER_THRESHOLD = 0.5
_USUAL_TAILS = 0.1


@dataclass(frozen=True)
class LabelsSummary(Summary):
    name: str
    stored_as: list[str]
    """That name or, where a meme has several classes, one name for each class."""
    labelled: int
    positive: int
    """Memes of class 1, which is the second of `classes`."""
    classes: dict[str, int]
    splits: dict[str, int]
    """The memes in each split, with a label or not."""
    unknown: int
    """Ids that no meme in the workspace has."""
    outside_set: int
    unclassified: int
    """Memes whose score lies between the thresholds."""
    empty: int
    """Memes whose row has no class, score or split."""
    rejected: int
    notes: list[str]

    def __str__(self) -> str:
        left_out = {
            "unknown ids": self.unknown,
            "outside the set": self.outside_set,
            "without a label": self.empty,
            "rejected rows": self.rejected,
        }
        classes = ", ".join(f"{count:,} {name!r}" for name, count in self.classes.items())
        classes = f"{self.positive:,} of them class 1" if tuple(self.classes) == YES_OR_NO else classes
        lines = [f"Labelled {self.labelled:,} memes as {some_of(self.stored_as, 2)}, {classes}."]
        if self.splits:
            lines.append(f"Splits: {', '.join(f'{count:,} in {name!r}' for name, count in self.splits.items())}.")
        if self.unclassified:
            lines.append(f"Another {self.unclassified:,} have a score and no class. They teach the heads on scores.")
        if reasons := [f"{count:,} {reason}" for reason, count in left_out.items() if count]:
            lines.append(f"Left out: {', '.join(reasons)}.")
        return "\n".join([*lines, *self.notes])


def add_labels(workspace: WorkspaceLike, settings: LabelsSettings) -> LabelsSummary:
    """Stores labels and their set, in place of any of the same name.

    >>> add_labels("my-memes", LabelsSettings(file="memes.csv", name="funny")).labelled
    24
    """
    with Run("labels", workspace, settings) as run:
        require_free_name(run.workspace, settings.name, "labels")
        try:
            return run.finish(_add_labels(run.workspace, settings))
        except ChoiceError as error:
            commands = [f"{why}: {_command(run.workspace, settings, how)}" for why, how in error.choices.items()]
            raise InputError("\n".join([str(error), *commands])) from None


def _add_labels(workspace: Workspace, settings: LabelsSettings) -> LabelsSummary:
    known = select_memes(workspace, None, [FILE])
    prefer_score = bool(settings.has_scale or settings.tails or settings.columns.get("score"))
    dialect = Dialect(settings.encoding, settings.decimal)
    file = read_label_files(one_or_many(settings.file), settings.columns, dialect, prefer_score=prefer_score)
    if file.by_score and settings.map:
        raise InputError(f"--map renames classes, and {file.header!r} holds scores. Use --midpoint and --threshold.")
    if settings.tails and not file.by_score:
        raise InputError(f"--tails needs scores, and {file.header!r} holds classes. Use --column score=HEADER.")
    matched = match_memes(file.rows, known, settings.id_prefix)
    if file.by_score:
        scale = _scale(workspace, settings, matched.rows)
        classes, origin = list(YES_OR_NO), f"{file.header!r} ({scale})"
        classify: labelling.Classify = scale.classify
    else:
        classes, classify = labelling.classes_in(file, settings.map, are_classes="label" in settings.columns)
        origin = repr(file.header)

    labelling.require_one_split_each(matched.rows)
    memes, rejects = labelling.by_meme(matched.rows, classify)
    rejects, rows = [*file.rejects, *matched.rejects, *rejects], len(file.rows) + len(file.rejects)
    record = partial(keep_rejects, workspace, f"labels-{settings.name}", rejects)
    if nearly_all(len(rejects), rows):
        raise InputError("\n".join([f"{len(rejects):,} of {rows:,} rows are unusable. Check --column.", *record()]))
    outside_set = memes.keys() - read_set(workspace, settings.set).to_pylist() if settings.set else set()
    memes = {meme_id: each for meme_id, each in memes.items() if meme_id not in outside_set}

    notes = list(file.notes)
    if matched.unknown:
        notes.append(f"No meme has the {'file' if matched.by_file else 'id'} {some_of(matched.unknown)}.")
        if removed := len({*matched.unknown}.intersection(Corpus(workspace).amendments.removed.to_pylist())):
            notes.append(f"{removed:,} of those memes have been removed.")
    if alike := look_alikes(classes):
        notes.append(f"The classes {some_of(alike)} look alike. If they are one, merge them with --map OLD=NEW.")
    labels = labelling.labels_table(memes)
    counts = Counter(number for each in memes.values() for number in each.classes or ())
    if not counts:
        advice = _scale_advice(labels["score"]) or "Check the ids, --id-prefix and --set."
        raise InputError("\n".join([f"No meme gets a class from {origin}. {advice}", *notes, *record()]))
    if any(len(each.classes or ()) > 1 for each in memes.values()):
        names, labels = labelling.names_by_class(settings.name, classes), labelling.labels_table(memes, whether=0)
        notes += _write_each_class(workspace, settings, memes, names, file.header)
    else:
        names = [settings.name]
        notes += _write(workspace, settings.name, labels, classes)
    if split_names(labels) and (lacking := labels["split"].null_count):
        notes.append(f"{lacking:,} memes are in no split, so cv and train leave them out.")
    return LabelsSummary(
        name=settings.name,
        stored_as=names,
        labelled=len(labels) - labels["label"].null_count,
        positive=counts[1],
        classes={name: counts[number] for number, name in enumerate(classes)},
        splits={name: int(in_splits(labels, [name]).sum()) for name in split_names(labels)},
        unknown=len(matched.unknown),
        outside_set=len(outside_set),
        unclassified=sum(not each.classes and each.score is not None for each in memes.values()),
        empty=len(memes) - len(labels),
        rejected=len(rejects),
        notes=[f"The classes come from {origin}{', matched by image file' * matched.by_file}.", *record(), *notes],
    )


def _scale(workspace: Workspace, settings: LabelsSettings, rows: list[LabelRow]) -> labelling.Scale | labelling.Tails:
    """Returns how scores become classes: as asked, else as in the humor paper, and failing that within templates."""
    scale = labelling.Scale(settings.midpoint or 0, settings.threshold or PAPER_THRESHOLD)
    if not settings.tails and (settings.has_scale or len({*map(scale.classify, rows)} - {None}) == 2):
        return scale
    if settings.set:
        inside = set(read_set(workspace, settings.set).to_pylist())
        rows = [row for row in rows if row.meme_id in inside]
    tails = labelling.Tails.of(rows, grouped_memes(Corpus(workspace)), settings.tails or _USUAL_TAILS)
    if settings.tails and rows and not tails.classes:
        raise InputError("--tails compares the memes of a template, and no two on one differ. Use --midpoint instead.")
    return tails if settings.tails or len(tails.classes) > _USUAL_TAILS * len(rows) else scale


def _write(workspace: Workspace, name: str, labels: pa.Table, classes: list[str]) -> list[str]:
    """Stores labels with one class a meme, and returns notes on them."""
    advice = _scale_advice(labels["score"]) or "Check the column and --map."
    if of_one_class := labelling.splits_of_one_class(labels):
        split, number = next(iter(of_one_class.items()))
        raise InputError(
            f"The split {split!r} has only one class, {classes[number]!r}, so nothing can be learnt or measured on it. "
            f"{advice} If its labels are only placeholders, leave them empty."
        )
    write_labels(workspace, name, labels, classes=classes)
    labelled = labels.filter(labels["label"].is_valid())
    notes = [
        f"The split {split!r} has no labels. The predict command can answer for it."
        for split in split_names(labels)
        if split not in split_names(labelled)
    ]
    if len(labelled["label"].unique()) == 1:
        notes.append(f"All are of one class, so they cannot be cross-validated. {advice}")
    return notes


def _write_each_class(
    workspace: Workspace,
    settings: LabelsSettings,
    memes: Mapping[str, labelling.Labelled],
    names: list[str],
    header: str,
) -> list[str]:
    """Stores yes-or-no labels for each class, since a meme has several, and returns notes on them."""
    for name in names:
        require_free_name(workspace, name, "labels")
    too_rare = []
    for number, name in enumerate(names):
        write_labels(workspace, name, labels := labelling.labels_table(memes, whether=number))
        if labelling.splits_of_one_class(labels):
            too_rare.append(name)
    delete_labels(workspace, settings.name)  # which these replace
    first = _command(workspace, settings.model_copy(update={"map": {}}), {"columns": {"label": f"{header}.0"}})
    return [
        f"A meme has several classes, so each class has yes-or-no labels of its own: {some_of(names, 30)}.",
        *([f"A split has only yes or only no for {some_of(too_rare)}, so cv cannot use those."] if too_rare else []),
        f"To take the first of each list as the one class: {first}",
    ]


def _command(workspace: Workspace, settings: LabelsSettings, changes: Mapping[str, Any]) -> str:
    changed = settings.model_copy(update={**changes, "columns": settings.columns | changes["columns"]})
    return command_line("labels", changed, workspace.url)


def _scale_advice(scores: pa.ChunkedArray) -> str:
    if not len(known := scores.drop_null().to_numpy()):
        return ""
    return (
        f"The scores run from {known.min():g} to {known.max():g}, with a median of {np.median(known):g}: "
        "set --midpoint and --threshold to suit."
    )
