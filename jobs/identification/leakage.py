"""leakage: the held-out memes that have a copy or a relative among the training memes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ...analysis.memetics.leaks import LeakFinder
from ...cluster.stage import nearly_all
from ...corpus.labels import read_labels
from ...corpus.memes import Corpus
from ...pages.report.leakage import render_leakage
from ...results.leakage import SplitLeaks, count_leaks, record_leakage_inputs, save_leaks, with_classes
from ...results.leakage_pairs import pairs_table, require_both_sides, same_files, split_entries
from ...results.meme_entries import meme_entries
from ...results.summary import Summary
from ...results.verdicts import Entry
from ...storage.errors import InputError, quoted, some_of
from ...storage.tables import csv_text
from ...storage.workspace import Workspace, write_file
from ..run import ClusterLike, Run, WorkspaceLike
from .protocol.describing import Describer
from .protocol.leaks import match_with_training
from .settings import LeakageSettings

_PROBLEMS_NAMED = 100


@dataclass(frozen=True)
class LeakageSummary(Summary):
    leaked: dict[str, int]
    """For each held-out split, the memes that have a copy or a relative in training."""
    splits: dict[str, SplitLeaks]
    training: int
    """The training memes that were searched."""
    unusable: int
    """The memes of any split that could not be compared."""
    problems: dict[str, str]
    """Why, by id, for the first hundred of those."""
    described: int
    """The images that this run read and embedded. The others were cached."""
    notes: list[str]

    def __str__(self) -> str:
        lines = [f"{name}: {each}" for name, each in self.splits.items()]
        lines.append(f"Searched {self.training:,} training memes.")
        return "\n".join([*lines, *self.notes])


def find_leakage(workspace: WorkspaceLike, settings: LeakageSettings, cluster: ClusterLike = None) -> LeakageSummary:
    """Finds the validation and test memes that have a copy or a relative in training, and stores the pairs.

    It changes no meme, label or group.

    >>> find_leakage("my-memes", LeakageSettings(labels="published"), cluster).leaked
    {'test': 2}
    """
    with Run("leakage", workspace, settings, cluster) as run:
        labels = read_labels(run.workspace, settings.labels)
        inputs = record_leakage_inputs(run.workspace, settings.labels)
        training, held_out = _sides(run.workspace, labels, settings.labels)

        describer = Describer(run, settings.encoder)
        describer.describe([*training, *held_out], read_all=True)
        problems = _problems(describer, [*held_out, *training])
        training = _usable(training, problems, "training")
        held_out = _usable(held_out, problems, "held-out")
        pairs = _find_pairs(run, describer, labels, training, held_out)

        save_leaks(run.workspace, labels, settings.labels, pairs, inputs, list(problems))
        _write_outputs(run.workspace, settings, pairs)
        splits = count_leaks(labels, pairs, problems)
        summary = LeakageSummary(
            leaked={split: each.leaked for split, each in splits.items()},
            splits=splits,
            training=len(training),
            unusable=len(problems),
            problems=dict(list(problems.items())[:_PROBLEMS_NAMED]),
            described=len(describer.described),
            notes=_notes(settings, problems, len(pairs)),
        )
        return run.finish(summary)


def _sides(workspace: Workspace, labels: pa.Table, name: str) -> tuple[list[Entry], list[Entry]]:
    """Returns the training entries and the held-out ones, each sorted by id."""
    require_both_sides(labels, name)
    training, held_out = split_entries(labels, meme_entries(workspace, None))
    # Without any image, there is no point in loading the models.
    problems = {entry.name: entry.problem for entry in (*training, *held_out) if entry.problem}
    _usable(training, problems, "training")
    _usable(held_out, problems, "held-out")
    return training, held_out


def _problems(describer: Describer, entries: Sequence[Entry]) -> dict[str, str]:
    """Returns, by id, why an entry has no description."""
    undescribed = [entry for entry in entries if entry.image not in describer.outlines]
    return {entry.name: entry.problem or describer.problems[entry.image] for entry in undescribed}


def _usable(entries: Sequence[Entry], problems: Mapping[str, str], side: str) -> list[Entry]:
    """Returns the entries without a problem. If hardly any is left, a count of leaks would mean nothing."""
    failed = [entry.name for entry in entries if entry.name in problems]
    if nearly_all(len(failed), len(entries)):
        raise InputError(
            f"{len(failed):,} of {len(entries):,} {side} memes are unusable, such as {quoted(failed[0])}: "
            f"{problems[failed[0]]}. Add their images with `memetrics import SOURCE --images DIR` or `memetrics fetch`."
        )
    return [entry for entry in entries if entry.name not in problems]


def _find_pairs(
    run: Run, describer: Describer, labels: pa.Table, training: Sequence[Entry], held_out: Sequence[Entry]
) -> pa.Table:
    outlines = describer.outlines
    identical = same_files(Corpus(run.workspace).read(["rendered_id"]), outlines, training, held_out)
    finder = LeakFinder(training, held_out, outlines)
    matches = match_with_training(run, finder, outlines, training, held_out)
    return pairs_table(labels, training, held_out, identical, finder.leaks(matches))


def _write_outputs(workspace: Workspace, settings: LeakageSettings, pairs: pa.Table) -> None:
    if settings.out:
        table = with_classes(workspace, settings.labels, pairs)
        write_file(settings.out, csv_text(table.column_names, map(_cells, table.to_pylist())).encode())
    if settings.report:
        write_file(settings.report, render_leakage(workspace, settings.labels).encode())


def _cells(row: Mapping[str, Any]) -> list[Any]:
    return [" ".join(f"{edge:.2f}" for edge in cell) if isinstance(cell, list) else cell for cell in row.values()]


def _notes(settings: LeakageSettings, problems: Mapping[str, str], pairs: int) -> list[str]:
    notes = []
    if problems:
        ids = list(problems)
        notes.append(f"{len(ids):,} memes are unusable and were not compared: {some_of(ids)}.")
        notes.append(f"For {quoted(ids[0])}, {problems[ids[0]]}.")
    if pairs and not (settings.out or settings.report):
        notes.append("To look at the pairs, use --out CSV or --report FILE.")
    return notes
