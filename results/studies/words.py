"""Anchor words: which a caption offers, and the one form in which they are counted."""

import re
import unicodedata
from collections.abc import Iterable

MOST_ANCHORS = 3
_JOINERS = re.compile(r"[-*/&@]+")  # as in Spider-Man, f**k, 9/11 and R&B


def words_of(text: str) -> list[str]:
    """Returns a text's words and emoji, by Unicode's rules and ICU's dictionaries for scripts without spaces."""
    from icu4py.breakers import WordBreaker  # the base install reads studies, and does not have it

    words: list[str] = []
    gap = ""
    for segment in WordBreaker(text, "und"):
        if not any(character.isalnum() or unicodedata.category(character) == "So" for character in segment):
            gap += segment
            continue
        if words and _JOINERS.fullmatch(gap):
            words[-1] += gap + segment
        else:
            words.append(segment)
        gap = ""
    return words


def anchor_word(word: str) -> str:
    """Returns the word in lower case, without the punctuation around it."""
    word = word.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    letters = [place for place, character in enumerate(word) if character.isalnum()]
    if not letters:
        return word
    end = letters[-1] + 1
    while end < len(word) and unicodedata.category(word[end]).startswith("M"):  # a vowel sign or an accent
        end += 1
    return word[letters[0] : end].casefold()


def typed_anchors(text: str) -> list[str]:
    """Returns the anchors that someone typed, with spaces between them."""
    return list(dict.fromkeys(map(anchor_word, text.split())))


def possible_anchors(boxes: Iterable[str]) -> set[str]:
    """Returns every anchor that someone could have chosen or typed from a caption."""
    caption = " ".join(boxes)
    return {*map(anchor_word, words_of(caption)), *typed_anchors(caption)}
