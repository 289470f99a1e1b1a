"""What must leave the workspace for good: the content of removed memes, and what corrections have replaced."""

import re
from collections.abc import Iterable, Iterator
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

    def are_in(self, text: str, least_words: int = 1) -> bool:
        """Tells whether the text has all the boxes of one of those that have so many words."""
        spaced = _spaced(text)
        likely = (boxes for boxes in self._likely(spaced) if len("".join(boxes).split()) >= least_words)
        return any(all(box in spaced for box in boxes) for boxes in likely)

    def include(self, caption: list[str] | None) -> bool:
        spaced = _spaced(" ".join(caption or []))
        return any("".join(boxes).split() == spaced.split() for boxes in self._likely(spaced))

    def _likely(self, spaced: str) -> Iterator[list[str]]:
        return (boxes for word in self._by_word.keys() & spaced.split() for boxes in self._by_word[word])


def _spaced(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


@dataclass(frozen=True)
class Erasure:
    ids: pa.Array
    """The removed memes that still have rows."""
    reworded: pa.Array
    """The memes with a row whose caption goes: those, and the corrected ones."""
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
    old = stored.filter(differ(stored["boxes"], today["boxes"]))
    images = pa.chunked_array([chunk for name in _IMAGES for chunk in stored[name].chunks], pa.string())
    return Erasure(
        pc.unique(stored["meme_id"].filter(pc.is_null(today["meme_id"]))),
        pc.unique(old["meme_id"]),
        Captions(old["boxes"].to_pylist()),
        unused_images(corpus, pc.unique(images).drop_null()),
    )


def unused_images(corpus: Corpus, images: pa.Array) -> pa.Array:
    """Returns those of the images that no meme in use has."""
    for batch in corpus.batches() if len(images) else []:
        for used in corpus.read_batch(batch, _IMAGES).select(_IMAGES).columns:
            images = images.filter(pc.invert(pc.is_in(images, used)))
    return images
