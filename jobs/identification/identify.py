"""identify: a verdict for each image of a folder, or each meme of the workspace."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...analysis.memetics.verdicts import MEMES
from ...corpus.changes import add_memes
from ...corpus.kind import Input
from ...corpus.memes import Corpus
from ...corpus.schema import table_of
from ...corpus.sets import require_free_name
from ...corpus.template_links import add_links
from ...pages.audit.page import render_gallery
from ...results import inferred_fields
from ...results.corrections import AS_WRITTEN, given_verdicts
from ...results.families import FAMILY_COLUMNS, family_rows, twin_templates, verdict_rows
from ...results.losses import require_whole_corpus
from ...results.meme_entries import meme_entries
from ...results.staleness import present_of
from ...results.summary import Summary
from ...results.verdict_tables import save_verdicts
from ...results.verdicts import Entry, Judged, count_verdicts
from ...storage.tables import csv_text
from ...storage.workspace import Workspace, write_file
from ..run import ClusterLike, Run, WorkspaceLike, open_workspace
from .protocol.entries import folder_entries, list_images
from .protocol.judging import apply_corrections, judge_entries, open_run
from .recovering import store_blanks
from .settings import IdentifySettings


@dataclass(frozen=True)
class IdentifySummary(Summary):
    counts: dict[str, int]
    failed: int
    retryable: int
    references: int
    """A non-meme is an image without a relative among this many."""
    described: int
    """The images that this run read and embedded. The others were cached."""
    families: int
    notes: list[str]

    @property
    def complete(self) -> bool:
        return not self.retryable

    def __str__(self) -> str:
        memes = sum(self.counts[verdict] for verdict in MEMES)
        judged = sum(self.counts.values())
        by_verdict = ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())
        lines = [
            f"{memes:,} of {judged:,} images are memes: {by_verdict}.",
            f'"Non-meme" means: no relative in these {self.references:,} references.',
        ]
        return "\n".join([*lines, *self.notes])


def identify(
    workspace: WorkspaceLike | None, settings: IdentifySettings, cluster: ClusterLike = None
) -> IdentifySummary:
    """Gives each image of a folder, or each meme of the workspace, its verdict.

    A folder needs no workspace, but one keeps the cache that makes the next run quick.

    >>> sum(identify("my-memes", IdentifySettings(folder="images"), cluster).counts.values())
    2
    """
    folders = {folder: list_images(folder) for folder in (settings.folder, *settings.references) if folder}
    if not settings.folder:
        require_free_name(open_workspace(workspace), settings.name, "identifications")
    with open_run("identify", workspace, settings, cluster) as run:
        inputs = _record_inputs(run.workspace, settings)
        entries, candidates = _gather(run, settings, folder_entries(run, folders))
        # First, so that a bad table of corrections stops the job before its long part.
        given = given_verdicts(settings.out, settings.corrections, [entries[number] for number in candidates])
        places = [run.workspace] if workspace else _beside_outputs(settings)

        judged = judge_entries(run, settings, entries, candidates)
        judged = apply_corrections(run, judged, given, places)
        rows = verdict_rows(judged)

        notes = list(judged.notes)
        if not settings.folder:
            notes += _commit(run, settings, judged, rows, inputs)
        elif not (settings.out or settings.report):
            notes.append("For each image's verdict and evidence, use --out CSV or --report FILE.")
        elif not settings.needs_all_text():
            notes.append("Text that no verdict depends on is shown as an ellipsis. To read it, use --read-all.")
        _write_outputs(run.workspace, settings, judged, rows)
        return run.finish(_summary(judged, rows, notes))


def verdicts_csv(rows: Sequence[dict[str, Any]]) -> bytes:
    return csv_of([row | {AS_WRITTEN: row["verdict"]} for row in rows])


def csv_of(rows: Sequence[dict[str, Any]]) -> bytes:
    return csv_text(list(rows[0]), (row.values() for row in rows)).encode(errors="backslashreplace")


def _gather(run: Run, settings: IdentifySettings, files: list[Entry]) -> tuple[list[Entry], range]:
    """Returns all entries, and the numbers of those among them that are to be judged."""
    if settings.folder:
        candidates = [entry for entry in files if entry.source == settings.folder]
    else:
        candidates = meme_entries(run.workspace, settings.set)
    entries = candidates + files
    if settings.with_workspace:
        entries += meme_entries(run.workspace, None)
    return list(dict.fromkeys(entries)), range(len(candidates))


def _record_inputs(workspace: Workspace, settings: IdentifySettings) -> list[Input]:
    if settings.folder:  # its verdicts are not stored
        return []
    inputs = [Input("corpus")]
    if settings.set:
        inputs.append(Input("set", settings.set))
    return present_of(workspace).record(inputs)


def _beside_outputs(settings: IdentifySettings) -> list[Workspace]:
    """Returns the folders that keep people's verdicts when there is no workspace."""
    return [Workspace(posixpath.dirname(path)) for path in (settings.report, settings.out) if path]


def _commit(
    run: Run, settings: IdentifySettings, judged: Judged, rows: list[dict[str, Any]], inputs: list[Input]
) -> list[str]:
    """Stores the verdicts on the workspace's memes and what follows from them, and returns notes on that."""
    workspace = run.workspace
    is_current = _record_inputs(workspace, settings) == inputs
    filled = _fill_bare_memes(run, judged) if settings.fill else 0
    if filled and is_current:  # what they fill in themselves does not make them stale
        inputs = _record_inputs(workspace, settings)
    key = save_verdicts(workspace, settings.name, rows, inputs)
    notes = [f"The memes are the set {settings.name!r}, and the verdicts are in {key}."]
    if filled:
        notes.append(f"{filled:,} images got their family as template, or their text as captions.")

    links = twin_templates(judged, Corpus(workspace).read(["template_id"]))
    add_links(workspace, links)
    twins = {template for link in links for template in link}
    if twins:
        notes.append(f"{len(twins):,} templates have a near-duplicate, and will share its fold.")
    return notes


def _fill_bare_memes(run: Run, judged: Judged) -> int:
    """Stores the templates and captions that the judged memes lack, and counts those memes."""
    require_whole_corpus(run.workspace)
    memes = Corpus(run.workspace).read(inferred_fields.COLUMNS)
    rows = inferred_fields.inferred_rows(judged, memes, partial(store_blanks, run))
    if not rows:
        return 0
    return add_memes(run.workspace, table_of(rows)).revised


def _write_outputs(
    workspace: Workspace, settings: IdentifySettings, judged: Judged, rows: list[dict[str, Any]]
) -> None:
    if settings.out:
        write_file(settings.out, verdicts_csv(rows))
    if settings.families:
        write_file(settings.families, csv_text(FAMILY_COLUMNS, family_rows(judged)).encode(errors="backslashreplace"))
    if settings.report:
        write_file(settings.report, render_gallery(workspace, judged).encode())


def _summary(judged: Judged, rows: list[dict[str, Any]], notes: list[str]) -> IdentifySummary:
    return IdentifySummary(
        counts=count_verdicts(judged.verdicts),
        failed=sum(each.verdict is None for each in judged.verdicts),
        retryable=judged.retryable,
        references=judged.references,
        described=judged.described,
        families=len({row["family"] for row in rows} - {None}),
        notes=notes,
    )
