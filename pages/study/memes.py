"""A study's memes as annotators see them. They follow the workspace's corrections and removals."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from ...corpus.drawing import ZOOMED_WIDTH, meme_drawing
from ...results.studies.look import memes_as_shown
from ...results.studies.store import Study
from ...results.studies.words import words_of
from ...storage.errors import MemetricsError, RowError
from ...storage.workspace import digest

_PICTURES_KEPT = 512


class Picture(NamedTuple):
    jpeg: bytes
    is_text_beneath: bool


class Memes:
    """The memes as they stood when this object was made. One that has been removed has no words and no picture."""

    def __init__(self, study: Study) -> None:
        self._workspace = study.workspace
        self._memes = memes_as_shown(study)
        self.picture = lru_cache(_PICTURES_KEPT)(self._draw)

    def caption(self, item: str) -> str:
        return " ".join(self._boxes(item))

    def words(self, item: str) -> list[str]:
        return [word for box in self._boxes(item) for word in words_of(box)]

    def words_by_box(self, item: str) -> list[dict[int, str]]:
        """Returns each box's words, by their places in `words`."""
        places = count()
        return [{next(places): word for word in words_of(box)} for box in self._boxes(item)]

    def version(self, items: Sequence[str]) -> str:
        """Returns a text that changes when the caption or the image of one of these memes does."""
        images = [self._memes.get(item, {}).get(name) for item in items for name in ("template_id", "rendered_id")]
        return digest(images, list(map(self._boxes, items)))

    def is_text_beneath(self, item: str) -> bool:
        try:
            return self.picture(item).is_text_beneath
        except (RowError, MemetricsError):  # the request for the picture will report it
            return False

    def _boxes(self, item: str) -> list[str]:
        return self._memes.get(item, {}).get("boxes") or []

    def _draw(self, item: str) -> Picture:
        if item not in self._memes:
            raise RowError("it has been removed")
        drawing = meme_drawing(self._workspace, self._memes[item], ZOOMED_WIDTH)
        return Picture(drawing.jpeg(), drawing.is_text_beneath)
