"""CLIP or SigLIP from a checkpoint in open_clip's layout."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import open_clip
import torch
from open_clip.transformer import QuickGELU
from PIL.Image import Image
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from .checkpoint_files import read_config
from .kernels import Dense
from .pixels import Normaliser, Patches, centre_square
from .shared_space import ImageTower, SharedSpace, TextTower
from .tokenizing import from_open_clip
from .tokens import Tokenized, Tokens, cut_to
from .tower import Layer, Tower
from .weights import Checkpoint

_OPENAI_ARCHITECTURE = "ViT-B-32-quickgelu"
_SIZES = {
    *("width", "layers", "heads", "head_width", "mlp_ratio", "patch_size", "image_size", "patch_dropout"),
    *("context_length", "vocab_size"),
}


class _WithoutRandomStart(TorchFunctionMode):
    """Leaves a new model's parameters unfilled. Drawing them takes seconds, and the checkpoint replaces them all."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        target = args[0] if args else kwargs.get("tensor")
        if isinstance(target, nn.Parameter) and func.__name__ in ("normal_", "uniform_", "kaiming_uniform_"):
            return target
        return func(*args, **kwargs)


class OpenClip(SharedSpace):
    model: Any

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(device)
        name, architecture = _identify(checkpoint)
        weights = str(checkpoint.weights) if name == _OPENAI_ARCHITECTURE else None  # a folder names its own
        with _WithoutRandomStart():
            self.model = open_clip.create_model(name, weights, device=device, require_pretrained=True).eval()
        self.width = architecture["embed_dim"]
        self.has_packed_path = type(self.model) is open_clip.CLIP and _differs_only_in_size(architecture)

        self._tokenizer = open_clip.get_tokenizer(name)
        self._tokenizing = threading.Lock()  # one from transformers changes its settings from call to call
        self._quick_tokenizer = from_open_clip(self._tokenizer) if self.has_packed_path else None
        preprocessing = open_clip.transform.PreprocessCfg(**self.model.visual.preprocess_cfg)
        *self._sizing, _to_floats, normalize = open_clip.transform.image_transform_v2(preprocessing, False).transforms
        self._normalise = Normaliser.of(normalize.mean, normalize.std, device)
        height, width = np.broadcast_to(preprocessing.size, 2).tolist()
        is_usual = (preprocessing.resize_mode, preprocessing.interpolation, height) == ("shortest", "bicubic", width)
        self._side = width if is_usual else None
        self.tokens_per_image = 1 + height * width // (architecture["vision_cfg"].get("patch_size") or 16) ** 2

    def preprocess(self, image: Image) -> Tensor:
        if self._side:
            return centre_square(image, self._side)
        for step in self._sizing:
            image = step(image)
        return torch.from_numpy(np.array(image))

    def tokenize(self, texts: Sequence[str]) -> Tokenized:
        limit = self._tokenizer.context_length
        if self._quick_tokenizer is None:
            with self._tokenizing:
                truncated = [len(self._tokenizer.encode(text, add_special_tokens=True)) > limit for text in texts]
            return self._padded_tokens(texts), np.array(truncated)
        tokens, is_cut = cut_to(limit, self._quick_tokenizer(texts))
        # The tower is causal and pools the first end token, so nothing after that can matter.
        return tokens.up_to_first_end(), is_cut

    def _padded_tokens(self, texts: Sequence[str]) -> Tokens:
        with self._tokenizing:
            grid = self._tokenizer(list(texts)).int().numpy()
        return Tokens(grid, np.full(len(grid), grid.shape[1]))

    def _library_texts(self, texts: Sequence[str]) -> Tensor:
        return self._library_tokens(self._padded_tokens(texts))

    def _library_tokens(self, tokens: Tokens) -> Tensor:
        return torch.as_tensor(self.model.encode_text(tokens.for_library(self.device)["input_ids"]))

    def _library_images(self, pixels: Sequence[Tensor]) -> Tensor:
        return torch.as_tensor(self.model.encode_image(self._normalise(pixels)))

    def _packed_towers(self, dtype: torch.dtype) -> tuple[TextTower, ImageTower]:
        text = self.model
        visual = self.model.visual
        return (
            TextTower(
                text.token_embedding,
                text.positional_embedding,
                Tower.of(*_layers(text.transformer), dtype, keeps="last", causal=True),
                lambda x: text.ln_final(x) @ text.text_projection,
            ),
            ImageTower(
                Patches.of(visual.conv1, self._normalise, dtype),
                visual.class_embedding,
                visual.positional_embedding,
                visual.ln_pre,
                Tower.of(*_layers(visual.transformer), dtype, keeps="first"),
                lambda x: visual.ln_post(x) @ visual.proj,
            ),
        )


def _identify(checkpoint: Checkpoint) -> tuple[str, dict[str, Any]]:
    """Returns the checkpoint's name as open_clip takes it, and its architecture."""
    config = read_config(checkpoint.folder / "open_clip_config.json")
    spec = checkpoint.spec
    # open_clip only warns when OpenAI's weights meet plain GELU, so that pairing is not left to a file.
    if not config or spec.repository == spec.kind.default_source:
        return _OPENAI_ARCHITECTURE, open_clip.get_model_config(_OPENAI_ARCHITECTURE)
    return f"local-dir:{checkpoint.folder}", config["model_cfg"]


def _differs_only_in_size(architecture: dict[str, Any]) -> bool:
    """Compares with OpenAI's transformers, which the library's defaults describe. A ResNet has a list of layers."""
    usual = {"vision_cfg": open_clip.CLIPVisionCfg(), "text_cfg": open_clip.CLIPTextCfg()}
    return all(
        isinstance(value, int | float) if key in _SIZES else value == getattr(defaults, key)
        for tower, defaults in usual.items()
        for key, value in architecture[tower].items()
    )


def _layers(transformer: Any) -> tuple[Iterator[Layer], int]:
    """Returns the transformer's layers for a `Tower`, and its number of heads."""
    return map(_layer, transformer.resblocks), transformer.resblocks[0].attn.num_heads


def _layer(layer: Any) -> Layer:
    attention = layer.attn
    mlp = layer.mlp
    joined = Dense(attention.in_proj_weight, attention.in_proj_bias)
    width = attention.in_proj_weight.shape[1]
    return Layer(
        attention_norm=layer.ln_1,
        query=joined[:width],
        key_value=joined[width:],
        attention_out=Dense.of(attention.out_proj),
        mlp_norm=layer.ln_2,
        expand=Dense.of(mlp.c_fc),
        contract=Dense.of(mlp.c_proj),
    ).with_activation("quick_gelu" if isinstance(mlp.gelu, QuickGELU) else "gelu")
