"""Three things to take from a vision-language model: its state, its belief in a caption, and its answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from PIL import Image, ImageOps
from torch import Tensor

from ....storage.errors import InputError
from ..base import Encoder, Item
from ..pretrained import load_model
from ..tokens import Tokenized, Tokens, tokens_from_lists
from ..weights import Checkpoint
from .prompts import Inputs, Prompt
from .shared_openings import SharedOpenings

_LARGEST = (768, 768)  # some models spend a token on each patch, however many there are
_BREAK = -1  # marks where the punchline starts; the network never sees it
_LOGITS_AT_ONCE = 256  # tokens, each with a number for the whole vocabulary
_PROBE = "one more caption, to share the first one's picture\nand its pack"


@dataclass(frozen=True)
class _Picture:
    image: Image.Image
    opening: Inputs


class _VisionLanguage(Encoder):
    model: Any

    def __init__(self, checkpoint: Checkpoint, device: torch.device, prompt: Prompt, **options: Any) -> None:
        super().__init__(device)
        self._prompt = prompt
        self.model = load_model(transformers.AutoModelForImageTextToText, checkpoint, device, **options)
        self.images_at_once //= 4  # the processors give floats, of a large picture

    def preprocess(self, image: Image.Image) -> _Picture:
        if max(image.size) > max(_LARGEST):
            image = ImageOps.contain(image, _LARGEST)
        return _Picture(image, self._prompt.opening_inputs(image))

    def tokenize(self, texts: Sequence[str]) -> Tokenized:
        shown, is_cut = zip(*map(self._prompt.as_shown, texts), strict=True)
        return tokens_from_lists(list(map(self._prompt.own_tokens, shown))), np.array(is_cut)

    def calibrate(self, items: Sequence[Item], dtypes: Sequence[torch.dtype] | None = None) -> list[str]:
        """Also checks two captions on one picture, since the given items may all have their own."""
        return super().calibrate([*items, Item(_PROBE, items[0].pixels)], dtypes)

    def _compile(self, dtype: torch.dtype) -> None:
        self._shared = SharedOpenings(self.model, dtype)

    def _encode_in_batches(self, tokens: Tokens, pixels: list[_Picture]) -> Tensor:
        """Takes all at once, since batches by length would part a picture's captions."""
        return self._forward(tokens, pixels).cpu()

    def _states(self, tokens: Tokens, pixels: list[_Picture]) -> list[Tensor]:
        return self._shared.states([picture.opening for picture in pixels], tokens)

    def _by_library(self, network: Any, prompt: Prompt, shown: str, image: Image.Image | None) -> Any:
        inputs = prompt.whole_inputs(shown, image)
        return network(**{name: value.to(self.device) for name, value in inputs.items()}, use_cache=False)


