"""The fast path of a causal model: a picture is read once, and all its captions attend to one copy of its keys.

The layers stay the library's own, so this serves any model whose tokens meet only in attention.
"""

import copy
import threading
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from ....corpus.memes import runs_of
from ..kernels import Dense, upload
from ..tokens import Tokens
from .prompts import Inputs

_ATTENTION_LAYERS = {"full_attention", "sliding_attention"}
_SHORTEST_WINDOW = 1024  # tokens; a picture, a caption and a question take fewer

Rows = list[int]


class SharedOpenings:
    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        _require_plain_attention(model.config)
        self._device = model.device
        self._dtype = dtype
        self._network = _with_prepared_layers(model.base_model, dtype)
        self._decoder = self._network.get_decoder()
        self._last_call = threading.local()
        self._decoder.register_forward_pre_hook(self._note_positions, with_kwargs=True)
        on_gpu = self._device.type == "cuda"
        self.openings_at_once = 16 if on_gpu else 1
        # Attention is computed between all the tokens of a pack, and most of it is masked. So packs stay short.
        self.pack_tokens = 1024 if on_gpu else 384

    def states(self, openings: Sequence[Inputs], tokens: Tokens) -> list[Tensor]:
        """Returns the last layer's states of each text's tokens. Texts on one picture share one opening object.

        A text's first token is its opening's last.
        """
        states: dict[int, Tensor] = {}
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
            for batch in self._batches(openings):
                cache, first_position = self._read_openings([openings[rows[0]] for rows in batch])
                packs = [runs_of(rows, tokens.lengths[rows].tolist(), self.pack_tokens) for rows in batch]
                for one_each in zip_longest(*packs, fillvalue=[]):
                    states |= self._read_packs(cache, first_position, one_each, tokens)
        return [states[row] for row in range(len(tokens))]

    def _batches(self, openings: Sequence[Inputs]) -> Iterator[list[Rows]]:
        """Yields the rows of each of a few openings that have one shape, and about as many texts."""
        rows_of: dict[int, Rows] = {}
        for row, opening in enumerate(openings):
            rows_of.setdefault(id(opening), []).append(row)
        by_shape: dict[tuple[torch.Size, ...], list[Rows]] = {}
        for rows in sorted(rows_of.values(), key=len):
            shape = tuple(value.shape for value in openings[rows[0]].values())
            by_shape.setdefault(shape, []).append(rows)
        for alike in by_shape.values():
            for start in range(0, len(alike), self.openings_at_once):
                yield alike[start : start + self.openings_at_once]

    def _read_openings(self, openings: Sequence[Inputs]) -> tuple[Any, Tensor | int]:
        """Returns the keys and values of all but each opening's last token, and that token's position."""
        inputs = {name: upload(torch.cat([each[name] for each in openings]), self._device) for name in openings[0]}
        cache = transformers.DynamicCache()
        self._network(**inputs, cache=cache, use_cache=True)
        cache.crop(-1)
        positions = self._last_call.positions
        return cache, cache.get_seq_length() if positions is None else positions[..., -1:]

    def _note_positions(self, decoder: nn.Module, arguments: Any, options: dict[str, Any]) -> None:
        """Some models number a picture's tokens by row and column, so a position is not a count of tokens."""
        self._last_call.positions = options.get("position_ids")

    def _read_packs(
        self, cache: Any, first_position: Tensor | int, packs: Sequence[Sequence[int]], tokens: Tokens
    ) -> dict[int, Tensor]:
        """Reads one pack of texts after each opening, and leaves the cache as it was. Returns the states by row."""
        lengths = [tokens.lengths[list(rows)].tolist() for rows in packs]
        longest = max(map(sum, lengths))
        packed = np.zeros((2, len(packs), longest), np.int64)
        for place, rows in enumerate(packs):
            if rows:
                packed[:, place, : sum(lengths[place])] = tokens[np.array(rows)].packed()
        ids, offsets = upload(packed, self._device)

        output = self._decoder(
            input_ids=ids,
            position_ids=first_position + offsets,
            attention_mask=_mask(offsets, cache.get_seq_length()),
            cache=cache,
            use_cache=True,
        )
        cache.crop(-longest)

        states: dict[int, Tensor] = {}
        for rows, own_lengths, own_states in zip(packs, lengths, output.last_hidden_state.float(), strict=True):
            if rows:
                states |= dict(zip(rows, own_states[: sum(own_lengths)].split(own_lengths), strict=True))
        return states


def _mask(offsets: Tensor, opening_tokens: int) -> Tensor:
    """Lets each token see the opening, and its own text so far. A text starts wherever the offset is 0."""
    texts = (offsets == 0).cumsum(1)
    is_visible = (texts[:, :, None] == texts[:, None, :]).tril()
    return F.pad(torch.where(is_visible, 0.0, -torch.inf), (opening_tokens, 0))[:, None]


def _require_plain_attention(config: Any) -> None:
    text = config.get_text_config()
    layer_types = set(getattr(text, "layer_types", None) or ())
    if config.is_encoder_decoder or getattr(text, "cross_attention_layers", None):
        raise TypeError("this model does not read the picture as the start of its text")
    if not layer_types <= _ATTENTION_LAYERS:
        raise TypeError("this model has layers that would carry one caption into the next")
    if (getattr(text, "sliding_window", None) or _SHORTEST_WINDOW) < _SHORTEST_WINDOW:
        raise TypeError("this model's attention does not reach back to the picture")


class _Prepared(nn.Module):
    """Stands in for a linear layer, and computes it by the device's fastest route."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = layer.weight  # some models ask it for its device or its type
        bias = layer.weight.new_zeros(layer.out_features) if layer.bias is None else layer.bias
        self._dense = Dense(layer.weight, bias).prepared(dtype)

    def forward(self, x: Tensor) -> Tensor:
        return self._dense(x)


def _with_prepared_layers(network: Any, dtype: torch.dtype) -> Any:
    """Returns a copy of the network with other linear layers. It shares all the other weights."""
    stand_ins: dict[int, Any] = {id(each): each for each in chain(network.parameters(), network.buffers())}
    stand_ins |= {id(layer): _Prepared(layer, dtype) for layer in network.modules() if type(layer) is nn.Linear}
    return copy.deepcopy(network, stand_ins)
