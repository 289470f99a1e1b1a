"""Encoders with one space for picture and text: CLIP and SigLIP, in any size and either library's layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .base import Encoder, Item, Pixels
from .kernels import Packing, upload
from .pixels import Patches
from .tokens import Tokens
from .tower import SharedRows, Tower

Step = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class TextTower:
    words: nn.Embedding
    positions: Tensor
    tower: Tower
    head: Step

    def __call__(self, tokens: Tokens) -> Tensor:
        device = self.positions.device
        # In a causal tower, texts that start alike have the same states so far. In another, only equal inputs are
        # alike, and only until they first attend. That is still most of SigLIP's padding.
        causal = self.tower.causal
        row_of_token, token_of_row = tokens.shared_prefixes() if causal else tokens.shared_inputs()
        shared = SharedRows(upload(row_of_token, device), upload(token_of_row, device) if causal else None)
        ids, positions = upload(tokens.packed()[:, token_of_row], device)
        x = self.words(ids) + self.positions.index_select(0, positions)
        return self.head(self.tower(x, Packing(tokens.lengths, device), shared))


@dataclass(frozen=True)
class ImageTower:
    patches: Patches
    class_token: Tensor | None
    positions: Tensor
    first_norm: Step
    tower: Tower
    head: Step

    def __call__(self, images: Sequence[Tensor]) -> Tensor:
        x = self.patches(images).flatten(1, 2)
        if self.class_token is not None:
            x = torch.cat([self.class_token.expand(len(x), 1, -1), x], dim=1)
        x = self.first_norm(x + self.positions)
        return self.head(self.tower(x.flatten(0, 1), Packing(np.full(len(x), x.shape[1]), x.device)))


class SharedSpace(Encoder):
    """The base of each library's CLIP and SigLIP. Where it can, a subclass gives its weights as packed towers."""

    tokens_per_image: int
    has_packed_path: bool

    def _library_texts(self, texts: Sequence[str]) -> Tensor:
        raise NotImplementedError

    def _library_tokens(self, tokens: Tokens) -> Tensor:
        raise NotImplementedError

    def _library_images(self, pixels: Sequence[Pixels]) -> Tensor:
        raise NotImplementedError

    def _packed_towers(self, dtype: torch.dtype) -> tuple[TextTower, ImageTower]:
        raise NotImplementedError

    @property
    def notes(self) -> list[str]:
        return [] if self.has_packed_path else ["this architecture has no packed path, so it runs on the library's"]

    def reference(self, item: Item) -> Tensor:
        vectors = self._library_images([item.pixels]) if item.text is None else self._library_texts([item.text])
        return F.normalize(vectors)[0]

    def _compile(self, dtype: torch.dtype) -> None:
        self._dtype = dtype
        self._towers = self._packed_towers(dtype) if self.has_packed_path else None

    def _image_tokens(self, pixels: Pixels) -> int:
        return self.tokens_per_image

    def _forward(self, tokens: Tokens, pixels: list[Pixels]) -> Tensor:
        if self._towers:
            texts, images = self._towers
            return F.normalize(images(pixels) if pixels else texts(tokens))
        with torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32):
            return F.normalize((self._library_images(pixels) if pixels else self._library_tokens(tokens)).float())
