"""How a study shows its memes. That is fixed when it begins, so that all its annotators rate the same pictures."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...corpus.erasure import Eraser
from ...corpus.kind import Kind
from ...corpus.positions import Position, Positions, read_positions
from ...corpus.schema import GENERATED
from ...corpus.shown import memes_by_id
from ...storage.workspace import Workspace, json_bytes
from .store import Study


class StudyLooks(Kind):
    name = "look of the study"
    patterns = ("studies/{name}/look.json",)
    remedy = "restore it, or delete it, and the study will draw its memes by today's positions"

    def erase(self, eraser: Eraser) -> None:
        """It holds ids and rectangles, and no content."""


STUDY_LOOKS = StudyLooks()


@dataclass(frozen=True)
class Look:
    positions: dict[str, list[Position]]
    drawn: list[str]
    """The memes that are drawn on their templates, even if their finished images are fetched later."""


def has_begun(study: Study) -> bool:
    return study.workspace.exists(STUDY_LOOKS.key(study.name))


def fix_look(study: Study) -> None:
    """Stores how the memes look now, unless the study has begun. Call it before anyone is shown them."""
    if has_begun(study):
        return
    drawn = [key for key, meme in memes_as_shown(study).items() if not meme["rendered_id"]]
    look = replace(_look_of(study.workspace, study.name), drawn=drawn)
    study.workspace.create(STUDY_LOOKS.key(study.name), json_bytes(asdict(look)))


def memes_as_shown(study: Study) -> dict[str, dict[str, Any]]:
    """Returns what `meme_drawing` needs, by id. If any meme is generated, all are drawn, so that none stands out."""
    look = _look_of(study.workspace, study.name)
    memes = memes_by_id(study.workspace, study.items, look.positions)
    authors = {meme.pop(GENERATED) for meme in memes.values()}
    drawn = set(memes if any(authors) else look.drawn)
    for key, meme in memes.items():
        if key in drawn and meme["template_id"] and meme["boxes"]:
            meme["rendered_id"] = None
    return memes


def positions_of_study(workspace: Workspace, name: str) -> Positions:
    """Returns those that the study began with, or else the workspace's."""
    return _look_of(workspace, name).positions


def _look_of(workspace: Workspace, name: str) -> Look:
    with suppress(FileNotFoundError):
        return workspace.read_json(STUDY_LOOKS.key(name), Look)
    return Look({template: list(own) for template, own in read_positions(workspace).items()}, [])
