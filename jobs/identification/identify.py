"""identify: a verdict for each image of a folder, or each meme of the workspace."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...analysis.memetics.verdicts import MEMES
from ...corpus.sets import require_free_name
from ...pages.audit.page import render_gallery
from ...results.corrections import AS_WRITTEN, given_verdicts
from ...results.peoples_verdicts import with_peoples_verdicts
from ...results.summary import Summary
from ...results.verdicts import Entry, Judged, corrections_in_verdicts, count_verdicts, save_verdicts
from ...storage.tables import csv_text
from ...storage.workspace import Workspace, write_file
from ..run import ClusterLike, Run, WorkspaceLike, open_workspace
from .protocol.entries import folder_entries, list_images, meme_entries
from .protocol.families import adopt, family_names, family_rows, link_templates
from .protocol.judging import judge, open_run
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
        memes, judged = sum(self.counts[verdict] for verdict in MEMES), sum(self.counts.values())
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
    folders = {folder: list_images(folder) for folder in filter(None, [settings.folder, *settings.references])}
    if not settings.folder:
        require_free_name(open_workspace(workspace), settings.name, "identifications")
    with open_run("identify", workspace, settings, cluster) as run:
        entries, candidates = _gather(run, settings, folder_entries(run, folders))
        asked = [entries[number] for number in candidates]
        given = {} if settings.folder else corrections_in_verdicts(run.workspace, settings.name, asked)
        given |= given_verdicts(settings.out, settings.corrections, asked)
        judged = judge(run, settings, entries, candidates)
        run.take_turn("corrections")
        outputs = filter(None, [settings.report, settings.out])
        places = [run.workspace] if workspace else [Workspace(posixpath.dirname(each)) for each in outputs]
        judged = replace(judged, verdicts=with_peoples_verdicts(places, judged.verdicts, given))
        names = family_names(judged)
        rows = [each.row(names.get(each.entry.image), judged.references) for each in judged.verdicts]
        notes = judged.notes + ([] if settings.folder else _keep(run, settings, judged, rows))
        if settings.out:
            write_file(settings.out, verdicts_csv(rows))
        if settings.families:
            write_file(settings.families, csv_text(*family_rows(judged)).encode(errors="backslashreplace"))
        if settings.report:
            write_file(settings.report, render_gallery(run.workspace, judged).encode())
        if settings.folder and not (settings.out or settings.report):
            notes.append("For each image's verdict and evidence, use --out CSV or --report FILE.")
        summary = IdentifySummary(
            counts=count_verdicts(judged.verdicts),
            failed=sum(each.verdict is None for each in judged.verdicts),
            retryable=judged.retryable,
            references=judged.references,
            described=judged.described,
            families=len({row["family"] for row in rows} - {None}),
            notes=notes,
        )
        return run.finish(summary)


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
    others = files + (meme_entries(run.workspace, None) if settings.with_workspace else [])
    return list(dict.fromkeys(candidates + others)), range(len(candidates))


def _keep(run: Run, settings: IdentifySettings, judged: Judged, rows: list[dict[str, Any]]) -> list[str]:
    workspace, name = run.workspace, settings.name
    notes = [f"The memes are the set {name!r}, and the verdicts are in {save_verdicts(workspace, name, rows)}."]
    if settings.fill and (filled := adopt(workspace, judged)):
        notes.append(f"{filled:,} images got their family as template, or their text as captions.")
    if twins := link_templates(workspace, judged):
        notes.append(f"{twins:,} templates have a near-duplicate, and will share its fold.")
    return notes
