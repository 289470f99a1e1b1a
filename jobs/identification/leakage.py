"""leakage: the held-out memes that have a copy or a relative among the training memes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ...analysis.memetics.comparison import Comparison
from ...cluster.stage import nearly_all
from ...corpus.labels import read_labels
from ...corpus.memes import Corpus
from ...corpus.splits import in_splits, split_names, with_role
from ...features.descriptions.store import Outline
from ...pages.report.leakage import render_leakage
from ...results.leakage import PAIRS, SplitLeaks, count_leaks, held_out_splits, save_leaks, with_classes
from ...results.summary import Summary
from ...results.verdicts import WORKSPACE, Entry
from ...storage.errors import InputError, quoted, some_of
from ...storage.tables import csv_text
from ...storage.workspace import Workspace, write_file
from ..run import ClusterLike, Run, WorkspaceLike
from .protocol.describing import Describer
from .protocol.entries import meme_entries
from .protocol.leaks import Leak, find_leaks
from .settings import LeakageSettings

_PAIRS_PER_MEME = 5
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
        name, labels = settings.labels, read_labels(run.workspace, settings.labels)
        training, held_out = _sides(run.workspace, labels, name)
        describer = Describer(run, settings.encoder)
        describer.describe([*training, *held_out])
        problems = {
            entry.name: entry.problem or describer.problems[entry.image]
            for entry in (*held_out, *training)
            if entry.image not in describer.outlines
        }
        training, held_out = _usable(training, problems, "training"), _usable(held_out, problems, "held-out")

        split_of = dict(zip(labels["meme_id"].to_pylist(), labels["split"].to_pylist(), strict=True))
        same_files = _same_files(run.workspace, describer.outlines, training, held_out)
        rows = [
            _row(entry, split_of[entry.name], leak)
            for entry, leaks in find_leaks(run, describer.outlines, training, held_out)
            for leak in _first_of_each([*same_files.get(entry.name, []), *leaks])[:_PAIRS_PER_MEME]
        ]
        pairs = pa.Table.from_pylist(rows, PAIRS)
        save_leaks(run.workspace, labels, name, pairs, list(problems))

        if settings.out:
            table = with_classes(run.workspace, name, pairs)
            write_file(settings.out, csv_text(table.column_names, map(_cells, table.to_pylist())).encode())
        if settings.report:
            write_file(settings.report, render_leakage(run.workspace, name).encode())
        splits = count_leaks(labels, pairs, problems)
        summary = LeakageSummary(
            leaked={split: each.leaked for split, each in splits.items()},
            splits=splits,
            training=len(training),
            unusable=len(problems),
            problems=dict(list(problems.items())[:_PROBLEMS_NAMED]),
            described=describer.described,
            notes=_notes(settings, problems, len(pairs)),
        )
        return run.finish(summary)


def _sides(workspace: Workspace, labels: pa.Table, name: str) -> tuple[list[Entry], list[Entry]]:
    """Returns the training entries and the held-out ones, each sorted by id."""
    advice = f"Add them again with `memetrics labels TRAIN_FILE TEST_FILE --name {name}`, or with a `split` column."
    if not (splits := split_names(labels)):
        raise InputError(f"The labels {name!r} have no splits, so nothing is held out. {advice}")
    sides = {"training": with_role(labels, "train"), "validation or test": held_out_splits(labels)}
    for side, names in sides.items():
        if not names:
            raise InputError(f"The labels {name!r} have no {side} split, only {some_of(splits)}. {advice}")
    known = {entry.name: entry for entry in meme_entries(workspace, None)}
    training, held_out = (
        [
            known.get(meme_id) or Entry(WORKSPACE, meme_id, problem="it is not in the workspace")
            for meme_id in sorted(labels["meme_id"].filter(in_splits(labels, names)).to_pylist())
        ]
        for names in sides.values()
    )
    # Without any image, there is no point in loading the models.
    for side, entries in (("training", training), ("held-out", held_out)):
        _usable(entries, {entry.name: entry.problem for entry in entries if entry.problem}, side)
    return training, held_out


def _usable(entries: Sequence[Entry], problems: Mapping[str, str], side: str) -> list[Entry]:
    """Returns the entries without a problem. If hardly any is left, a count of leaks would mean nothing."""
    failed = [entry.name for entry in entries if entry.name in problems]
    if nearly_all(len(failed), len(entries)):
        raise InputError(
            f"{len(failed):,} of {len(entries):,} {side} memes are unusable, such as {quoted(failed[0])}: "
            f"{problems[failed[0]]}. Add their images with `memetrics import` or `memetrics fetch`."
        )
    return [entry for entry in entries if entry.name not in problems]


def _same_files(
    workspace: Workspace, outlines: Mapping[str, Outline], training: Sequence[Entry], held_out: Sequence[Entry]
) -> dict[str, list[Leak]]:
    """Returns, by id, the copies that have a meme's very bytes, whatever a table says of their text or template."""
    memes = Corpus(workspace).read(["rendered_id"]).drop_null()
    file_of = dict(zip(memes["meme_id"].to_pylist(), memes["rendered_id"].to_pylist(), strict=True))
    with_file: dict[str, list[Entry]] = {}
    for entry in training:
        if entry.name in file_of:
            with_file.setdefault(file_of[entry.name], []).append(entry)
    return {
        entry.name: [
            Leak(other, True, Comparison.with_itself(outlines[entry.image].layout))
            for other in with_file.get(file_of[entry.name], [])[:_PAIRS_PER_MEME]
        ]
        for entry in held_out
        if entry.name in file_of
    }


def _first_of_each(leaks: Iterable[Leak]) -> list[Leak]:
    first: dict[str, Leak] = {}
    for leak in leaks:
        first.setdefault(leak.training.name, leak)
    return list(first.values())


def _row(entry: Entry, split: str, leak: Leak) -> dict[str, Any]:
    return {
        "meme_id": entry.name,
        "training_id": leak.training.name,
        "split": split,
        "kind": "copy" if leak.is_copy else "relative",
        "mirrored": leak.comparison.mirrored,
        "strength": round(leak.comparison.strength, 2),
        "share": round(leak.comparison.share, 2),
        "region": [round(edge, 2) for edge in leak.comparison.region],
        "training_region": [round(edge, 2) for edge in leak.comparison.their_region],
    }


def _cells(row: Mapping[str, Any]) -> list[Any]:
    return [" ".join(f"{edge:.2f}" for edge in cell) if isinstance(cell, list) else cell for cell in row.values()]


def _notes(settings: LeakageSettings, problems: Mapping[str, str], pairs: int) -> list[str]:
    notes = []
    if ids := list(problems):
        notes.append(f"{len(ids):,} memes are unusable and were not compared: {some_of(ids)}.")
        notes.append(f"For {quoted(ids[0])}, {problems[ids[0]]}.")
    if pairs and not (settings.out or settings.report):
        notes.append("To look at the pairs, use --out CSV or --report FILE.")
    return notes
