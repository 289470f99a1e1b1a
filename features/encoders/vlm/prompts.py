"""What a vision-language model is told about a meme, in its own chat format."""

import copy
from collections.abc import Sequence
from itertools import combinations
from typing import Any, Self

from PIL.Image import Image
from torch import Tensor

from ....corpus.prompts import unshouted
from ....storage.errors import InputError
from ..catalog import Question
from ..tokenizing import plain_text_for

CAPTION_TOKENS = 128
"""A longer caption is cut."""

_GAP = "\0"
_REQUEST = "Write a caption for this meme."

Inputs = dict[str, Tensor]
"""What a processor gives for one prompt, and a model takes."""


class Prompt:
    """A chat with a gap for a meme's caption.

    Its *opening* holds the picture, and runs to the last colon before the gap. That is the same under every caption.
    """

    def __init__(self, processor: Any, chat: list[dict[str, Any]], *, ends_with_caption: bool) -> None:
        self._processor = processor
        self._tokenizer = copy.deepcopy(processor.tokenizer)  # the processor changes its own one's settings
        self._as_text = plain_text_for(self._tokenizer)
        text: str = processor.apply_chat_template(chat, tokenize=False, add_generation_prompt=not ends_with_caption)
        self._before, _, after = text.partition(_GAP)
        self._after = "" if ends_with_caption else after
        self._opening = self._before[: self._before.rindex(":") + 1]
        self._opening_tokens = len(self._ids(self._opening))

    @classmethod
    def showing(cls, processor: Any) -> Self:
        """The user shows the picture and its caption."""
        return cls(processor, [_turn("user", f"Caption: {_GAP}", has_picture=True)], ends_with_caption=True)

    @classmethod
    def requesting(cls, processor: Any, *, has_picture: bool) -> Self:
        """The user requests a caption, and the model's reply is the meme's."""
        chat = [_turn("user", _REQUEST, has_picture=has_picture), _turn("assistant", f"Caption: {_GAP}")]
        return cls(processor, chat, ends_with_caption=True)

    @classmethod
    def asking(cls, processor: Any, question: Question) -> Self:
        """The user shows the meme and asks the question. The model's next token starts its answer."""
        *others, last = question.answers
        asked = plain_text_for(processor.tokenizer)(f"{question.text} Answer {', '.join(others)} or {last}.")
        # A question before the caption would be read only once, but small models then hardly answer it.
        chat = [_turn("user", f'The caption of this meme is: "{_GAP}"\n{asked}', has_picture=True)]
        prompt = cls(processor, chat, ends_with_caption=False)
        prompt._take_in_lone_space(question.answers)
        return prompt

    def as_shown(self, caption: str) -> tuple[str, bool]:
        """Returns the caption as it goes into the gap, and whether it was cut."""
        text = self._as_text(unshouted(caption.strip()))
        ids = self._ids(text)
        if len(ids) <= CAPTION_TOKENS:
            return text, False
        return self._as_text(self._tokenizer.decode(ids[:CAPTION_TOKENS])), True

    def opening_inputs(self, image: Image | None) -> Inputs:
        return self._inputs(self._opening, image)

    def whole_inputs(self, shown: str, image: Image | None) -> Inputs:
        return self._inputs(self._filled(shown), image)

    def own_tokens(self, shown: str) -> list[int]:
        """Returns the opening's last token, which predicts the caption's first, and all that follow it."""
        return self._ids(self._filled(shown))[self._opening_tokens - 1 :]

    def first_tokens(self, answers: Sequence[str]) -> list[list[int]]:
        """Returns the tokens with which the model may start each answer. No two answers may share one."""
        start = len(self._ids(self._filled("")))
        firsts = {answer: {reply[start] for reply in self._replies(answer)} for answer in answers}
        for one, other in combinations(answers, 2):
            for token in firsts[one] & firsts[other]:
                raise InputError(
                    f"The model cannot tell the answers {one!r} and {other!r} apart: to its tokenizer, both start "
                    f"with {self._tokenizer.decode([token]).strip()!r}. Choose answers that start differently, "
                    "such as yes and no, or letters that the question explains."
                )
        return [sorted(firsts[answer]) for answer in answers]

    def _replies(self, answer: str) -> list[list[int]]:
        """Returns the tokens of the whole chat, for each usual spelling of the answer."""
        asked = self._filled("")
        space = "" if asked[-1].isspace() else " "
        spellings = {answer, answer.lower(), answer.capitalize()}
        return [self._ids(asked + space + self._as_text(each)) for each in spellings]

    def _take_in_lone_space(self, answers: Sequence[str]) -> None:
        """Some tokenizers part a digit from the space before it, so that all numbers would start alike."""
        if self._after[-1].isspace():
            return
        spaced = self._ids(self._filled("") + " ")
        if all(reply[: len(spaced)] == spaced for answer in answers for reply in self._replies(answer)):
            self._after += " "

    def _filled(self, shown: str) -> str:
        return self._before + shown + self._after if shown or self._after else self._opening

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _inputs(self, text: str, image: Image | None) -> Inputs:
        start = self._tokenizer.bos_token
        has_start = bool(start and text.startswith(start))
        images = None if image is None else [[image]]
        return dict(self._processor(text=[text], images=images, add_special_tokens=not has_start, return_tensors="pt"))


def _turn(role: str, text: str, *, has_picture: bool = False) -> dict[str, Any]:
    picture = [{"type": "image"}] if has_picture else []
    return {"role": role, "content": [*picture, {"type": "text", "text": text}]}
