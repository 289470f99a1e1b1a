"""The token ids of many texts, held in arrays so that no step takes the interpreter's lock for each token."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor

from .kernels import Integers, upload

TOKEN_LISTS = pa.list_(pa.int32())
_NO_TOKEN = -1


@dataclass(frozen=True)
class Tokens:
    grid: NDArray[np.int32]
    """A row for each text. What lies beyond a text's length means nothing."""
    lengths: Integers

    @classmethod
    def of(cls, whole: pa.ListArray, limit: int | None = None) -> "Tokens":
        """Takes each text's ids, up to `limit` of them. A text's last token marks its end, and so always stays."""
        offsets = whole.offsets.to_numpy().astype(np.int64)
        starts = offsets[:-1, None]
        ends = offsets[1:, None]
        lengths = np.diff(offsets).clip(max=limit)
        columns = np.arange(lengths.max(initial=0))
        is_last = columns == lengths[:, None] - 1
        places = np.where(is_last, ends - 1, starts + columns)
        return cls(whole.values.to_numpy().take(places, mode="clip"), lengths)

    @classmethod
    def none(cls, count: int) -> "Tokens":
        """Stands for items that have no text."""
        return cls(np.empty((count, 0), np.int32), np.zeros(count, np.int64))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, texts: Integers) -> "Tokens":
        lengths = self.lengths[texts]
        return Tokens(self.grid[texts, : lengths.max()], lengths)

    @cached_property
    def is_token(self) -> NDArray[np.bool_]:
        return np.arange(self.grid.shape[1]) < self.lengths[:, None]

    def up_to_first_end(self) -> "Tokens":
        """Cuts each text after the first token that equals its last one. A text can spell out the end token."""
        last = self.grid[np.arange(len(self)), self.lengths - 1]
        return Tokens(self.grid, (self.grid == last[:, None]).argmax(axis=1) + 1)

    def without(self, positions: Integers) -> "Tokens":
        """Leaves out one token of each text."""
        is_kept = np.arange(self.grid.shape[1]) != positions[:, None]
        return Tokens(self.grid[is_kept].reshape(len(self), -1), self.lengths - 1)

    def padded_to(self, length: int, padding: int) -> "Tokens":
        """Makes every text this long, with padding that counts as tokens."""
        grid = np.full((len(self), length), padding, np.int32)
        np.copyto(grid[:, : self.grid.shape[1]], self.grid, where=self.is_token)
        return Tokens(grid, np.full(len(self), length))

    def for_library(self, device: torch.device) -> dict[str, Tensor]:
        """Returns ids and a mask, padded on the right, where that moves no token. Not every tokenizer can pad."""
        ids, mask = upload(np.stack([self.grid * self.is_token, self.is_token], dtype=np.int64), device)
        return {"input_ids": ids, "attention_mask": mask}

    def packed(self) -> Integers:
        """Returns two rows: the tokens' ids laid end to end, and each one's position in its own text."""
        return np.stack([self.grid[self.is_token], self.is_token.nonzero()[1]])

    def shared_inputs(self) -> tuple[Integers, Integers]:
        """Numbers the distinct pairs of id and position. Returns each packed token's pair, and a token for each."""
        ids, positions = self.packed()
        _, token_of_pair, pair_of_token = np.unique(
            ids * self.grid.shape[1] + positions, return_index=True, return_inverse=True
        )
        return pair_of_token, token_of_pair

    def shared_prefixes(self) -> tuple[Integers, Integers]:
        """Numbers the distinct prefixes. Returns the prefix that each packed token ends, and a token for each."""
        grid = np.where(self.is_token, self.grid, np.int32(_NO_TOKEN))
        # Sorted as strings of bytes, a text shares its longest prefix with the one before it.
        order = np.argsort(grid.view(f"V{grid.strides[0]}")[:, 0])
        grid = grid[order]
        differs = np.ones(grid.shape, bool)
        differs[1:] = grid[1:] != grid[:-1]
        is_new = np.logical_or.accumulate(differs, axis=1) & self.is_token[order]
        numbers = np.zeros(grid.shape, np.int64)
        numbers[is_new] = np.arange(is_new.sum())
        # A prefix that is not new has the number that it had in the text before.
        prefix_of_token = np.maximum.accumulate(numbers, axis=0)[np.argsort(order)][self.is_token]
        token_of_prefix = np.empty(is_new.sum(), np.int64)
        token_of_prefix[prefix_of_token] = np.arange(len(prefix_of_token))
        return prefix_of_token, token_of_prefix


Tokenized = tuple[Tokens, NDArray[np.bool_]]
"""The tokens that an encoder takes of each text, and whether any had to be left out."""


def cut_to(limit: int, whole: pa.ListArray) -> Tokenized:
    return Tokens.of(whole, limit), whole.value_lengths().to_numpy() > limit


def tokens_from_lists(lists: list[list[int]]) -> Tokens:
    return Tokens.of(pa.array(lists, TOKEN_LISTS))
