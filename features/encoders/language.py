"""What a language model makes of a caption: its state as it reads, and its surprise at the punchline."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from ...corpus.prompts import unshouted
from .base import Encoder, Item
from .pretrained import load_model
from .tokenizing import from_transformers
from .tokens import Tokenized, Tokens, cut_to, tokens_from_lists
from .weights import Checkpoint

_LIMIT = 96
_BREAK = -1  # marks where the punchline starts; the network never sees it


class _LanguageModel(Encoder):
    model: Any

    def __init__(self, loader: Any, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(device)
        self.model = load_model(loader, checkpoint, device)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder)
        self._start = self._tokenizer.bos_token_id if self._tokenizer.bos_token else self._tokenizer.eos_token_id

    def reference(self, item: Item) -> Tensor:
        return self._read(self.model, self.tokenize([item.text or ""])[0])[0]

    def _forward(self, tokens: Tokens, pixels: list[Tensor]) -> Tensor:
        return self._read(self._fast, tokens)

    def _read(self, model: Any, tokens: Tokens) -> Tensor:
        raise NotImplementedError

    def _tokens_of(self, text: str, shouted: bool) -> list[int]:
        """Tokenizes a text, in lower case if `shouted`: memes are set in capitals, which language models seldom see."""
        spaced = f" {text.lower() if shouted else text}"
        return list(self._tokenizer.encode(spaced, add_special_tokens=False, verbose=False)) if text else []


class State(_LanguageModel):
    """Gives the middle layer's mean state. The last layer is given over to the next word, and tells humor less well."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(transformers.AutoModel, checkpoint, device)
        self.width = self.model.config.hidden_size

    def tokenize(self, texts: Sequence[str]) -> Tokenized:
        whole = [self._tokens_of(text, text.isupper()) or [self._start] for text in texts]
        tokens = tokens_from_lists([[self._start, *each[:_LIMIT]] for each in whole])
        return tokens, np.array([len(each) > _LIMIT for each in whole])

    def _read(self, model: Any, tokens: Tokens) -> Tensor:
        inputs = tokens.for_library(self.device)
        layers = model(**inputs, use_cache=False, output_hidden_states=True).hidden_states
        states = layers[len(layers) // 2][:, 1:].float()
        counted = inputs["attention_mask"][:, 1:, None]
        return torch.sum(states * counted, 1) / counted.sum(1)


class Surprise(_LanguageModel):
    """Gives surprisal in nats: the set-up's mean; the punchline's mean, most, log total and last; its mean entropy."""

    width = 6

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(transformers.AutoModelForCausalLM, checkpoint, device)
        self.batch_tokens //= 8  # each token has a logit for the whole vocabulary

    def tokenize(self, texts: Sequence[str]) -> Tokenized:
        """Reads two lines as set-up and punchline. If the second is empty, the last third is the punchline."""
        tokens = []
        truncated = []
        for text in texts:
            setup, punchline = (self._tokens_of(line, text.isupper()) for line in text.split("\n"))
            if not punchline:
                cut = 2 * len(setup) // 3
                punchline = setup[cut:]
                setup = setup[:cut]
            tokens.append([self._start, *setup[-_LIMIT:], _BREAK, *(punchline[:_LIMIT] or [self._start])])
            truncated.append(max(len(setup), len(punchline)) > _LIMIT)
        return tokens_from_lists(tokens), np.array(truncated)

    def _read(self, model: Any, tokens: Tokens) -> Tensor:
        breaks = (tokens.grid == _BREAK).argmax(axis=1)
        inputs = tokens.without(breaks).for_library(self.device)
        log_odds = model(**inputs, use_cache=False).logits[:, :-1].float().log_softmax(-1)
        surprisal = -log_odds.gather(2, inputs["input_ids"][:, 1:, None])[..., 0]
        entropy = -(log_odds.exp() * log_odds).sum(-1)
        rows = []
        # Neither the start token nor the break has a surprisal.
        for turn, end, own, uncertainty in zip(breaks - 1, tokens.lengths - 2, surprisal, entropy, strict=True):
            setup = own[:turn]
            punchline = own[turn:end]
            measures = [setup.sum() / max(turn, 1), punchline.mean(), punchline.max(), punchline.sum().log1p()]
            rows.append(torch.stack([*measures, punchline[-1], uncertainty[turn:end].mean()]))
        return torch.stack(rows)


class Style(Encoder):
    """Gives a masked language model's mean state at an early layer. Later ones tell humor no better, so never run."""

    model: Any

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(device)
        layers = math.ceil(0.4 * transformers.AutoConfig.from_pretrained(checkpoint.folder).num_hidden_layers)
        self.model = load_model(transformers.AutoModel, checkpoint, device, "pooler.", num_hidden_layers=layers)
        self.width = self.model.config.hidden_size
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder)
        self._quick_tokenizer = from_transformers(self._tokenizer)

    def tokenize(self, texts: Sequence[str]) -> Tokenized:
        return cut_to(_LIMIT, self._quick_tokenizer(list(map(unshouted, texts))))

    def reference(self, item: Item) -> Tensor:
        tokens = self._tokenizer.encode(unshouted(item.text or ""), truncation=True, max_length=_LIMIT)
        return self._read(self.model, tokens_from_lists([tokens]))[0]

    def _forward(self, tokens: Tokens, pixels: list[Tensor]) -> Tensor:
        return self._read(self._fast, tokens)

    def _read(self, model: Any, tokens: Tokens) -> Tensor:
        inputs = tokens.for_library(self.device)
        states = model(**inputs).last_hidden_state.float()
        counted = inputs["attention_mask"][..., None]
        return torch.sum(states * counted, 1) / counted.sum(1)
