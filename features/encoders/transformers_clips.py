"""CLIP, SigLIP or a relative from a checkpoint in transformers' layout."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL.Image import Image
from torch import Tensor, nn

from ...storage.errors import InputError
from .base import Pixels
from .kernels import Dense, Packing, attention
from .pixels import Normaliser, Patches, resized_by
from .pretrained import load_model
from .shared_space import ImageTower, SharedSpace, TextTower
from .tokenizing import from_transformers
from .tokens import Tokenized, Tokens, cut_to, tokens_from_lists
from .tower import ACTIVATIONS, Layer, Tower
from .weights import Checkpoint

_USUAL_IMAGE_TOKENS = 256


def open_transformers_clip(checkpoint: Checkpoint, device: torch.device) -> SharedSpace:
    model = load_model(transformers.AutoModel, checkpoint, device)
    if not (hasattr(model, "get_text_features") and hasattr(model, "get_image_features")):
        raise InputError(
            f"{checkpoint.spec.source} holds a {type(model).__name__}, which has no one space for picture and text. "
            "Give a CLIP or a SigLIP, or use this one with --encoder text=SOURCE or image=SOURCE."
        )
    towers = (model.config.text_config, model.config.vision_config)
    is_usual = all(getattr(each, "hidden_act", None) in ACTIVATIONS for each in towers)
    packed = {"clip": _Clip, "siglip": _Siglip} if is_usual else {}
    return packed.get(model.config.model_type, _Relative)(model, checkpoint, device)


class _Relative(SharedSpace):
    """Any encoder with text and image features, on the library's path."""

    has_packed_path = False
    model: Any

    def __init__(self, model: Any, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(device)
        self.model = model
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder)
        self._quick_tokenizer = from_transformers(self._tokenizer)
        self._processor = transformers.AutoImageProcessor.from_pretrained(checkpoint.folder, backend="pil")
        self._limit = min(self._tokenizer.model_max_length, model.config.text_config.max_position_embeddings)
        # SigLIP was trained on padded text, attends to the padding and pools the last place. So the padding stays.
        self._keeps_padding = model.config.model_type.startswith("siglip")
        self.tokens_per_image = getattr(model.vision_model.embeddings, "num_patches", _USUAL_IMAGE_TOKENS)
        with torch.inference_mode():
            self.width = self._library_texts(["a"]).shape[1]

    def preprocess(self, image: Image) -> Pixels:
        return self._processor(image, return_tensors="pt")

    def tokenize(self, texts: Sequence[str]) -> Tokenized:
        tokens, truncated = cut_to(self._limit, self._quick_tokenizer(texts))
        if self._keeps_padding:
            tokens = tokens.padded_to(self._limit, self._tokenizer.pad_token_id)
        return tokens, truncated

    def _library_texts(self, texts: Sequence[str]) -> Tensor:
        padding = "max_length" if self._keeps_padding else False
        encoded = self._tokenizer(list(texts), padding=padding, truncation=True, max_length=self._limit)
        return self._library_tokens(tokens_from_lists(encoded["input_ids"]))

    def _library_tokens(self, tokens: Tokens) -> Tensor:
        return torch.as_tensor(self.model.get_text_features(**tokens.for_library(self.device)).pooler_output)

    def _library_images(self, pixels: Sequence[Pixels]) -> Tensor:
        inputs = {name: torch.cat([each[name] for each in pixels]).to(self.device) for name in pixels[0]}
        return torch.as_tensor(self.model.get_image_features(**inputs).pooler_output)


