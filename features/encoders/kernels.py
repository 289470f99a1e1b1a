"""A transformer's two costly operations, each by the fastest route that its device has."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Activation = Literal["none", "gelu", "swish"]
_ACTIVATIONS = {"none": nn.Identity(), "gelu": nn.GELU(), "swish": nn.SiLU(inplace=True)}


@dataclass(frozen=True)
class Dense:
    weight: Tensor
    bias: Tensor
    activation: Activation = "none"

    @classmethod
    def of(cls, layer: nn.Linear, activation: Activation = "none") -> "Dense":
        return cls(layer.weight, layer.bias, activation)

    def to(self, dtype: torch.dtype) -> "Dense":
        return replace(self, weight=self.weight.to(dtype), bias=self.bias.to(dtype))

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        if x.is_cpu and torch.backends.mkldnn.is_available() and (x.dtype == torch.float32 or cpu_has_bfloat16()):
            # The operator that torch.compile emits. It fuses the activation, and on AMD processors it does
            # float32 twice as fast as MKL, which F.linear would use.
            exactly = "none" if self.activation == "gelu" else ""
            y = torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, self.activation, [], exactly)
        else:
            y = _ACTIVATIONS[self.activation](F.linear(x, self.weight, self.bias))
        return torch.as_tensor(y)


@cache
def cpu_has_bfloat16() -> bool:
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def attention(query: Tensor, key: Tensor, value: Tensor, causal: bool) -> Tensor:
    """Of tensors shaped (sequences, heads, tokens, width)."""
    if query.is_cpu and query.dtype == torch.bfloat16 and not causal:
        # Without AMX the fused kernel gains nothing from bfloat16, and plain products take half its time.
        return torch.matmul(query * query.shape[-1] ** -0.5, key.mT).softmax(-1) @ value
    return F.scaled_dot_product_attention(query, key, value, is_causal=causal)
