"""A pre-norm transformer for inference, shared by CLIP, SigLIP and ViLT.

Sequences are packed end to end, so no arithmetic is spent on padding, and the last layer computes
only the token that gets pooled.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn

from .kernels import Dense, Packing, attention

ACTIVATIONS = ("gelu", "gelu_pytorch_tanh", "quick_gelu")
"""The activations that a layer can have, by their names in transformers."""
_QUICK_GELU_SLOPE = 1.702

Keeps = Literal["first", "last", "all"]
"""Which tokens of each sequence a tower returns."""


@dataclass(frozen=True)
class Layer:
    attention_norm: nn.Module
    query: Dense
    key_value: Dense
    attention_out: Dense
    mlp_norm: nn.Module
    expand: Dense
    contract: Dense

    def with_activation(self, name: str) -> "Layer":
        expand = self.expand
        contract = self.contract
        if name != "quick_gelu":
            return replace(self, expand=replace(expand, activation="gelu" if name == "gelu" else "gelu_tanh"))
        # x·sigmoid(kx) = silu(kx)/k. With k folded into the weights, that is one fused activation.
        return replace(
            self,
            expand=Dense(expand.weight * _QUICK_GELU_SLOPE, expand.bias * _QUICK_GELU_SLOPE, "swish"),
            contract=Dense(contract.weight / _QUICK_GELU_SLOPE, contract.bias),
        )

    def prepared(self, dtype: torch.dtype, attention_dtype: torch.dtype) -> "Layer":
        return replace(
            self,
            query=self.query.prepared(attention_dtype),
            key_value=self.key_value.prepared(attention_dtype),
            attention_out=self.attention_out.prepared(dtype),
            expand=self.expand.prepared(dtype),
            contract=self.contract.prepared(dtype),
        )


@dataclass(frozen=True)
class SharedRows:
    """Lets tokens that are sure to have the same state share one row, so that it is computed once."""

    row_of_token: Tensor
    token_of_row: Tensor | None = None
    """Given if they stay the same through every layer."""

    @property
    def end_at_first_attention(self) -> bool:
        return self.token_of_row is None


@dataclass(frozen=True)
class Tower:
    layers: Sequence[Layer]
    heads: int
    keeps: Keeps
    causal: bool

    @classmethod
    def of(
        cls,
        layers: Iterator[Layer],
        heads: int,
        dtype: torch.dtype,
        *,
        keeps: Keeps,
        causal: bool = False,
        exact_first_attention: bool = False,
    ) -> "Tower":
        """Prepares float32 layers to run in `dtype`, one at a time, so that their copies are never all in memory.

        With `exact_first_attention`, the first layer's queries, keys and attention stay in float32. Rounding those
        moves the result most, as every later layer builds on it.
        """
        first = next(layers).prepared(dtype, torch.float32 if exact_first_attention else dtype)
        return cls([first, *(layer.prepared(dtype, dtype) for layer in layers)], heads, keeps, causal)

    def __call__(self, x: Tensor, packing: Packing, shared: SharedRows | None = None) -> Tensor:
        """Maps packed float32 tokens to the states of those that it keeps. Sorted lengths are fastest on a CPU.

        With `shared`, `x` has its rows, and only attention sees whole sequences. `x` is overwritten.
        """
        # The residual stream stays in float32: trained encoders carry outliers in it that 16 bits blur.
        for layer in self.layers:
            if layer is self.layers[-1] and self.keeps != "all":
                x, mixed = self._attend_from_kept(layer, x, packing, shared)
            elif shared and shared.end_at_first_attention:
                mixed = self._attend(layer, x, packing, shared)
                x = _take(x, shared.row_of_token)
                shared = None
            else:
                mixed = _take(self._attend(layer, x, packing, shared), shared.token_of_row if shared else None)
            x += layer.attention_out(mixed.flatten(1))
            x += layer.contract(layer.expand(layer.mlp_norm(x)))
        return x

    def _attend(self, layer: Layer, x: Tensor, packing: Packing, shared: SharedRows | None) -> Tensor:
        """Returns what attention gives for every token."""
        rows = shared.row_of_token if shared else None
        normed = layer.attention_norm(x).to(layer.query.dtype)
        [query] = self._by_head(_take(layer.query(normed), rows), 1)
        key, value = self._by_head(_take(layer.key_value(normed), rows), 2)
        return attention(query, key, value, packing, self.causal)

    def _attend_from_kept(
        self, layer: Layer, x: Tensor, packing: Packing, shared: SharedRows | None
    ) -> tuple[Tensor, Tensor]:
        """Returns the states of the tokens that are kept, and what attention gives for those alone."""
        rows = shared.row_of_token if shared else None
        kept = packing.bounds[:-1] if self.keeps == "first" else packing.bounds[1:] - 1
        if rows is not None:
            kept = _take(rows, kept)
        normed = layer.attention_norm(x).to(layer.query.dtype)
        [query] = self._by_head(layer.query(_take(normed, kept)), 1)
        key, value = self._by_head(_take(layer.key_value(normed), rows), 2)
        return _take(x, kept), attention(query, key, value, packing, causal=False)

    def _by_head(self, joined: Tensor, count: int) -> Sequence[Tensor]:
        return joined.view(len(joined), count, self.heads, -1).unbind(1)


def _take(x: Tensor, rows: Tensor | None) -> Tensor:
    return x if rows is None else torch.index_select(x, 0, rows)  # several times faster than x[rows]
