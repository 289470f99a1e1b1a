"""Finds the rows of labels that say something untrue of the meme whose id they have.

Annotation tools number their tasks in a column named `id`, so an id alone proves little.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.errors import quoted
from .copies import plain_captions
from .label_files import LabelRow
from .meme_files import MemeFiles, path_steps
from .memes import Corpus
from .schema import FILE, ID_LENGTH, INFERRED, captions, is_inferred, lowers, uppers
from .sources.names import IMAGE_ENDING

_TYPO = 0.9
"""How alike two captions must be for one to be the other, retyped."""
_SURE_START = 15
"""So many letters tell a caption that a tool has cut short."""
_LONGEST_SEPARATOR = 12
_IMAGE_NAMES = (FILE, "template", "template_url", "rendered_url")
_IMAGE_HASHES = ("template_id", "rendered_id")

Meme = dict[str, Any]


@dataclass(frozen=True)
class Contradiction:
    field: str
    """The field of the row that does not fit."""
    said: str
    known: str

    def __str__(self) -> str:
        return f"its {self.field} is {quoted(self.said)}, and that of the meme is {quoted(self.known)}"


def contradictions(corpus: Corpus, rows: Sequence[LabelRow], files: MemeFiles) -> dict[int, Contradiction]:
    """Returns what is wrong with each row that contradicts its meme, by the row's place."""
    return _of_templates(corpus, rows) | _of_captions(corpus, rows) | _of_images(corpus, rows, files)


def _of_images(corpus: Corpus, rows: Sequence[LabelRow], files: MemeFiles) -> dict[int, Contradiction]:
    if not any(row.image for row in rows):
        return {}
    memes = corpus.read([*_IMAGE_NAMES, *_IMAGE_HASHES])
    known = _stems_in(memes)
    # A blank's file name is not kept beside its template's name, so a column may name images in a way of its own.
    names_known_images = any(image_stem(row.image) in known for row in rows if row.image)
    found = {}
    for place, (row, meme) in enumerate(zip(rows, _memes_of(rows, memes).to_pylist(), strict=True)):
        own = next(filter(None, (meme[column] for column in _IMAGE_NAMES)), None)
        if not (row.image and own):
            continue
        fitting = files.ids_of(row.image)
        if meme[FILE] and fitting:
            is_other = meme["meme_id"] not in fitting
        elif _names_its_image(row.image, meme, is_known=image_stem(row.image) in known):
            is_other = False
        else:
            is_other = names_known_images or (meme[FILE] is not None and "://" not in row.image)
        if is_other:
            found[place] = Contradiction("image", row.image, own)
    return found


def _names_its_image(image: str, meme: Meme, *, is_known: bool) -> bool:
    """Tools add to a file's name when it is uploaded, so one that no meme has need only contain the meme's."""
    names = {image_stem(meme[column]) for column in (*_IMAGE_NAMES, "meme_id") if meme[column]}
    hashes = {meme[column][:length] for column in _IMAGE_HASHES if meme[column] for length in (ID_LENGTH, None)}
    stem = image_stem(image)
    return stem in names | hashes or (not is_known and any(f" {name} " in f" {stem} " for name in names))


def known_image_stems(corpus: Corpus) -> set[str]:
    return _stems_in(corpus.read(_IMAGE_NAMES))


def _stems_in(memes: pa.Table) -> set[str]:
    return {image_stem(name) for column in _IMAGE_NAMES for name in pc.unique(memes[column]).drop_null().to_pylist()}


def image_stem(path: str) -> str:
    """Returns the words of a file's name, so that `Bad Luck Brian` and `bad-luck-brian.jpg` are equal."""
    return " ".join(re.findall(r"[^\W_]+", IMAGE_ENDING.sub("", path_steps(path)[-1])))


def _of_templates(corpus: Corpus, rows: Sequence[LabelRow]) -> dict[int, Contradiction]:
    if not any(row.template for row in rows):
        return {}
    memes = corpus.read(["template", INFERRED])
    said = plain_captions(pa.array([row.template for row in rows], pa.string()))
    if not pc.any(pc.is_in(said, plain_captions(pc.unique(memes["template"])), skip_nulls=True)).as_py():
        return {}  # the column has something else, such as a site's numbers for them
    own = _memes_of(rows, memes)
    differs = pc.and_not(pc.not_equal(said, plain_captions(own["template"])), is_inferred(own, "template"))
    return {
        place: Contradiction("template", str(rows[place].template), own["template"][place].as_py())
        for place in pc.indices_nonzero(differs).to_pylist()
    }


def _of_captions(corpus: Corpus, rows: Sequence[LabelRow]) -> dict[int, Contradiction]:
    if not any(row.caption for row in rows):
        return {}
    memes = corpus.read(["boxes", INFERRED])
    own = _memes_of(rows, memes)
    said = plain_captions(pa.array([row.caption for row in rows], pa.string()))
    whole = plain_captions(captions(own["boxes"]))
    differs = pc.not_equal(said, whole)
    for half in (uppers, lowers):  # a table may have only one
        differs = pc.and_not(differs, pc.equal(said, plain_captions(half(own["boxes"]))).fill_null(False))
    places = pc.indices_nonzero(differs).to_pylist()
    if not places:
        return {}

    is_anothers = pc.is_in(said, plain_captions(captions(memes["boxes"])))
    was_changed = pc.or_(is_inferred(own, "boxes"), pc.is_in(own["meme_id"], corpus.amendments.since("corrected", 0)))
    cells = _plain_cells(rows, places)
    found = {}
    for place in places:
        known = whole[place].as_py()
        if known in cells[place]:  # the caption was imported from another of the row's columns
            continue
        if _has_separators(said[place].as_py(), own["boxes"][place]):
            continue
        if is_anothers[place].as_py() or not (was_changed[place].as_py() or _is_retyped(said[place].as_py(), known)):
            found[place] = Contradiction("caption", str(rows[place].caption), " ".join(own["boxes"][place].as_py()))
    return found


def _plain_cells(rows: Sequence[LabelRow], places: Sequence[int]) -> dict[int, set[str]]:
    owners = [place for place in places for _ in rows[place].row.cells]
    texts = pa.array([cell for place in places for cell in rows[place].row.cells.values()], pa.string())
    cells = defaultdict(set)
    for place, text in zip(owners, plain_captions(texts).to_pylist(), strict=True):
        cells[place].add(text)
    return cells


def _has_separators(said: str, boxes: pa.ListScalar) -> bool:
    """Tells whether a caption is these boxes with something short between them, which `import` may have cut at."""
    pattern = ""
    gap = 0
    for box in plain_captions(boxes.values).to_pylist():
        if box:  # empty boxes widen one gap, since a gap for each would take exponential time to rule out
            pattern += f".{{0,{gap}}}{re.escape(box)}"
            gap = 0
        gap += _LONGEST_SEPARATOR
    return bool(re.fullmatch(pattern + "(<[^>]*>)?", said))


def _is_retyped(one: str, other: str) -> bool:
    is_cut_short = other.startswith(one) and len(one) >= _SURE_START
    return is_cut_short or SequenceMatcher(None, one[:1000], other[:1000], autojunk=False).ratio() >= _TYPO


def _memes_of(rows: Sequence[LabelRow], memes: pa.Table) -> pa.Table:
    return memes.take(pc.index_in(pa.array([row.meme_id for row in rows], pa.string()), memes["meme_id"]))
