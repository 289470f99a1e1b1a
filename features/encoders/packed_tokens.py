"""Token ids laid end to end, and the prefixes that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from .kernels import Integers, upload


@dataclass(frozen=True)
class PackedTokens:
    ids: Integers
    positions: Integers
    """Each token's place in its own sequence."""
    lengths: Integers

    @classmethod
    def of(cls, tokens: Sequence[Sequence[int]]) -> "PackedTokens":
        lengths = np.fromiter(map(len, tokens), np.int64)
        ids = np.fromiter(chain.from_iterable(tokens), np.int64)
        return cls(ids, np.arange(len(ids)) - np.repeat(lengths.cumsum() - lengths, lengths), lengths)

    def shared_prefixes(self) -> tuple[Integers, Integers]:
        """Numbers the distinct prefixes. Returns the prefix that each token ends, and a token for each prefix."""
        grid = np.full((len(self.lengths), self.lengths.max()), -1, np.int32)
        sequence_of_token = np.repeat(np.arange(len(grid)), self.lengths)
        grid[sequence_of_token, self.positions] = self.ids
        # Sorted as strings of bytes, a sequence shares its longest prefix with the one before it.
        order = np.argsort(grid.view(f"V{grid.strides[0]}")[:, 0])
        grid = grid[order]
        is_new = np.logical_or.accumulate(np.diff(grid, axis=0, prepend=-1) != 0, axis=1) & (grid >= 0)
        rows = np.maximum.accumulate(np.where(is_new, is_new.cumsum().reshape(grid.shape) - 1, -1), axis=0)
        row_of_token = rows[np.argsort(order)[sequence_of_token], self.positions]
        token_of_row = np.empty(is_new.sum(), np.int64)
        token_of_row[row_of_token] = np.arange(len(row_of_token))
        return row_of_token, token_of_row


@dataclass(frozen=True)
class SharedPrefixes:
    """In a causal tower, sequences that start alike have the same states so far, and can share rows."""

    row_of_token: Tensor
    token_of_row: Tensor

    @classmethod
    def of(cls, tokens: PackedTokens, device: torch.device) -> "SharedPrefixes":
        return cls(*(upload(each, device) for each in tokens.shared_prefixes()))
