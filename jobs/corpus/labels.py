"""labels: users' tables of classes or scores, with any splits, matched to the workspace's memes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ...cluster.stage import nearly_all
from ...corpus.label_answers import mean_ratings, with_a_row_for_each_answer
from ...corpus.label_files import ChoiceError, LabelRows, read_label_files
from ...corpus.label_matching import Matched, match_memes
from ...corpus.label_scales import choose_scale, scale_advice
from ...corpus.label_tables import LabelTables, label_tables, labels_table, names_under
from ...corpus.labelling import ClassRule, Labelling, label_memes
from ...corpus.labels import delete_labels, write_labels
from ...corpus.memes import Corpus
from ...corpus.rejects import Naming, keep_rejects
from ...corpus.sets import read_set, require_free_name
from ...corpus.template_links import grouped_memes
from ...storage.errors import InputError, some_of
from ...storage.tables import Dialect
from ...storage.workspace import Workspace
from ..options import command_line
from ..run import Run, WorkspaceLike
from ..settings import one_or_many
from .labels_summary import LabelsSummary, Part, summary_of
from .settings import LabelsSettings

_MOST_PARTS = 100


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
        parts = _label_parts(workspace, settings, file, matched, rule, only)
        tables_of_parts = [label_tables(name, own) for name, own in parts.values()]
    except InputError as error:
        if not labelling.rejects:
            raise
        # Whatever is wrong with the rows that are left, it may be so only because of the others.
        rejected = _store_rejects(workspace, settings, labelling)
        lines = [f"{len(labelling.rejects):,} of {labelling.rows:,} rows are unusable.", *rejected]
        raise InputError("\n".join([*lines, f"Mend them, or check --column. Without them: {error}"])) from None

    _store(workspace, settings.name, [tables, *tables_of_parts])
    rejected = _store_rejects(workspace, settings, labelling)

    notes += tables.notes
    if labelling.is_multi_label:
        notes.append(_how_to_take_one_class(workspace, settings, file.header))
    by = {value: Part.of(name, own) for value, (name, own) in parts.items()}
    return summary_of(settings.name, matched, labelling, tables, by, [*rejected, *notes])


def _label_parts(
    workspace: Workspace,
    settings: LabelsSettings,
    file: LabelRows,
    matched: Matched,
    rule: ClassRule,
    only: Collection[str] | None,
) -> dict[str, tuple[str, Labelling]]:
    """Returns, for each value of `--by`, a name and the labels that its answers give."""
    values = sorted({row.part for row in matched.rows if row.part})
    if len(values) > _MOST_PARTS:
        raise InputError(
            f"{settings.by!r} has {len(values):,} values, and --by takes {_MOST_PARTS}. Choose another column."
        )
    parts = {}
    for value, name in zip(values, names_under(settings.name, values), strict=True):
        own = replace(matched, rows=[row for row in matched.rows if row.part == value])
        own_rule = _class_rule(workspace, settings, file, own, only) if settings.tails else rule
        parts[value] = name, label_memes(file, own, own_rule, only)
    return parts


def _read_files(settings: LabelsSettings) -> LabelRows:
    """Reads the tables, and refuses options that do not suit what they hold."""
    prefer_score = bool(settings.has_scale or settings.tails or settings.columns.get("score"))
    dialect = Dialect(settings.encoding, settings.decimal)
    columns = settings.columns | ({"by": settings.by} if settings.by else {})
    file = read_label_files(one_or_many(settings.file), columns, dialect, prefer_score=prefer_score)
    file = with_a_row_for_each_answer(file, columns)
    if settings.by and not file.are_answers:
        raise InputError("--by divides several people's answers. Say who gave each, with --column annotator=HEADER.")
    if file.by_score and settings.map:
        raise InputError(f"--map renames classes, and {file.header!r} holds scores. Use --midpoint and --threshold.")
    if settings.tails and not file.by_score:
        raise InputError(f"--tails needs scores, and {file.header!r} holds classes. Use --column score=HEADER.")
    return file


def _class_rule(
    workspace: Workspace, settings: LabelsSettings, file: LabelRows, matched: Matched, only: Collection[str] | None
) -> ClassRule:
    if not file.by_score:
        return ClassRule.of_classes(
            file, settings.map, are_classes=bool(settings.columns.keys() & {"label", "answers"})
        )
    scale = choose_scale(
        mean_ratings(matched.rows) if file.are_answers else matched.rows,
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


def _store(workspace: Workspace, name: str, stored: list[LabelTables]) -> None:
    tables = {each: labels for some in stored for each, labels in some.tables.items()}
    for each in tables:
        require_free_name(workspace, each, "labels")
    for each, labels in tables.items():
        write_labels(workspace, each, labels, classes=stored[0].classes)
    if name not in tables:  # the labels for each class replace any earlier ones of the plain name
        delete_labels(workspace, name)


def _store_rejects(workspace: Workspace, settings: LabelsSettings, labelling: Labelling) -> list[str]:
    naming = Naming(settings.id_prefix, settings.columns)
    return keep_rejects(workspace, f"labels-{settings.name}", labelling.rejects, naming)


def _how_to_take_one_class(workspace: Workspace, settings: LabelsSettings, header: str) -> str:
    without_map = settings.model_copy(update={"map": {}})
    command = _command(workspace, without_map, {"columns": {"label": f"{header}.0"}})
    return f"To take the first of each list as the one class: {command}"


def _command(workspace: Workspace, settings: LabelsSettings, changes: Mapping[str, Any]) -> str:
    changed = settings.model_copy(update={**changes, "columns": settings.columns | changes["columns"]})
    return command_line("labels", changed, workspace.url)
