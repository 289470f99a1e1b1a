"""What must leave the workspace for good: the content of removed memes, and what corrections have replaced."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.errors import DamagedError
from ..storage.workspace import Workspace
from .schema import with_columns

ERASED = "(erased)"
"""What stands in a record for a text that quoted an erased caption."""

# Thai, Lao, Burmese, Khmer, Japanese, Chinese and pictographs have no spaces, so each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f000-\U0003ffff"
_MARKS = "\u0300-\u036f\u0590-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # vowel signs and accents
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+")
_WORDS_BEYOND_CHANCE = 4  # a shorter caption, such as "no", may stand in any other text
_QUOTED = re.compile(r"'((?:[^']|'')*)'|\"([^\"]*)\"|\$\$(.*?)\$\$")
_READS_CAPTIONS = re.compile(r"\b(caption|upper|lower|boxes)\b", re.IGNORECASE)
_WILDCARDS = re.compile(r"\\\w|\(\?\w+\)|[%_|*.+?()\[\]]")
_IMAGE_ID = re.compile(r"[0-9a-f]{64}")


class Captions:
    """Finds captions in other text, whatever its case, spacing and punctuation."""

    def __init__(self, captions: Iterable[list[str] | None] = ()) -> None:
        # Each is filed under its longest word, so that a text is searched for few of them.
        self._by_word: dict[str, list[list[str]]] = {}
        self._long_boxes: set[str] = set()
        for caption in captions:
            boxes = [_spaced(box) for box in caption or [] if _words(box)]
            self._long_boxes.update(box for box in boxes if len(_words(box)) >= _WORDS_BEYOND_CHANCE)
            if boxes:
                self._by_word.setdefault(max(_words("".join(boxes)), key=len), []).append(boxes)

    def __bool__(self) -> bool:
        return bool(self._by_word)

    def include(self, caption: Sequence[str] | None) -> bool:
        """Tells whether this is one of the captions."""
        text = " ".join(caption or [])
        return any(_words("".join(boxes)) == _words(text) for boxes in self._likely(text))

    def are_in(self, text: str) -> bool:
        """Tells whether the text has all the boxes of a caption that is too long to be there by chance."""
        spaced = _spaced(text)
        long = (boxes for boxes in self._likely(text) if len(_words("".join(boxes))) >= _WORDS_BEYOND_CHANCE)
        return any(all(box in spaced for box in boxes) for boxes in long)

    def are_quoted_in(self, message: str) -> bool:
        """Also finds a short caption or one long box, if it is the message, stands in quotes, or ends a printed row."""
        pieces = [message, *_quoted_in(message), message.rpartition("  ")[2]]
        is_a_long_box = any(_spaced(piece) in self._long_boxes for piece in pieces)
        return is_a_long_box or self.are_in(message) or any(self.include([piece]) for piece in pieces)

    def are_sought_by(self, expression: str) -> bool:
        """Tells whether a condition, as in `--where`, spells out a part of a caption."""
        if not _READS_CAPTIONS.search(expression):
            return False
        parts = {" ".join(_words(part)) for text in _quoted_in(expression) for part in _WILDCARDS.split(text)} - {""}
        texts = (" ".join(_words("".join(boxes))) for filed in self._by_word.values() for boxes in filed)
        return any(part in text for text in texts for part in parts)

    def blanked(self, value: Any) -> Any:
        """Returns a JSON value with `ERASED` for each text that quotes a caption, and each `where` that seeks one."""
        if isinstance(value, dict):
            blanked = {key: self.blanked(each) for key, each in value.items()}
            if isinstance(value.get("where"), str) and self.are_sought_by(value["where"]):
                blanked["where"] = ERASED
            return blanked
        if isinstance(value, list):
            return [self.blanked(each) for each in value]
        if isinstance(value, str) and self.are_quoted_in(value):
            return ERASED
        return value

    def _likely(self, text: str) -> Iterator[list[str]]:
        return (boxes for word in self._by_word.keys() & _words(text) for boxes in self._by_word[word])


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _spaced(text: str) -> str:
    return f" {' '.join(_words(text))} "


def _quoted_in(text: str) -> list[str]:
    return ["".join(alternatives) for alternatives in _QUOTED.findall(text)]


@dataclass(frozen=True)
class Erasure:
    ids: frozenset[str] = frozenset()
    """The removed memes."""
    reworded: Mapping[str, list[str]] = field(default_factory=dict)
    """The memes whose old caption goes, each with the boxes that it has now. A removed one has none."""
    captions: Captions = field(default_factory=Captions)
    images: frozenset[str] = frozenset()
    """The ids of their images, of replaced ones and of near-copies from the web, that no meme in use has."""

    def without_removed(self, rows: pa.Table) -> pa.Table:
        is_removed = pc.is_in(rows["meme_id"].cast(pa.string()), pa.array(list(self.ids), pa.string()))
        return rows.filter(pc.invert(is_removed))

    def blank_cells(self, rows: pa.Table, columns: Iterable[str], id_column: str = "meme_id") -> pa.Table:
        """Empties the reworded memes' cells in those of the columns that the table has."""
        is_reworded = pc.is_in(rows[id_column].cast(pa.string()), pa.array(list(self.reworded), pa.string()))
        present = (name for name in columns if name in rows.column_names)
        return with_columns(rows, {name: pc.if_else(is_reworded, "", rows[name]) for name in present})

    def names_an_image(self, text: str) -> bool:
        return not self.images.isdisjoint(_IMAGE_ID.findall(text))


Spread = Callable[[Callable[[Sequence[str]], None], Sequence[str]], object]
"""Runs a task on some keys, in any batches and anywhere."""
Holds = Callable[[Workspace, str, Erasure], bool]
"""Tells whether the object with this key holds something that is being erased."""


@dataclass(frozen=True)
class Eraser:
    """What each kind is handed to erase with."""

    workspace: Workspace
    erasure: Erasure
    spread: Spread
    notes: list[str] = field(default_factory=list)
    """What the user must be told: copies that stay, and why."""

    def delete_where(self, holds: Holds, keys: Sequence[str]) -> None:
        """Searches the objects, on workers if they are many, and deletes those that hold something."""
        self.spread(partial(_delete_holders, self.workspace, self.erasure, holds), keys)

    def delete_where_an_image_is_named(self, keys: Sequence[str]) -> None:
        """Deletes the objects, which must be text, that have the id of an erased image."""
        self.delete_where(_names_an_image, keys)


def _names_an_image(workspace: Workspace, key: str, erasure: Erasure) -> bool:
    return erasure.names_an_image(repr(workspace.read(key)))


def _delete_holders(workspace: Workspace, erasure: Erasure, holds: Holds, keys: Sequence[str]) -> None:
    def must_go(key: str) -> bool:
        with suppress(DamagedError):
            return holds(workspace, key, erasure)
        return True  # what cannot be searched may hold anything

    workspace.delete_many(compress(keys, workspace.concurrently(must_go, keys)))
