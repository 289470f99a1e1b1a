"""ViLT: one transformer over a caption's tokens and its template's patches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from PIL import Image
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from .base import Encoder, Item
from .kernels import Dense, Integers, Packing, upload
from .pixels import Normaliser, Patches, resized_by
from .pretrained import load_model
from .tokenizing import from_transformers
from .tokens import Tokenized, Tokens, cut_to
from .tower import Layer, SharedRows, Tower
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
        self._quick_tokenizer = from_transformers(self._tokenizer)
        self._normalise = Normaliser.of_processor(self._processor, device)

    def preprocess(self, image: Image.Image) -> Tensor:
        shortest = -(-max(image.size) // _MAX_ASPECT)
        if min(image.size) < shortest:
            canvas = Image.new("RGB", (max(image.width, shortest), max(image.height, shortest)), "white")
            canvas.paste(image, ((canvas.width - image.width) // 2, (canvas.height - image.height) // 2))
            image = canvas
        return resized_by(self._processor, image)

    def tokenize(self, texts: Sequence[str]) -> Tokenized:
        return cut_to(self._limit, self._quick_tokenizer(texts))

    def reference(self, item: Item) -> Tensor:
        text = self._tokenizer(item.text, truncation=True, max_length=self._limit, return_tensors="pt")
        output = self.model(**text.to(self.device), pixel_values=self._normalise([item.pixels]))
        return torch.as_tensor(output.pooler_output[0])

    def _compile(self, dtype: torch.dtype) -> None:
        layers = map(_layer, self.model.encoder.layer)
        heads = self.model.config.num_attention_heads
        self._tower = Tower.of(layers, heads, dtype, keeps="first", exact_first_attention=True)
        self._patches = Patches.of(self.model.embeddings.patch_embeddings.projection, self._normalise, dtype)
        self._tokens_by_image = WeakTensorKeyDictionary()

    def _image_tokens(self, pixels: Tensor) -> int:
        return 1 + pixels.numel() // (3 * self._patches.side**2)

    def _forward(self, tokens: Tokens, pixels: list[Tensor]) -> Tensor:
        """The rows are all the words, and then each template's patches once. A meme's sequence picks from those."""
        rows = [self._words(tokens)]
        row_count = len(rows[0])
        places_of_image: dict[int, Integers] = {}
        for image in pixels:
            if id(image) not in places_of_image:
                picture = self._picture(image)
                places_of_image[id(image)] = row_count + np.arange(len(picture))
                rows.append(picture)
                row_count += len(picture)
        places_of_words = np.split(np.arange(len(rows[0])), tokens.lengths.cumsum()[:-1])
        sequences = [
            np.concatenate([words, places_of_image[id(image)]])
            for words, image in zip(places_of_words, pixels, strict=True)
        ]
        packing = Packing(np.array(list(map(len, sequences))), self.device)
        first = self._tower(torch.cat(rows), packing, SharedRows(upload(np.concatenate(sequences), self.device)))
        return torch.tanh(self.model.pooler.dense(self.model.layernorm(first)))

    def _words(self, tokens: Tokens) -> Tensor:
        embeddings = self.model.embeddings
        ids, positions = upload(tokens.packed(), self.device)
        words = embeddings.text_embeddings(ids[None], torch.zeros_like(ids)[None], positions[None])[0]
        return torch.as_tensor(words + embeddings.token_type_embeddings.weight[0])

    def _picture(self, pixels: Tensor) -> Tensor:
        """Returns a template's tokens, computed once. The library shuffles them, which changes only rounding."""
        if pixels not in self._tokens_by_image:
            embeddings = self.model.embeddings
            grid = self._patches([pixels])[0]
            class_position, positions = embeddings.position_embeddings[0].tensor_split([1])
            side = self.model.config.image_size // self.model.config.patch_size
            stretched = F.interpolate(
                positions.T.reshape(1, -1, side, side), grid.shape[:2], mode="bilinear", align_corners=True
            )
            patches = (grid + stretched[0].permute(1, 2, 0)).flatten(0, 1)
            picture = torch.cat([embeddings.cls_token[0] + class_position, patches])
            self._tokens_by_image[pixels] = picture + embeddings.token_type_embeddings.weight[1]
        return torch.as_tensor(self._tokens_by_image[pixels])


def _layer(layer: Any) -> Layer:
    attention = layer.attention.attention
    return Layer(
        attention_norm=layer.layernorm_before,
        query=Dense.of(attention.query),
        key_value=Dense.of(attention.key, attention.value),
        attention_out=Dense.of(layer.attention.output.dense),
        mlp_norm=layer.layernorm_after,
        expand=Dense.of(layer.intermediate.dense),
        contract=Dense.of(layer.output.dense),
    ).with_activation("gelu")
