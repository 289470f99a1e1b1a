"""A pre-norm transformer for inference, shared by CLIP's two towers and ViLT.

Sequences are packed end to end, so no arithmetic is spent on padding, and the last layer computes
only the token that gets pooled.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

from .kernels import Dense, attention


@dataclass(frozen=True)
class Layer:
    attention_norm: nn.Module
    query: Dense
    key: Dense
    value: Dense
    attention_out: Dense
    mlp_norm: nn.Module
    expand: Dense
    contract: Dense

    def to(self, dtype: torch.dtype) -> "Layer":
        dense: dict[str, Any] = {name: part.to(dtype) for name, part in vars(self).items() if isinstance(part, Dense)}
        return replace(self, **dense)


@dataclass(frozen=True)
class Tower:
    """A causal tower pools each sequence's last token, and any other its first."""

    layers: Sequence[Layer]
    heads: int
    causal: bool = False

    def __call__(self, x: Tensor, lengths: Sequence[int], shared: "SharedPrefixes | None" = None) -> Tensor:
        """Maps packed float32 tokens to one vector per sequence. Sorted lengths are fastest.

        With `shared`, `x` has one row per distinct prefix, and only attention sees whole sequences.
        """
        runs = [(len(list(same)), length) for length, same in groupby(lengths)]
        sizes = torch.tensor(lengths, device=x.device)
        pooled = sizes.cumsum(0) - (1 if self.causal else sizes)
        unfold, fold = (shared.row_of_token, shared.token_of_row) if shared else (None, None)
        pooled = shared.row_of_token[pooled] if shared else pooled
        # The residual stream stays in float32: trained models carry outliers in it that 16 bits blur.
        for layer in self.layers:
            normed = layer.attention_norm(x).to(layer.query.weight.dtype)
            key, value = _take(layer.key(normed), unfold), _take(layer.value(normed), unfold)
            if layer is self.layers[-1]:
                x, mixed = x[pooled], self._attend(layer.query(normed[pooled]), key, value, runs, pooled_only=True)
            else:
                query = _take(layer.query(normed), unfold)
                mixed = _take(self._attend(query, key, value, runs, pooled_only=False), fold)
            x = x + layer.attention_out(mixed)
            x += layer.contract(layer.expand(layer.mlp_norm(x)))
        return x

    def _attend(
        self, query: Tensor, key: Tensor, value: Tensor, runs: list[tuple[int, int]], pooled_only: bool
    ) -> Tensor:
        """Sequences of equal length form a dense batch, which needs no mask."""
        tokens = [count * length for count, length in runs]
        counts = [count for count, _ in runs]
        mixed = []
        for count, *parts in zip(
            counts, query.split(counts if pooled_only else tokens), key.split(tokens), value.split(tokens), strict=True
        ):
            q, k, v = (part.view(count, -1, self.heads, key.shape[1] // self.heads).transpose(1, 2) for part in parts)
            out = attention(q, k, v, self.causal and not pooled_only)
            mixed.append(out.transpose(1, 2).reshape(-1, key.shape[1]))
        return torch.cat(mixed)


def _take(x: Tensor, rows: Tensor | None) -> Tensor:
    return x if rows is None else x.index_select(0, rows)  # several times faster than x[rows]


@dataclass(frozen=True)
class SharedPrefixes:
    """In a causal tower, sequences that start alike have the same states so far, and can share rows."""

    row_of_token: Tensor
    token_of_row: Tensor

    @classmethod
    def of(cls, tokens: Sequence[Sequence[int]], device: torch.device) -> "SharedPrefixes":
        trie: dict[tuple[int, int], int] = {}
        row_of_token: list[int] = []
        token_of_row: list[int] = []
        for sequence in tokens:
            row = -1
            for token in sequence:
                row = trie.setdefault((row, token), len(trie))
                if row == len(token_of_row):
                    token_of_row.append(len(row_of_token))
                row_of_token.append(row)
        return cls(torch.tensor(row_of_token, device=device), torch.tensor(token_of_row, device=device))


def pack_tokens(tokens: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Every token end to end, and each one's position in its own sequence."""
    ids = [token for sequence in tokens for token in sequence]
    positions = [position for sequence in tokens for position in range(len(sequence))]
    return torch.tensor(ids, device=device), torch.tensor(positions, device=device)
