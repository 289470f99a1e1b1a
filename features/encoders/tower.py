"""A pre-norm transformer for inference, shared by CLIP, SigLIP and ViLT.

Sequences are packed end to end, so no arithmetic is spent on padding, and the last layer computes
only the token that gets pooled.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor, nn

from .kernels import Dense, Packing, attention
from .packed_tokens import SharedPrefixes

ACTIVATIONS = ("gelu", "gelu_pytorch_tanh", "quick_gelu")
"""The activations that a layer can have, by their names in transformers."""
_QUICK_GELU_SLOPE = 1.702


@dataclass(frozen=True)
class Layer:
    attention_norm: nn.Module
    query_key_value: Dense
    attention_out: Dense
    mlp_norm: nn.Module
    expand: Dense
    contract: Dense

    def with_activation(self, name: str) -> "Layer":
        expand, contract = self.expand, self.contract
        if name != "quick_gelu":
            return replace(self, expand=replace(expand, activation="gelu" if name == "gelu" else "gelu_tanh"))
        # x·sigmoid(kx) = silu(kx)/k. With k folded into the weights, that is one fused activation.
        return replace(
            self,
            expand=Dense(expand.weight * _QUICK_GELU_SLOPE, expand.bias * _QUICK_GELU_SLOPE, "swish"),
            contract=Dense(contract.weight / _QUICK_GELU_SLOPE, contract.bias),
        )

    def to(self, dtype: torch.dtype) -> "Layer":
        dense: dict[str, Any] = {name: each.to(dtype) for name, each in vars(self).items() if isinstance(each, Dense)}
        return replace(self, **dense)


@dataclass(frozen=True)
class Tower:
    layers: Sequence[Layer]
    heads: int
    keeps: Literal["first", "last", "all"]
    """Which tokens of each sequence it returns."""
    causal: bool = False

    def __call__(self, x: Tensor, packing: Packing, shared: SharedPrefixes | None = None) -> Tensor:
        """Maps packed float32 tokens to the states of those that it keeps. Sorted lengths are fastest on a CPU.

        With `shared`, `x` has one row per distinct prefix, and only attention sees whole sequences.
        """
        unfold, fold = (shared.row_of_token, shared.token_of_row) if shared else (None, None)
        width = x.shape[1]
        # The residual stream stays in float32: trained encoders carry outliers in it that 16 bits blur.
        for layer in self.layers:
            normed = layer.attention_norm(x)
            if layer is self.layers[-1] and self.keeps != "all":
                kept = packing.bounds[:-1] if self.keeps == "first" else packing.bounds[1:] - 1
                kept = kept if unfold is None else _take(unfold, kept)
                (query,) = self._by_head(layer.query_key_value[:width](_take(normed, kept)), 1)
                key, value = self._by_head(_take(layer.query_key_value[width:](normed), unfold), 2)
                x, mixed = _take(x, kept), attention(query, key, value, packing, causal=False)
            else:
                query, key, value = self._by_head(_take(layer.query_key_value(normed), unfold), 3)
                mixed = _take(attention(query, key, value, packing, self.causal), fold)
            x = x + layer.attention_out(mixed.flatten(1))
            x += layer.contract(layer.expand(layer.mlp_norm(x)))
        return x

    def _by_head(self, joined: Tensor, count: int) -> Sequence[Tensor]:
        return joined.view(len(joined), count, self.heads, -1).unbind(1)


def _take(x: Tensor, rows: Tensor | None) -> Tensor:
    return x if rows is None else torch.index_select(x, 0, rows)  # several times faster than x[rows]
