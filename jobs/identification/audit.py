"""audit: the paper's Table 3, for any data sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...pages.audit.page import render_gallery
from ...results.audits import Audited, dataset_names, share_rows
from ...results.corrections import given_verdicts
from ...results.families import verdict_rows
from ...results.meme_entries import meme_entries
from ...results.summary import Summary
from ...results.verdicts import Judged
from ...storage.errors import InputError
from ...storage.files import absolute
from ...storage.workspace import Workspace, digest, write_file
from ..run import ClusterLike, WorkspaceLike
from .identify import csv_of, verdicts_csv
from .protocol.entries import folder_entries, list_images
from .protocol.judging import apply_corrections, judge_entries, open_run
from .settings import AuditSettings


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
    names = dataset_names(settings.folders)
    out = settings.out or absolute("memetrics-audit")
    folders = {folder: list_images(folder) for folder in (*settings.folders, *settings.references)}
    _require_apart(settings.folders, out)
    with open_run("audit", workspace, settings, cluster) as run:
        entries = folder_entries(run, folders)
        if settings.with_workspace:
            entries += meme_entries(run.workspace, None)
        audited = [entry for entry in entries if entry.source in names]
        given = given_verdicts(f"{out}/verdicts.csv", settings.corrections, audited, lambda entry: names[entry.source])
        sampled = {(folder, name) for folder in names for name in draw_sample(list(folders[folder]), settings)}
        candidates = [number for number, entry in enumerate(entries) if (entry.source, entry.name) in sampled]

        judged = judge_entries(run, settings, entries, candidates)
        # People's verdicts are kept beside the results too, since the workspace may be a temporary one.
        judged = apply_corrections(run, judged, given, [Workspace(out), run.workspace])
        datasets = {name: Audited.of(folder, len(folders[folder]), judged.verdicts) for folder, name in names.items()}

        report = _write_outputs(run.workspace, out, judged, names, datasets)
        return run.finish(AuditSummary(datasets, judged.references, judged.retryable, report, judged.notes))


def draw_sample(names: Sequence[str], settings: AuditSettings) -> list[str]:
    """Draws names without replacement. A larger sample holds the smaller, so corrections carry over."""
    return sorted(names, key=lambda name: digest(settings.seed, name))[: settings.sample or None]


def _require_apart(folders: Sequence[str], out: str) -> None:
    for folder in folders:
        for other in (*folders, out):
            if other.startswith(f"{folder}/"):
                raise InputError(f"{other} lies inside the data set {folder}. Keep data sets and --out apart.")


def _write_outputs(
    workspace: Workspace, out: str, judged: Judged, names: Mapping[str, str], datasets: Mapping[str, Audited]
) -> str:
    """Writes the verdicts, the table and the gallery, and returns the gallery's address."""
    rows = []
    for verdict, row in zip(judged.verdicts, verdict_rows(judged), strict=True):
        rows.append({"dataset": names[verdict.entry.source]} | row)
    write_file(f"{out}/verdicts.csv", verdicts_csv(rows))
    write_file(f"{out}/table.csv", csv_of(share_rows(datasets)))
    gallery = f"{out}/audit.html"
    write_file(gallery, render_gallery(workspace, judged, names, datasets).encode())
    return gallery
