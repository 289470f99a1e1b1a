"""A study's memes as annotators see them. They follow the workspace's corrections and removals."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ...corpus.drawing import ZOOMED_WIDTH, meme_drawing, shown_blind
from ...results.studies.screens import tokens_of
from ...results.studies.store import Study
from ...storage.errors import RowError
from ...storage.workspace import Workspace, digest

_PICTURES_KEPT = 512


class Memes:
    """The memes as they stood when this object was made. One that has been removed has no words and no picture."""

    def __init__(self, study: Study) -> None:
        self._workspace: Workspace = study.workspace
        self._memes: dict[str, dict[str, Any]] = shown_blind(study.workspace, study.items)
        self.jpeg = lru_cache(_PICTURES_KEPT)(self._draw)

    def tokens(self, item: str) -> list[str]:
        return tokens_of(self._memes.get(item, {}).get("boxes"))

    def version(self, items: Sequence[str]) -> str:
        """Returns a text that changes when the caption or the image of one of these memes does."""
        memes = [self._memes.get(item, {}) for item in items]
        return digest([[meme.get(name) for name in ("boxes", "template_id", "rendered_id")] for meme in memes])

    def _draw(self, item: str) -> bytes:
        if item not in self._memes:
            raise RowError("it has been removed")
        return meme_drawing(self._workspace, self._memes[item], ZOOMED_WIDTH).jpeg()
