"""labels: users' tables of classes or scores, with any splits, matched to the workspace's memes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ...cluster.stage import nearly_all
from ...corpus.label_files import ChoiceError, LabelRows, read_label_files
from ...corpus.label_matching import Matched, match_memes
from ...corpus.label_scales import choose_scale, scale_advice
from ...corpus.label_tables import LabelTables, label_tables, labels_table
from ...corpus.labelling import ClassRule, Labelling, label_memes
from ...corpus.labels import YES_OR_NO, delete_labels, write_labels
from ...corpus.memes import Corpus
from ...corpus.rejects import Naming, count_causes, keep_rejects
from ...corpus.sets import read_set, require_free_name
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


@dataclass(frozen=True)
class LabelsSummary(Summary):
    name: str
    stored_as: list[str]
    """That name or, where a meme has several classes, one name for each class."""
    labelled: int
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
    causes: dict[str, int]
    """The rejected rows, by their cause."""
    notes: list[str]

    def __str__(self) -> str:
        left_out = {
            "unknown ids": self.unknown,
            "outside the set": self.outside_set,
            "without a label": self.empty,
            "rejected rows": self.rejected,
        }
        if tuple(self.classes) == YES_OR_NO:
            classes = f"{self.classes['1']:,} of them class 1"
        else:
            classes = ", ".join(f"{count:,} {name!r}" for name, count in self.classes.items())
        lines = [f"Labelled {self.labelled:,} memes as {some_of(self.stored_as, 2)}, {classes}."]
        if self.splits:
            lines.append(f"Splits: {', '.join(f'{count:,} in {name!r}' for name, count in self.splits.items())}.")
        if self.unclassified:
            lines.append(f"Another {self.unclassified:,} have a score and no class. They teach the heads on scores.")
        reasons = [f"{count:,} {reason}" for reason, count in left_out.items() if count]
        if reasons:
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
    corpus = Corpus(workspace).require_memes()
    file = _read_files(settings)
    only = set(read_set(workspace, settings.set).to_pylist()) if settings.set else None

    matched = match_memes(corpus, file.rows, settings.id_prefix, settings.columns)
    rule = _class_rule(workspace, settings, file, matched, only)
    labelling = label_memes(file, matched, rule, only)
    notes = _notes_on_input(workspace, file, matched)
    try:
        _require_usable(labelling, notes)
        tables = label_tables(settings.name, labelling)
    except InputError as error:
        if not labelling.rejects:
            raise
        # Whatever is wrong with the rows that are left, it may be so only because of the others.
        rejected = _store_rejects(workspace, settings, labelling)
        lines = [f"{len(labelling.rejects):,} of {labelling.rows:,} rows are unusable.", *rejected]
        raise InputError("\n".join([*lines, f"Mend them, or check --column. Without them: {error}"])) from None

    _store(workspace, settings.name, tables)
    rejected = _store_rejects(workspace, settings, labelling)

    notes += tables.notes
    if labelling.is_multi_label:
        notes.append(_how_to_take_one_class(workspace, settings, file.header))
    return _summary(settings.name, matched, labelling, tables, [*rejected, *notes])


def _read_files(settings: LabelsSettings) -> LabelRows:
    """Reads the tables, and refuses options that do not suit what they hold."""
    prefer_score = bool(settings.has_scale or settings.tails or settings.columns.get("score"))
    dialect = Dialect(settings.encoding, settings.decimal)
    file = read_label_files(one_or_many(settings.file), settings.columns, dialect, prefer_score=prefer_score)
    if file.by_score and settings.map:
        raise InputError(f"--map renames classes, and {file.header!r} holds scores. Use --midpoint and --threshold.")
    if settings.tails and not file.by_score:
        raise InputError(f"--tails needs scores, and {file.header!r} holds classes. Use --column score=HEADER.")
    return file


def _class_rule(
    workspace: Workspace, settings: LabelsSettings, file: LabelRows, matched: Matched, only: Collection[str] | None
) -> ClassRule:
    if not file.by_score:
        return ClassRule.of_classes(file, settings.map, are_classes="label" in settings.columns)
    scale = choose_scale(
        matched.rows,
        lambda: grouped_memes(Corpus(workspace)),
        midpoint=settings.midpoint,
        threshold=settings.threshold,
        tails=settings.tails,
        only=only,
    )
    return ClassRule.of_scores(file, scale)


def _notes_on_input(workspace: Workspace, file: LabelRows, matched: Matched) -> list[str]:
    notes = list(file.notes)
    if matched.unknown:
        notes.append(f"No meme has the {'file' if matched.by_file else 'id'} {some_of(matched.unknown)}.")
        removed = set(matched.unknown).intersection(Corpus(workspace).amendments.removed.to_pylist())
        if removed:
            notes.append(f"{len(removed):,} of those memes have been removed.")
    return notes


def _require_usable(labelling: Labelling, notes: list[str]) -> None:
    if nearly_all(len(labelling.rejects), labelling.rows):
        raise InputError("Hardly a row is left.")
    if not labelling.has_classes:
        advice = scale_advice(labels_table(labelling.memes)["score"]) if labelling.rule.is_of_scores else ""
        cause = f"No meme gets a class from {labelling.rule.origin}."
        raise InputError("\n".join([f"{cause} {advice or 'Check the ids, --id-prefix and --set.'}", *notes]))


def _store(workspace: Workspace, name: str, tables: LabelTables) -> None:
    for each in tables.tables:
        require_free_name(workspace, each, "labels")
    for each, labels in tables.tables.items():
        write_labels(workspace, each, labels, classes=tables.classes)
    if name not in tables.tables:  # the labels for each class replace any earlier ones of the plain name
        delete_labels(workspace, name)


def _store_rejects(workspace: Workspace, settings: LabelsSettings, labelling: Labelling) -> list[str]:
    naming = Naming(settings.id_prefix, settings.columns)
    return keep_rejects(workspace, f"labels-{settings.name}", labelling.rejects, naming)


def _summary(name: str, matched: Matched, labelling: Labelling, tables: LabelTables, notes: list[str]) -> LabelsSummary:
    labels = tables.first
    origin = labelling.rule.origin
    if matched.by_file:
        origin += ", matched by image file"
    notes = [f"The classes come from {origin}.", *notes]
    splits = split_names(labels)
    if splits and labels["split"].null_count:
        notes.append(f"{labels['split'].null_count:,} memes are in no split, so cv and train leave them out.")
    return LabelsSummary(
        name=name,
        stored_as=list(tables.tables),
        labelled=len(labels) - labels["label"].null_count,
        classes=labelling.class_counts(),
        splits={split: int(in_splits(labels, [split]).sum()) for split in splits},
        unknown=len(matched.unknown),
        outside_set=labelling.outside_set,
        unclassified=labelling.unclassified,
        empty=len(labelling.memes) - len(labels),
        rejected=len(labelling.rejects),
        causes=count_causes(labelling.rejects),
        notes=notes,
    )


def _how_to_take_one_class(workspace: Workspace, settings: LabelsSettings, header: str) -> str:
    without_map = settings.model_copy(update={"map": {}})
    command = _command(workspace, without_map, {"columns": {"label": f"{header}.0"}})
    return f"To take the first of each list as the one class: {command}"


def _command(workspace: Workspace, settings: LabelsSettings, changes: Mapping[str, Any]) -> str:
    changed = settings.model_copy(update={**changes, "columns": settings.columns | changes["columns"]})
    return command_line("labels", changed, workspace.url)
