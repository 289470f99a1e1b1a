"""audit: the paper's Table 3, for any data sets."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...analysis.memetics.shares import Share, shares_of
from ...pages.audit.page import render_gallery
from ...results.corrections import given_verdicts
from ...results.peoples_verdicts import with_peoples_verdicts
from ...results.summary import Summary
from ...results.verdicts import count_verdicts
from ...storage.errors import InputError
from ...storage.files import absolute
from ...storage.workspace import Workspace, digest, write_file
from ..run import ClusterLike, WorkspaceLike
from .identify import csv_of, verdicts_csv
from .protocol.entries import folder_entries, list_images, meme_entries
from .protocol.families import family_names
from .protocol.judging import judge, open_run
from .settings import AuditSettings


@dataclass(frozen=True)
class Audited:
    images: int
    judged: int
    shares: dict[str, Share]
    """The share of each verdict, and of `memes` and `non_memes`."""


@dataclass(frozen=True)
class AuditSummary(Summary):
    datasets: dict[str, Audited]
    references: int
    retryable: int
    report: str
    notes: list[str]

    @property
    def complete(self) -> bool:
        return not self.retryable

    def __str__(self) -> str:
        width = max(map(len, [*self.datasets, "data set"]))
        columns = next(iter(self.datasets.values())).shares
        lines = [f"{'data set':<{width}}  judged{''.join(f'{name:>10}' for name in columns)}  95% interval"]
        for name, each in self.datasets.items():
            low, high = each.shares["non_memes"].interval
            shares = "".join(f"{share.share:10.1%}" for share in each.shares.values())
            lines.append(f"{name:<{width}}  {each.judged:6,}{shares}  {low:.1%} to {high:.1%}")
        lines.append(f'"Non-meme" means: no relative in these {self.references:,} references.')
        return "\n".join([*lines, *self.notes, f"The gallery is at {self.report}"])


def audit(workspace: WorkspaceLike | None, settings: AuditSettings, cluster: ClusterLike = None) -> AuditSummary:
    """Judges a sample of each folder against all their images. No file of the user's is moved or changed.

    >>> audit("my-memes", AuditSettings(folders=["images"], out="audit"), cluster).datasets["images"].judged
    2
    """
    names, out = _dataset_names(settings.folders), settings.out or absolute("memetrics-audit")
    folders = {folder: list_images(folder) for folder in (*settings.folders, *settings.references)}
    for folder in settings.folders:
        if inside := [other for other in (*settings.folders, out) if other.startswith(f"{folder}/")]:
            raise InputError(f"{inside[0]} lies inside the data set {folder}. Keep data sets and --out apart.")
    with open_run("audit", workspace, settings, cluster) as run:
        entries = folder_entries(run, folders) + (meme_entries(run.workspace, None) if settings.with_workspace else [])
        asked = [each for each in entries if each.source in names]
        given = given_verdicts(f"{out}/verdicts.csv", settings.corrections, asked, lambda each: names[each.source])
        sampled = {(folder, name) for folder in names for name in draw_sample(list(folders[folder]), settings)}
        candidates = [number for number, each in enumerate(entries) if (each.source, each.name) in sampled]
        judged = judge(run, settings, entries, candidates)
        run.take_turn("corrections")
        places = [Workspace(out), run.workspace]  # the workspace may be a temporary one
        judged = replace(judged, verdicts=with_peoples_verdicts(places, judged.verdicts, given))

        datasets = {}
        for folder, name in names.items():
            counts = count_verdicts(each for each in judged.verdicts if each.entry.source == folder)
            if not sum(counts.values()):
                raise InputError(f"No sampled image of {folder} is usable. Check that it is the right folder.")
            datasets[name] = Audited(len(folders[folder]), sum(counts.values()), shares_of(counts))
        families = family_names(judged)
        rows = [
            {"dataset": names[each.entry.source]} | each.row(families.get(each.entry.image), judged.references)
            for each in judged.verdicts
        ]
        write_file(f"{out}/verdicts.csv", verdicts_csv(rows))
        write_file(f"{out}/table.csv", csv_of(_table_rows(datasets)))
        write_file(f"{out}/audit.html", render_gallery(run.workspace, judged, names, datasets).encode())
        return run.finish(
            AuditSummary(datasets, judged.references, judged.retryable, f"{out}/audit.html", judged.notes)
        )


def draw_sample(names: Sequence[str], settings: AuditSettings) -> list[str]:
    """Draws names without replacement. A larger sample holds the smaller, so corrections carry over."""
    return sorted(names, key=lambda name: digest(settings.seed, name))[: settings.sample or None]


def _dataset_names(folders: Sequence[str]) -> dict[str, str]:
    """Names each folder by the end of its path, as much of it as tells them apart."""
    paths = {folder: folder.split("/") for folder in folders}
    depth = 1
    while len({tuple(each[-depth:]) for each in paths.values()}) < len(paths):
        depth += 1
    return {folder: posixpath.join(*each[-depth:]) for folder, each in paths.items()}


def _table_rows(datasets: dict[str, Audited]) -> list[dict[str, Any]]:
    return [
        {"dataset": name, "type": kind, "count": share.count, "judged": each.judged, "share": round(share.share, 4)}
        | {"low": round(share.interval[0], 4), "high": round(share.interval[1], 4)}
        for name, each in datasets.items()
        for kind, share in each.shares.items()
    ]
