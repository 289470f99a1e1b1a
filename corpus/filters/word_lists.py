"""Word lists, compiled into one RE2 pattern that Arrow runs over whole columns."""

import re
from collections.abc import Iterable
from importlib.metadata import distribution

from ...storage.tables import read_text

_EDGE = r"[^\pL\pN]"
_LOOKALIKES = {"a": "@4", "e": "3", "i": "1!", "o": "0", "s": "$5", "t": "7", "u": "v"}
_MASKS = "*#"


def default_words() -> list[str]:
    """Returns the English list of the badwords-py package."""
    return read_words(str(distribution("badwords-py").locate_file("badwords/resource/words/en.txt")))


def read_words(url: str) -> list[str]:
    """Returns the words of a file with one word or phrase a line. Lines that start with # are comments."""
    lines = (" ".join(line.lower().split()) for line in read_text(url).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def word_pattern(words: Iterable[str]) -> str:
    """Returns a pattern that matches any of the words, whole, in lower-case text."""
    return _whole(r"\s+".join(map(re.escape, word.split())) for word in words)


def disguise_pattern(words: Iterable[str]) -> str:
    """Returns a pattern that matches the words as `sh1t`, `s**t`, `shiiit` or `s h i t`."""
    plain = [word for word in words if re.fullmatch("[a-z]{3,}", word)]
    spaced = ("[ ._-]".join(word) for word in plain if len(word) > 3)
    return _whole([*map(_respelt, plain), *spaced])


def _respelt(word: str) -> str:
    pattern = ""
    for place, letter in enumerate(word):
        stand_ins = _LOOKALIKES.get(letter, "") + _MASKS
        if place in (0, len(word) - 1):
            # Else numbers, "****" and ordinary punctuation would spell words.
            stand_ins = re.sub("[^@$]", "", stand_ins)
        # A doubled letter makes other real words ("rapping"), so only three or more count as a stretch.
        pattern += f"[{letter}{stand_ins}](?:{letter}{letter}+)?"
    return pattern


def _whole(alternatives: Iterable[str]) -> str:
    body = "|".join(sorted(set(alternatives))) or r"\b\B"
    return f"(?:^|{_EDGE})(?:{body})(?:$|{_EDGE})"
