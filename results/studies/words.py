"""Anchor words, in the one form in which they are counted."""

import re

MOST_ANCHORS = 3


def anchor_word(token: str) -> str:
    return re.sub(r"^\W+|\W+$", "", token.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")).casefold() or token


def anchor_words(text: str) -> list[str]:
    return list(dict.fromkeys(map(anchor_word, text.split())))
