"""A transformer's two costly operations, each by the fastest route that its device has."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

Activation = Literal["none", "gelu", "gelu_tanh", "swish"]
Integers = NDArray[np.int64]

_ACTIVATIONS = {"none": nn.Identity(), "gelu": nn.GELU(), "gelu_tanh": nn.GELU("tanh"), "swish": nn.SiLU(inplace=True)}
_ONEDNN_NAMES = {"none": ("none", ""), "gelu": ("gelu", "none"), "gelu_tanh": ("gelu", "tanh"), "swish": ("swish", "")}
_USUAL_ROWS = 2048  # of a batch on a CPU
_TOKENS_WORTH_NEW_KERNELS = 256  # oneDNN builds kernels for each new shape of a product
_SOFTMAX_LANES = 32  # torch's bfloat16 softmax takes a shorter row one number at a time


def upload(values: Tensor | Integers, device: torch.device) -> Tensor:
    """Copies to the device. From pinned memory, the host need not wait for a GPU."""
    tensor = torch.as_tensor(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


@dataclass(frozen=True)
class Dense:
    """A linear layer with its activation."""

    weight: Tensor
    bias: Tensor
    activation: Activation = "none"

    @classmethod
    def of(cls, *layers: nn.Linear) -> "Dense":
        """Joins layers into one whose output is their outputs, side by side."""
        if len(layers) == 1:
            return cls(layers[0].weight, layers[0].bias)
        return cls(torch.cat([each.weight for each in layers]), torch.cat([each.bias for each in layers]))

    def __getitem__(self, outputs: slice) -> "Dense":
        return replace(self, weight=self.weight[outputs], bias=self.bias[outputs])

    @property
    def dtype(self) -> torch.dtype:
        return self.weight.dtype

    def prepared(self, dtype: torch.dtype) -> "Dense":
        """Returns the layer in this precision. On a CPU, its weights are laid out once as oneDNN reads them."""
        weight = self.weight.detach().to(dtype)
        if weight.is_cpu and torch.backends.mkldnn.is_available() and (dtype == torch.float32 or cpu_has_bfloat16()):
            weight = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
        return replace(self, weight=weight, bias=self.bias.detach().to(dtype))

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.dtype)
        if self.weight.is_mkldnn:
            # The operator that torch.compile emits. It fuses the activation, and on AMD processors it does
            # float32 twice as fast as MKL, which F.linear would use.
            name, variant = _ONEDNN_NAMES[self.activation]
            y = torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, name, [], variant)
        else:
            y = _ACTIVATIONS[self.activation](F.linear(x, self.weight, self.bias))
        return torch.as_tensor(y)


@cache
def cpu_has_bfloat16() -> bool:
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


@cache
def _cpu_has_amx() -> bool:
    return bool(torch.cpu.get_capabilities().get("amx_bf16"))


@dataclass(frozen=True)
class Packing:
    """Where sequences lie when their tokens are packed end to end."""

    lengths: Integers
    device: torch.device

    @cached_property
    def bounds(self) -> Tensor:
        """Where each sequence starts, and then where the last one ends."""
        return upload(np.concatenate([[0], self.lengths.cumsum()]).astype(np.int32), self.device)

    @cached_property
    def runs(self) -> list[tuple[int, int]]:
        """The count and the length of each run of sequences that are equally long."""
        return [(len(list(same)), length) for length, same in groupby(self.lengths.tolist())]


def attention(query: Tensor, key: Tensor, value: Tensor, packing: Packing, causal: bool) -> Tensor:
    """Computes attention within each packed sequence. Tensors are shaped (tokens, heads, width).

    `query` has a row for each token, or just one for each sequence.
    """
    if len(packing.runs) > 1 and not query.is_cpu:
        return attention_in_one_call(query, key, value, packing, causal)
    tokens = [count * length for count, length in packing.runs]
    counts = [count for count, _ in packing.runs]
    queries = query.split(tokens if len(query) == len(key) else counts)
    mixed = query.new_empty(query.shape)
    results = mixed.split(tokens if len(query) == len(key) else counts)
    for count, *runs in zip(counts, queries, key.split(tokens), value.split(tokens), results, strict=True):
        q, k, v, result = (run.unflatten(0, (count, -1)).transpose(1, 2) for run in runs)
        result.copy_(_dense_attention(q, k, v, causal))
    return mixed


def attention_in_one_call(query: Tensor, key: Tensor, value: Tensor, packing: Packing, causal: bool) -> Tensor:
    """Calls the kernel behind torch's nested tensors. Unlike FlashAttention, it takes any precision and any GPU."""
    longest = int(packing.lengths.max())
    if len(query) == len(key):
        query_bounds = packing.bounds
        longest_query = longest
    else:
        query_bounds = torch.arange(len(query) + 1, dtype=torch.int32, device=query.device)
        longest_query = 1
    mixed: Tensor = torch.ops.aten._efficient_attention_forward(
        query[None], key[None], value[None], None, query_bounds, packing.bounds, longest_query, longest, 0.0, causal
    )[0]
    return mixed[0]


def _dense_attention(query: Tensor, key: Tensor, value: Tensor, causal: bool) -> Tensor:
    """Computes attention for tensors shaped (sequences, heads, tokens, width)."""
    is_large = key.shape[0] * key.shape[2] >= _TOKENS_WORTH_NEW_KERNELS
    if query.is_cpu and query.dtype == torch.bfloat16 and not _cpu_has_amx() and is_large:
        return _attention_by_products(query, key, value, causal)
    return F.scaled_dot_product_attention(query, key, value, is_causal=causal)


def _attention_by_products(query: Tensor, key: Tensor, value: Tensor, causal: bool) -> Tensor:
    """Without AMX the fused kernel gains nothing from bfloat16, and these plain products take half its time."""
    length, width = key.shape[2:]
    # The products want each head's rows together. Scaling the queries as they are copied saves a pass.
    query = torch.mul(query, width**-0.5, out=query.new_empty(query.shape))
    scores = query @ key.contiguous().mT
    if length < _SOFTMAX_LANES:
        scores = scores.float()
    if causal:
        scores += scores.new_full((length, length), -torch.inf).triu_(1)
    return scores.softmax(-1).to(value.dtype) @ value
