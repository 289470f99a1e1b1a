"""What a language model is told of a template, and how its reply becomes a meme's boxes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

EXAMPLES_SHOWN = 8
_BETWEEN_BOXES = "|"
_LONGEST_NAME = 100
_MARKDOWN = re.compile(r"^(?:\d\.|[-*]) |(?<!\S)\*\*([^*]+)\*\*(?!\S)")  # a list's mark, or bold

Chat = list[dict[str, str]]


@dataclass(frozen=True)
class Brief:
    """A template, as far as a writer learns of it."""

    name: str
    boxes: int
    examples: Sequence[Sequence[str]]
    """The boxes of its well-rated captions."""

    @property
    def is_in_capitals(self) -> bool:
        return sum(" ".join(boxes).isupper() for boxes in self.examples) > len(self.examples) / 2

    def chat(self, seed: int, as_text: Callable[[str], str]) -> Chat:
        """Returns a chat in which some of the examples are the writer's own earlier replies, and one more is wanted.

        Small models keep to a form that they have been shown, and not to one that is only described. `as_text` keeps
        users' words from being read as the writer's control tokens.
        """
        name = f' "{as_text(_one_line(self.name)[:_LONGEST_NAME])}"' if self.name else ""
        parts = f", in {self.boxes} parts with {_BETWEEN_BOXES} between them" if self.boxes > 1 else ""
        ask = f"Write a short, funny caption for the meme template{name}. Reply with the caption alone{parts}."
        chat = [{"role": "user", "content": ask}]
        for place in np.random.default_rng(seed).permutation(len(self.examples))[:EXAMPLES_SHOWN]:
            reply = f" {_BETWEEN_BOXES} ".join(as_text(_one_line(unshouted(box))) for box in self.examples[place])
            chat += [{"role": "assistant", "content": reply}, {"role": "user", "content": "Another, with a new joke."}]
        return chat

    def boxes_in(self, reply: str) -> list[str] | None:
        """Returns the boxes on a reply's first line, or None unless each of the template's has a word.

        They are in capitals if most of the examples are, or a reader could tell them from people's by that alone.
        """
        reply = reply.upper() if self.is_in_capitals else reply
        line, _, rest = reply.strip().partition("\n")
        line = " ".join(_MARKDOWN.sub(r"\1", line).split())
        boxes = [_unquoted(box.strip()) for box in _unquoted(line).split(_BETWEEN_BOXES)]
        is_introduction = line.endswith(":") and rest  # as in "Here is one:"
        return boxes if len(boxes) == self.boxes and all(map(_is_readable, boxes)) and not is_introduction else None


def unshouted(text: str) -> str:
    """Lowers a text in capitals. Language models seldom see them: they take more tokens, and make a writer babble."""
    return text.lower() if text.isupper() else text


def _is_readable(box: str) -> bool:
    """Joiners, which emoji and Persian need, are the only unseen characters that pass."""
    return any(map(str.isalnum, box)) and re.sub("[\u200c\u200d]", "", box).isprintable() and "\ufffd" not in box


def _one_line(text: str) -> str:
    return " ".join(text.replace(_BETWEEN_BOXES, "/").split())


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] + text[-1] in ('""', "“”") and not {*'"“”'} & {*text[1:-1]}
    return text[1:-1].strip() if is_quoted else text