class State(_VisionLanguage):
    """Gives the mean state of the caption's tokens, which have seen the picture, after half of the layers."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        prompt = Prompt.showing(_open_processor(checkpoint))
        config = transformers.AutoConfig.from_pretrained(checkpoint.folder)
        text = config.get_text_config()
        text.num_hidden_layers = math.ceil(text.num_hidden_layers / 2)
        if getattr(text, "layer_types", None):
            text.layer_types = text.layer_types[: text.num_hidden_layers]
        super().__init__(checkpoint, device, prompt, config=config)
        self.width = text.hidden_size

    def reference(self, item: Item) -> Tensor:
        shown, _ = self._prompt.as_shown(item.text or "")
        states = self._by_library(self.model.base_model, self._prompt, shown, item.pixels.image).last_hidden_state[0]
        return F.normalize(states[-len(self._prompt.own_tokens(shown)) :].mean(0), dim=0)

    def _forward(self, tokens: Tokens, pixels: list[_Picture]) -> Tensor:
        return F.normalize(torch.stack([states.mean(0) for states in self._states(tokens, pixels)]))


class Incongruity(_VisionLanguage):
    """Gives how much likelier the picture makes the set-up and the punchline, in nats: in all, and then per token."""

    width = 4

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        processor = _open_processor(checkpoint)
        super().__init__(checkpoint, device, Prompt.requesting(processor, has_picture=True))
        self._blind = Prompt.requesting(processor, has_picture=False)
        self._blind_opening = self._blind.opening_inputs(None)

    def tokenize(self, texts: Sequence[str]) -> Tokenized:
        marked = []
        is_cut = []
        for text in texts:
            shown, was_cut, turn = self._parts(text)
            tokens = self._prompt.own_tokens(shown)
            marked.append([*tokens[: 1 + turn], _BREAK, *tokens[1 + turn :]])
            is_cut.append(was_cut)
        return tokens_from_lists(marked), np.array(is_cut)

    def _parts(self, text: str) -> tuple[str, bool, int]:
        """Reads two lines as set-up and punchline. If the second is empty, the last third is the punchline.

        Returns the caption as it is shown, whether it was cut, and how many of its tokens are the set-up.
        """
        setup, punchline = text.split("\n")
        shown, is_cut = self._prompt.as_shown(f"{setup} {punchline}")
        length = len(self._prompt.own_tokens(shown)) - 1
        if not punchline or is_cut:
            return shown, is_cut, 2 * length // 3
        shown_setup = " ".join(shown.split(" ")[: -len(self._prompt.as_shown(punchline)[0].split(" "))])
        return shown, is_cut, len(self._prompt.own_tokens(shown_setup)) - 1

    def reference(self, item: Item) -> Tensor:
        shown, _, turn = self._parts(item.text or "\n")
        ids = torch.tensor(self._prompt.own_tokens(shown), dtype=torch.long, device=self.device)
        seeing = self._by_library(self.model, self._prompt, shown, item.pixels.image).logits[0, -len(ids) : -1]
        blind = self._by_library(self.model, self._blind, shown, None).logits[0, -len(ids) : -1]
        return _measures(_log_chances(seeing, ids[1:]) - _log_chances(blind, ids[1:]), turn)

    def _forward(self, tokens: Tokens, pixels: list[_Picture]) -> Tensor:
        breaks = (tokens.grid == _BREAK).argmax(axis=1)
        tokens = tokens.without(breaks)
        seeing = self._log_chances_of(tokens, self._states(tokens, pixels))
        blind = self._log_chances_of(tokens, self._shared.states([self._blind_opening] * len(tokens), tokens))
        gains = (seeing - blind).cpu().split((tokens.lengths - 1).tolist())
        return torch.stack([_measures(own, turn) for own, turn in zip(gains, (breaks - 1).tolist(), strict=True)])

    def _log_chances_of(self, tokens: Tokens, states: list[Tensor]) -> Tensor:
        """Returns the log probability of every token but each text's first, laid end to end."""
        ids, offsets = tokens.packed()
        targets = torch.from_numpy(ids[offsets > 0]).to(self.device).split(_LOGITS_AT_ONCE)
        before = torch.cat([own[:-1] for own in states]).split(_LOGITS_AT_ONCE)
        head = self.model.get_output_embeddings()
        return torch.cat([_log_chances(head(some), own) for some, own in zip(before, targets, strict=True)])


def _log_chances(logits: Tensor, ids: Tensor) -> Tensor:
    return -F.cross_entropy(logits, ids, reduction="none")


def _measures(gains: Tensor, turn: int) -> Tensor:
    totals = [gains[:turn].sum(), gains[turn:].sum()]
    return torch.stack([*totals, totals[0] / max(turn, 1), totals[1] / max(len(gains) - turn, 1)])


class Answer(_VisionLanguage):
    """Gives the probability of each answer to a question, given that the reply starts with one of them."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        question = checkpoint.spec.question
        assert question is not None
        prompt = Prompt.asking(_open_processor(checkpoint), question)
        first_tokens = prompt.first_tokens(question.answers)
        super().__init__(checkpoint, device, prompt)
        self.width = len(question.answers)
        self._tokens = [token for own in first_tokens for token in own]
        self._tokens_per_answer = list(map(len, first_tokens))

    def reference(self, item: Item) -> Tensor:
        shown, _ = self._prompt.as_shown(item.text or "")
        return self._shares(self._by_library(self.model, self._prompt, shown, item.pixels.image).logits[:, -1])[0]

    def _forward(self, tokens: Tokens, pixels: list[_Picture]) -> Tensor:
        last = torch.stack([states[-1] for states in self._states(tokens, pixels)])
        return self._shares(self.model.get_output_embeddings()(last))

    def _shares(self, logits: Tensor) -> Tensor:
        by_answer = logits[:, self._tokens].softmax(1).split(self._tokens_per_answer, dim=1)
        return torch.stack([own.sum(1) for own in by_answer], dim=1)


def _open_processor(checkpoint: Checkpoint) -> Any:
    """Returns the checkpoint's processor. It refuses a model that cannot be shown a meme, before any weights load."""
    spec = checkpoint.spec
    advice = f"Give an instruction-tuned vision-language model, such as {spec.kind.default_source}."
    config = transformers.AutoConfig.from_pretrained(checkpoint.folder)
    if type(config) not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        raise InputError(f"{spec.source} is a {config.model_type} model, which cannot write about an image. {advice}")
    processor = transformers.AutoProcessor.from_pretrained(checkpoint.folder)
    if not processor.chat_template:
        raise InputError(f"{spec.source} has no chat template, so it cannot be shown a meme. {advice}")
    if hasattr(processor.image_processor, "do_image_splitting"):
        processor.image_processor.do_image_splitting = False  # or it would enlarge a meme, and read 17 tiles of it
    return processor
