"""Finds the captions that have some words, whatever their case and accents."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_TERM = re.compile(r'"([^"]+)"|([^\s"]+)')
_LETTER = r"\p{Ll}\p{Lu}\p{N}"  # of a script that has spaces between its words


class Words:
    def __init__(self, captions: pa.ChunkedArray) -> None:
        self._captions = _folded(captions.fill_null("").cast(pa.large_string())).combine_chunks()
        # All of them as one string of bytes, which is searched many times as fast as each on its own.
        _, starts, text = self._captions.buffers()
        self._starts, self._text = np.frombuffer(starts, np.int64, len(captions) + 1), bytes(text or b"")

    def having(self, query: str) -> NDArray[np.bool_]:
        """Flags the captions with every term. A term is the start of a word, or a phrase in double quotes."""
        rows = None
        terms = [(phrase or word).strip() for phrase, word in _TERM.findall(_folded(pa.array([query]))[0].as_py())]
        for term in sorted(filter(None, terms), key=len, reverse=True):
            rows = self._candidates(term) if rows is None else rows
            start = f"(^|[^{_LETTER}])" if term[0].islower() or term[0].isdigit() else ""
            literal = "".join(f"\\x{{{ord(character):x}}}" for character in term)
            rows = rows[np.asarray(pc.match_substring_regex(self._captions.take(rows), start + literal))]
        found = np.zeros(len(self._captions), bool)
        found[slice(None) if rows is None else rows] = True
        return found

    def _candidates(self, term: str) -> NDArray[np.intp]:
        """Returns every row that has the term, and a few in which it only starts."""
        places = [found.start() for found in re.finditer(b"(?=%s)" % re.escape(term.encode()), self._text)]
        return np.unique(np.searchsorted(self._starts, places, "right") - 1)


def _folded(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    plain = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKD"), "[\u0300-\u036f]", "")
    for pattern, replacement in {"[\u2018\u2019]": "'", "[\u201c\u201d\u201e]": '"', r"\s\s+|[\n\t]": " "}.items():
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    return pc.utf8_lower(plain)
