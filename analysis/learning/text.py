"""Features of a caption that need no encoder. They are the baseline that any encoder must beat."""

import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

WORD_BUCKETS = 1024

_WORD = re.compile(r"\w+(?:'\w+)?")
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_MARKS = [
    re.compile(pattern)
    for pattern in (
        r"\?",
        "!",
        ",",
        r"\.\.",
        r"\.\W*$",
        '"',
        r"\w'\w",
        r"\d",
        "[:;]",
        "[()*-]",
        r"(\w)\1\1",
        r"[^ -~]",
        r"[?!]{2}",
        r"\s\s|\s[,.?!]",
    )
]


def plain_features(memes: Sequence[Sequence[str]]) -> NDArray[np.float32]:
    """Returns the lengths, case and punctuation of each meme's boxes."""
    return np.array([_plain(boxes) for boxes in memes] or np.empty((0, len(_plain([])))), np.float32)


def _plain(boxes: Sequence[str]) -> list[float]:
    caption = " ".join(boxes).strip()
    words = _WORD.findall(caption)
    letters = [each for each in caption if each.isalpha()]
    lengths = [len(caption), len(words), len("".join(boxes[:1])), len("".join(boxes[1:])), len(boxes)]
    return [
        *np.log1p(lengths),
        np.log1p(len(caption)) ** 2,
        np.log1p(len(letters) / max(len(words), 1)),
        len({word.lower() for word in words}) / max(len(words), 1),
        sum(map(str.isupper, letters)) / max(len(letters), 1),
        caption[:1].isupper(),
        *(bool(mark.search(caption)) for mark in _MARKS),
    ]


def word_features(memes: Sequence[Sequence[str]]) -> NDArray[np.float32]:
    """Returns which words each meme has, hashed into buckets, at unit length."""
    present = np.zeros((len(memes), WORD_BUCKETS), np.float32)
    for row, boxes in zip(present, memes, strict=True):
        buckets = list({zlib.crc32(word.encode()) % WORD_BUCKETS for word in _WORD.findall(" ".join(boxes).lower())})
        row[buckets] = max(len(buckets), 1) ** -0.5
    return present


def straightened(text: str) -> str:
    """Returns the text in lower case, with the quotation marks of a typewriter."""
    return text.lower().translate(_STRAIGHT)


def words_in(text: str) -> list[str]:
    return _WORD.findall(straightened(text))


def runs_in(words: Sequence[str], length: int) -> list[str]:
    """Returns each run of so many words. In a run of several, the caption's start and end count as words."""
    marked = ["^", *words, "$"] if length > 1 else words
    return [" ".join(marked[start : start + length]) for start in range(len(marked) - length + 1)]
