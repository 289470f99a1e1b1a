"""Finds the captions that have some words, whatever their case and accents."""

import re
from bisect import bisect_left

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_TERM = re.compile(r'"([^"]+)"|([^\s"]+)')
_NO_LETTER = r"[^\p{Ll}\p{N}]"  # of the scripts that have case, and so spaces between their words
_OUTSIDE_A_WORD = r"[^\pL\pM\pN]|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_SAME = {
    "[\u0300-\u036f]": "",
    "[\u2018\u2019]": "'",
    "[\u201c\u201d\u201e]": '"',
    r"\s\s+|[\n\t]": " ",
    "\u03c2": "\u03c3",
    "\u00df": "ss",
}


class Words:
    """An index of the captions: their words in order, and for each the rows that have it."""

    def __init__(self, captions: pa.ChunkedArray) -> None:
        self._captions = _folded(captions.fill_null("").cast(pa.large_string()).combine_chunks())
        self._is_ascii = np.asarray(pc.string_is_ascii(self._captions))
        by_row = _words_in(self._captions)
        coded = by_row.flatten().dictionary_encode()
        ranks = np.asarray(pc.rank(coded.dictionary), np.int32)[coded.indices] - 1
        self._words: list[str] = coded.dictionary.sort().to_pylist()
        self._rows = np.asarray(pc.list_parent_indices(by_row), np.int32)[np.argsort(ranks)]
        self._starts = np.append(0, np.bincount(ranks).cumsum())

    def having(self, query: str) -> NDArray[np.bool_]:
        """Flags the captions with every term. A term is the start of a word, or whole words in double quotes."""
        found = np.ones(len(self._captions), bool)
        patterns = []
        for quoted, bare in _TERM.findall(_folded(pa.array([query]))[0].as_py()):
            term = (quoted or bare).strip()
            words = _words_in(pa.array([term]))[0].as_py()
            for word in filter(None, words):
                found &= self._starting_with(word)
            if not term.isascii():
                found &= ~self._is_ascii
            # For these, the index has only narrowed it down.
            if quoted and term:
                patterns.append(_as_whole_words(term))
            elif words != [term]:
                patterns.append(f"(^|{_NO_LETTER}){_literal(term)}" if words[0] else _literal(term))
        for pattern in patterns:
            rows = np.flatnonzero(found)
            found[rows] = np.asarray(pc.match_substring_regex(self._captions.take(rows), pattern))
        return found

    def _starting_with(self, start: str) -> NDArray[np.bool_]:
        first = bisect_left(self._words, start)
        last = bisect_left(self._words, start + "\U0010ffff")
        found = np.zeros(len(self._captions), bool)
        found[self._rows[self._starts[first] : self._starts[last]]] = True
        return found


def _literal(text: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)


def _as_whole_words(phrase: str) -> str:
    """Returns a pattern for the phrase as no part of a longer word. In a script without spaces, it may be."""
    starts_freely, ends_freely = pc.match_substring_regex([phrase[0], phrase[-1]], _OUTSIDE_A_WORD).to_pylist()
    before = "" if starts_freely else f"(^|{_OUTSIDE_A_WORD})"
    after = "" if ends_freely else f"($|{_OUTSIDE_A_WORD})"
    return before + _literal(phrase) + after


def _folded(texts: pa.Array) -> pa.Array:
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    for pattern, replacement in _SAME.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return pc.utf8_normalize(texts, "NFC")  # Korean's syllables become whole again


def _words_in(texts: pa.Array) -> pa.Array:
    """Splits each text. Where one starts or ends with no letter, its first or last word is empty."""
    return pc.split_pattern_regex(texts, f"{_NO_LETTER}+")
