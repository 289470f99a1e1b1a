"""What must leave the workspace for good: the content of removed memes, and what corrections have replaced."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from .memes import Corpus
from .revisions import differ

_IMAGES = ("template_id", "rendered_id")
_WORD = re.compile(r"[a-z0-9]+|[^\x00-\x7f\s]")


class Captions:
    """Finds captions in other text, whatever its case, spacing and punctuation."""

    def __init__(self, captions: Iterable[list[str] | None]) -> None:
        self._by_word: dict[str, list[list[str]]] = {}
        for boxes in ([_spaced(box) for box in caption or [] if _spaced(box).strip()] for caption in captions):
            if boxes:  # under its longest word, so that a text is searched for few of them
                self._by_word.setdefault(max("".join(boxes).split(), key=len), []).append(boxes)

    def __bool__(self) -> bool:
        return bool(self._by_word)

    def are_in(self, text: str) -> bool:
        """Tells whether the text has all the boxes of one of them."""
        spaced = _spaced(text)
        likely = (boxes for word in self._by_word.keys() & spaced.split() for boxes in self._by_word[word])
        return any(all(box in spaced for box in boxes) for boxes in likely)


def _spaced(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


@dataclass(frozen=True)
class Erasure:
    ids: pa.Array
    """The removed memes that still have rows."""
    captions: Captions
    images: pa.Array
    """The ids of their images, and of replaced ones, that no meme in use has."""

    def __bool__(self) -> bool:
        return bool(len(self.ids) or self.captions or len(self.images))


def due_for_erasure(corpus: Corpus) -> Erasure:
    amended = corpus.amendments.ids
    stored = corpus.revisions(["boxes", *_IMAGES], amended)
    today = corpus.look_up(amended, ["boxes"])
    today = today.take(pc.index_in(stored["meme_id"], today["meme_id"]))
    images = pc.unique(pa.chunked_array([chunk for name in _IMAGES for chunk in stored[name].chunks], pa.string()))
    images = images.drop_null()
    for batch in corpus.batches() if len(images) else []:
        for used in corpus.read_batch(batch, _IMAGES).select(_IMAGES).columns:
            images = images.filter(pc.invert(pc.is_in(images, used)))
    return Erasure(
        pc.unique(stored["meme_id"].filter(pc.is_null(today["meme_id"]))),
        Captions(stored["boxes"].filter(differ(stored["boxes"], today["boxes"])).to_pylist()),
        images,
    )
