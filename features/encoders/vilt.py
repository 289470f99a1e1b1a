"""ViLT: one transformer over a caption's tokens and its template's patches."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from PIL import Image
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from .base import Encoder, Item
from .kernels import Dense
from .pretrained import load_model, preprocess, tokenize
from .tower import Layer, Tower, pack_tokens
from .weights import Checkpoint

# From about 20:1 the library resizes the short side to no patches at all, and crashes.
_MAX_ASPECT = 16


class Vilt(Encoder):
    model: Any

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(device)
        self.model = load_model(transformers.ViltModel, checkpoint, device)
        self.width = self.model.config.hidden_size
        self._limit = self.model.config.max_position_embeddings
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder)
        self._processor = transformers.ViltImageProcessorPil.from_pretrained(checkpoint.folder)
        self._patches_by_image = WeakTensorKeyDictionary()

    def preprocess(self, image: Image.Image) -> Tensor:
        shortest = -(-max(image.size) // _MAX_ASPECT)
        if min(image.size) < shortest:
            canvas = Image.new("RGB", (max(image.width, shortest), max(image.height, shortest)), "white")
            canvas.paste(image, ((canvas.width - image.width) // 2, (canvas.height - image.height) // 2))
            image = canvas
        return preprocess(self._processor, image)

    def tokenize(self, texts: Sequence[str]) -> tuple[list[list[int]], list[bool]]:
        return tokenize(self._tokenizer, texts, self._limit)

    def reference(self, item: Item) -> Tensor:
        assert item.pixels is not None
        text = self._tokenizer(item.text, truncation=True, max_length=self._limit, return_tensors="pt")
        output = self.model(**text.to(self.device), pixel_values=item.pixels[None].to(self.device))
        return torch.as_tensor(output.pooler_output[0])

    def _compile(self, dtype: torch.dtype) -> None:
        layers = [_layer(block).to(dtype) for block in self.model.encoder.layer]
        self._tower = Tower(layers, self.model.config.num_attention_heads)

    def _image_tokens(self, pixels: Tensor) -> int:
        return int(1 + pixels[0].numel() // self.model.config.patch_size**2)

    def _forward(self, tokens: list[list[int]], pixels: list[Tensor]) -> Tensor:
        pairs = list(zip(self._words(tokens), map(self._patches, pixels), strict=True))
        packed = torch.cat([part for pair in pairs for part in pair])
        first = self._tower(packed, [len(words) + len(patches) for words, patches in pairs])
        return torch.tanh(self.model.pooler.dense(self.model.layernorm(first)))

    def _words(self, tokens: list[list[int]]) -> Sequence[Tensor]:
        ids, positions = pack_tokens(tokens, self.device)
        embeddings = self.model.embeddings
        words = embeddings.text_embeddings(ids[None], torch.zeros_like(ids)[None], positions[None])[0]
        return torch.split(words + embeddings.token_type_embeddings.weight[0], [len(each) for each in tokens])

    def _patches(self, pixels: Tensor) -> Tensor:
        """A template's tokens, computed once. The library shuffles them, which changes only rounding."""
        if pixels not in self._patches_by_image:
            embeddings = self.model.embeddings
            grid = embeddings.patch_embeddings(self._upload(pixels[None]))
            class_position, positions = embeddings.position_embeddings[0].split(
                [1, embeddings.patch_embeddings.num_patches]
            )
            side = self.model.config.image_size // self.model.config.patch_size
            grid += F.interpolate(
                positions.T.reshape(1, -1, side, side), grid.shape[2:], mode="bilinear", align_corners=True
            )
            patches = torch.cat([embeddings.cls_token[0] + class_position, grid[0].flatten(1).T])
            self._patches_by_image[pixels] = patches + embeddings.token_type_embeddings.weight[1]
        return torch.as_tensor(self._patches_by_image[pixels])


def _layer(block: Any) -> Layer:
    attention = block.attention.attention
    return Layer(
        block.layernorm_before,
        Dense.of(attention.query),
        Dense.of(attention.key),
        Dense.of(attention.value),
        Dense.of(block.attention.output.dense),
        block.layernorm_after,
        Dense.of(block.intermediate.dense, "gelu"),
        Dense.of(block.output.dense),
    )
