"""Looks up what is needed to draw memes. It needs no imaging library, so the base install can import it."""

from collections.abc import Iterable
from typing import Any

from ..storage.workspace import Workspace
from .memes import Corpus
from .positions import Positions, positions_for, read_positions
from .schema import GENERATED


def memes_by_id(
    workspace: Workspace, ids: Iterable[str], positions: Positions | None = None
) -> dict[str, dict[str, Any]]:
    """Returns what `meme_drawing` needs, by id. Unknown ids are left out. The positions default to the workspace's."""
    if positions is None:
        positions = read_positions(workspace)
    memes = Corpus(workspace).find(ids, ["template", "template_id", "rendered_id", "boxes", GENERATED])
    return {key: meme | {"positions": positions_for(positions, meme)} for key, meme in memes.items()}
