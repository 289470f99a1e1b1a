"""CLIP from an open_clip checkpoint: images and captions in one space."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import open_clip
import torch
import torch.nn.functional as F
from open_clip.transformer import QuickGELU, VisionTransformer
from PIL.Image import Image
from torch import Tensor

from ...storage.errors import InputError
from .base import Encoder, Item
from .kernels import Dense
from .tower import Layer, SharedPrefixes, Tower, pack_tokens
from .weights import Checkpoint

_OPENAI_ARCHITECTURE = "ViT-B-32-quickgelu"
_QUICK_GELU_SLOPE = 1.702


class Clip(Encoder):
    model: Any

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(device)
        architecture, preprocessing = _read_config(checkpoint)
        self.model = open_clip.CLIP(**architecture).eval()
        if not isinstance(self.model.visual, VisionTransformer):
            raise InputError(f"{checkpoint.spec.source} is not a CLIP with a vision transformer. Choose one that is.")
        open_clip.load_checkpoint(self.model, str(checkpoint.weights), strict=True)
        self.model.to(device)
        self.width = architecture["embed_dim"]
        self._tokenizer = open_clip.SimpleTokenizer(context_length=self.model.context_length)
        self._transform = open_clip.transform.image_transform_v2(
            open_clip.transform.PreprocessCfg(**preprocessing | {"size": self.model.visual.image_size}), is_train=False
        )

    def preprocess(self, image: Image) -> Tensor:
        return torch.as_tensor(self._transform(image))

    def tokenize(self, texts: Sequence[str]) -> tuple[list[list[int]], list[bool]]:
        start, end = self._tokenizer.sot_token_id, self._tokenizer.eot_token_id
        room = self.model.context_length - 2
        whole = [self._tokenizer.encode(text) for text in texts]
        framed = [[start, *tokens[:room], end] for tokens in whole]
        # The tower is causal and pools the first end token, so nothing after that can matter.
        return [tokens[: tokens.index(end) + 1] for tokens in framed], [len(tokens) > room for tokens in whole]

    def reference(self, item: Item) -> Tensor:
        if item.pixels is None:
            vectors: Tensor = self.model.encode_text(self._tokenizer([item.text]).to(self.device), normalize=True)
        else:
            vectors = self.model.encode_image(item.pixels[None].to(self.device), normalize=True)
        return vectors[0]

    def _compile(self, dtype: torch.dtype) -> None:
        self._text = _tower(self.model.transformer, dtype, causal=True)
        self._vision = _tower(self.model.visual.transformer, dtype, causal=False)

    def _image_tokens(self, pixels: Tensor) -> int:
        return len(self.model.visual.positional_embedding)

    def _forward(self, tokens: list[list[int]], pixels: list[Tensor]) -> Tensor:
        return F.normalize(self._images(pixels) if pixels else self._texts(tokens))

    def _texts(self, tokens: list[list[int]]) -> Tensor:
        shared = SharedPrefixes.of(tokens, self.device)
        ids, positions = (packed[shared.token_of_row] for packed in pack_tokens(tokens, self.device))
        x = self.model.token_embedding(ids) + self.model.positional_embedding[positions]
        pooled: Tensor = self.model.ln_final(self._text(x, [len(sequence) for sequence in tokens], shared))
        return torch.matmul(pooled, self.model.text_projection)

    def _images(self, pixels: list[Tensor]) -> Tensor:
        visual = self.model.visual
        patches = visual.conv1(self._upload(torch.stack(pixels))).flatten(2).transpose(1, 2)
        x = torch.cat([visual.class_embedding.expand(len(pixels), 1, -1), patches], dim=1)
        x = visual.ln_pre(x + visual.positional_embedding)
        return torch.matmul(visual.ln_post(self._vision(x.flatten(0, 1), [x.shape[1]] * len(x))), visual.proj)


def _read_config(checkpoint: Checkpoint) -> tuple[dict[str, Any], dict[str, Any]]:
    path = checkpoint.folder / "open_clip_config.json"
    config = json.loads(path.read_bytes()) if path.is_file() else {}
    # open_clip only warns when OpenAI's weights meet plain GELU, so that pairing is not left to a file.
    if not config or checkpoint.spec.source == checkpoint.spec.kind.default_source:
        return open_clip.get_model_config(_OPENAI_ARCHITECTURE), {}
    return config["model_cfg"], config.get("preprocess_cfg", {})


def _tower(transformer: Any, dtype: torch.dtype, *, causal: bool) -> Tower:
    layers = [_layer(block).to(dtype) for block in transformer.resblocks]
    return Tower(layers, transformer.resblocks[0].attn.num_heads, causal)


def _layer(block: Any) -> Layer:
    query, key, value = map(Dense, block.attn.in_proj_weight.chunk(3), block.attn.in_proj_bias.chunk(3))
    mlp = block.mlp
    layer = Layer(
        block.ln_1, query, key, value, Dense.of(block.attn.out_proj),
        block.ln_2, Dense.of(mlp.c_fc, "gelu"), Dense.of(mlp.c_proj),
    )  # fmt: skip
    if not isinstance(mlp.gelu, QuickGELU):
        return layer
    # x·sigmoid(kx) = silu(kx)/k. With k folded into the weights, that is one fused activation.
    return replace(
        layer,
        expand=Dense(mlp.c_fc.weight * _QUICK_GELU_SLOPE, mlp.c_fc.bias * _QUICK_GELU_SLOPE, "swish"),
        contract=Dense(mlp.c_proj.weight / _QUICK_GELU_SLOPE, mlp.c_proj.bias),
    )