class _Packed(_Relative):
    has_packed_path = True

    def __init__(self, model: Any, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(model, checkpoint, device)
        self._normalise = Normaliser.of_processor(self._processor, device)

    def preprocess(self, image: Image) -> Tensor:
        return resized_by(self._processor, image)

    def _library_images(self, pixels: Sequence[Tensor]) -> Tensor:
        return torch.as_tensor(self.model.get_image_features(self._normalise(pixels)).pooler_output)


class _Clip(_Packed):
    def tokenize(self, texts: Sequence[str]) -> Tokenized:
        tokens, truncated = super().tokenize(texts)
        # The tower is causal and pools the first end token, so nothing after that can matter.
        return tokens.up_to_first_end(), truncated

    def _packed_towers(self, dtype: torch.dtype) -> tuple[TextTower, ImageTower]:
        text = self.model.text_model
        vision = self.model.vision_model
        return (
            TextTower(
                text.embeddings.token_embedding,
                text.embeddings.position_embedding.weight,
                Tower.of(*_layers(text), dtype, keeps="last", causal=True),
                nn.Sequential(text.final_layer_norm, self.model.text_projection),
            ),
            ImageTower(
                Patches.of(vision.embeddings.patch_embedding, self._normalise, dtype),
                vision.embeddings.class_embedding,
                vision.embeddings.position_embedding.weight,
                vision.pre_layrnorm,
                Tower.of(*_layers(vision), dtype, keeps="first"),
                nn.Sequential(vision.post_layernorm, self.model.visual_projection),
            ),
        )


class _Siglip(_Packed):
    def _packed_towers(self, dtype: torch.dtype) -> tuple[TextTower, ImageTower]:
        text = self.model.text_model
        vision = self.model.vision_model
        return (
            TextTower(
                text.embeddings.token_embedding,
                text.embeddings.position_embedding.weight,
                Tower.of(*_layers(text), dtype, keeps="last"),
                nn.Sequential(text.final_layer_norm, text.head),
            ),
            ImageTower(
                Patches.of(vision.embeddings.patch_embedding, self._normalise, dtype),
                None,
                vision.embeddings.position_embedding.weight,
                nn.Identity(),
                Tower.of(*_layers(vision), dtype, keeps="all"),
                _AttentionPool(vision, self.tokens_per_image, dtype),
            ),
        )


class _AttentionPool:
    """SigLIP's pooling of an image's tokens. In 16 bits on a CPU, the library's takes as long as all the layers."""

    def __init__(self, vision: Any, tokens_per_image: int, dtype: torch.dtype) -> None:
        self._vision = vision
        self._tokens_per_image = tokens_per_image
        library = vision.head.attention
        width = vision.config.hidden_size
        joined = Dense(library.in_proj_weight, library.in_proj_bias)
        self._query = joined[:width](vision.head.probe[0]).view(1, library.num_heads, -1).to(dtype)
        self._key_value = joined[width:].prepared(dtype)

    def __call__(self, x: Tensor) -> Tensor:
        head = self._vision.head
        images = len(x) // self._tokens_per_image
        joined = self._key_value(self._vision.post_layernorm(x))
        key, value = joined.view(len(x), 2, *self._query.shape[1:]).unbind(1)
        packing = Packing(np.full(images, self._tokens_per_image), x.device)
        mixed = attention(self._query.repeat(images, 1, 1), key, value, packing, causal=False)
        pooled = head.attention.out_proj(mixed.flatten(1).float())
        return torch.as_tensor(pooled + head.mlp(head.layernorm(pooled)))


def _layers(tower: Any) -> tuple[Iterator[Layer], int]:
    """Returns the library's layers for a `Tower`, and their number of heads."""
    layers = (_layer(layer).with_activation(tower.config.hidden_act) for layer in tower.encoder.layers)
    return layers, tower.config.num_attention_heads


def _layer(layer: Any) -> Layer:
    projections = layer.self_attn
    mlp = layer.mlp
    return Layer(
        attention_norm=layer.layer_norm1,
        query=Dense.of(projections.q_proj),
        key_value=Dense.of(projections.k_proj, projections.v_proj),
        attention_out=Dense.of(projections.out_proj),
        mlp_norm=layer.layer_norm2,
        expand=Dense.of(mlp.fc1),
        contract=Dense.of(mlp.fc2),
    )
