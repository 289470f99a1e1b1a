"""templates: finished memes, taken apart into blanks, positions and captions."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from ...analysis.templates.names import Names
from ...corpus.positions import Positions
from ...results.losses import require_whole_corpus
from ...results.summary import Summary
from ...results.templates.families import name_families
from ...results.templates.in_workspace import FinishedMemes
from ...results.templates.outcome import MemeParts, Template, memes_of, positions_beside, templates_of, write_folder
from ...results.verdicts import Entry
from ...storage.errors import InputError, quoted, some_of
from ..run import ClusterLike, Run, WorkspaceLike
from .protocol.entries import folder_entries, list_images
from .protocol.judging import cache_workspace, judge_entries
from .recovering import take_memes_apart
from .settings import ProtocolSettings, TemplatesSettings


@dataclass(frozen=True)
class TemplatesSummary(Summary):
    templates: int
    memes: int
    """Those whose image could be used."""
    without_blank: int
    """The memes whose picture no other has."""
    without_caption: int
    failed: int
    described: int
    """The images that this run read and embedded. The others were cached, or taken apart before."""
    notes: list[str]

    def __str__(self) -> str:
        on_blanks = self.memes - self.without_blank
        return "\n".join([f"{on_blanks:,} of {self.memes:,} memes are on {self.templates:,} templates.", *self.notes])


def recover_templates(
    workspace: WorkspaceLike | None, settings: TemplatesSettings, cluster: ClusterLike = None
) -> TemplatesSummary:
    """Takes the memes of a folder, or the workspace's finished memes, apart into blanks, positions and captions.

    A folder needs no workspace, but one keeps the cache that makes the next run quick.

    >>> recover_templates("my-memes", TemplatesSettings(folder="images", out="apart"), cluster).memes
    2
    """
    folders = {folder: list_images(folder) for folder in (settings.folder, *settings.references) if folder}
    _require_apart(settings.out, folders)
    place = cache_workspace(workspace) if settings.folder else nullcontext(workspace)
    with place as opened, Run("templates", opened, settings, cluster) as run:
        entries = folder_entries(run, folders)
        files = [entry for entry in entries if entry.source == settings.folder]
        references = _as_blanks([entry for entry in entries if entry.source != settings.folder])
        if settings.folder:
            paths = {entry.image: entry.name for entry in files}
            positions = _positions_of(references)
            memes, described = _take_apart(run, settings, files, references, paths, taken=(), positions=positions)
        else:
            memes, described = _in_workspace(run, settings, references)
        if settings.out:
            write_folder(settings.out, memes)
        return run.finish(_summary(settings, memes, described))


def _require_apart(out: str | None, folders: Collection[str]) -> None:
    for folder in folders if out else ():
        if f"{out}/".startswith(f"{folder}/"):
            raise InputError(f"--out lies inside {folder}, where its blanks would be taken for input. Choose another.")
        if f"{folder}/".startswith(f"{out}/blanks/"):
            raise InputError(f"--out would overwrite the tables that belong to {folder}. Choose another.")


def _as_blanks(references: Sequence[Entry]) -> list[Entry]:
    """Names each reference after its file."""
    names = Names()
    return [replace(entry, boxes=(), template=names.take(PurePosixPath(entry.name).stem)) for entry in references]


def _positions_of(references: Sequence[Entry]) -> Positions:
    """Returns the positions that an earlier run learnt for its blanks, so that new captions fit the same boxes."""
    known = {folder: positions_beside(folder) for folder in {entry.source for entry in references}}
    return {entry.image_id: known[entry.source].get(entry.template or "", []) for entry in references}


def _in_workspace(run: Run, settings: TemplatesSettings, references: list[Entry]) -> tuple[list[MemeParts], int]:
    """Takes apart the memes that have no blank yet, against the blanks that the workspace has."""
    run.take_turn("positions")
    require_whole_corpus(run.workspace)
    before = FinishedMemes(run.workspace)
    memes, described = _take_apart(
        run,
        settings,
        before.waiting(),
        [*before.known_blanks, *references],
        before.paths(),
        taken=before.template_names(),
        positions={**_positions_of(references), **before.positions()},
    )
    before.store(memes)
    problems = {meme.id: meme.problem for meme in memes if meme.problem}
    return FinishedMemes(run.workspace).parts(problems), described


def _take_apart(
    run: Run,
    settings: TemplatesSettings,
    memes: Sequence[Entry],
    blanks: Sequence[Entry],
    paths: Mapping[str, str],
    *,
    taken: Collection[str],
    positions: Positions,
) -> tuple[list[MemeParts], int]:
    """Returns the memes' parts, and how many images it described."""
    if not memes:
        return [], 0
    protocol = ProtocolSettings(encoder=settings.encoder, read_all=True)
    judged = judge_entries(run, protocol, [*memes, *blanks], range(len(memes)))
    found = take_memes_apart(run, judged, positions)
    families = [family for family, _ in found]
    names = name_families(families, judged, paths, [*taken, *(blank.template or "" for blank in blanks)])
    templates = {}
    for name, (family, parts) in zip(names, found, strict=True):
        blank = family.reference.read(run.workspace) if family.reference else parts.blank
        templates[Template(name, blank, parts.positions)] = parts.boxes
    return memes_of(judged, templates), judged.described


def _summary(settings: TemplatesSettings, memes: Sequence[MemeParts], described: int) -> TemplatesSummary:
    failed = [meme for meme in memes if meme.problem]
    usable = [meme for meme in memes if not meme.problem]
    alone = [meme.file for meme in usable if not meme.template]
    silent = [meme.file for meme in usable if not meme.boxes]
    notes = []
    if alone:
        notes.append(f"{len(alone):,} have no blank to recover, as no other meme has their picture: {some_of(alone)}.")
    if alone and not settings.folder:
        notes.append(
            """To leave out those that stay finished images: `memetrics set on-blanks --where "not finished"`."""
        )
    if silent:
        notes.append(f"{len(silent):,} show no caption: {some_of(silent)}.")
    if failed:
        notes.append(f"{len(failed):,} images are unusable, such as {quoted(failed[0].file)}: {failed[0].problem}.")
    notes.append("What `inferred` names was made by machine, so look at a sample.")
    if settings.out:
        notes.append(f"The blanks, positions.csv and memes.csv are in {settings.out}.")
    return TemplatesSummary(
        len(templates_of(memes)), len(usable), len(alone), len(silent), len(failed), described, notes
    )
