"""Text and image encoders that run as the transformers library's own models."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from PIL.Image import Image
from torch import Tensor

from ...storage.errors import InputError, some_of
from .base import Encoder, Item
from .checkpoint_files import read_config
from .pixels import stack_on
from .tokenizing import from_transformers
from .tokens import Tokenized, Tokens, cut_to, tokens_from_lists
from .weights import Checkpoint


def load_model(
    loader: Any, checkpoint: Checkpoint, device: torch.device, optional: str | None = None, **options: Any
) -> Any:
    """Loads the library's model. It refuses missing weights, which the library would fill with random ones."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, report = loader.from_pretrained(
        checkpoint.folder, output_loading_info=True, **{"dtype": torch.float32} | options
    )
    missing = sorted(key for key in report["missing_keys"] if not (optional and key.startswith(optional)))
    if missing:
        raise InputError(
            f"{checkpoint.spec.source} lacks the weights {some_of(missing)}. "
            f"Give a complete {checkpoint.spec.encoder} checkpoint."
        )
    return model.eval().to(device)


class _LibraryEncoder(Encoder):
    model: Any

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(device)
        model = load_model(transformers.AutoModel, checkpoint, device, optional="pooler.")
        self.model = model.get_encoder() if getattr(model.config, "is_encoder_decoder", False) else model
        self.width = getattr(model.config, "hidden_size", None) or model.config.hidden_sizes[-1]


class SentenceEncoder(_LibraryEncoder):
    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(checkpoint, device)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder)
        self._quick_tokenizer = from_transformers(self._tokenizer)
        usual_limit = min(self._tokenizer.model_max_length, getattr(self.model.config, "max_position_embeddings", 512))
        self._limit = read_config(checkpoint.folder / "sentence_bert_config.json").get("max_seq_length", usual_limit)
        self._pools_first = read_config(checkpoint.folder / "1_Pooling/config.json").get("pooling_mode_cls_token")

    def tokenize(self, texts: Sequence[str]) -> Tokenized:
        return cut_to(self._limit, self._quick_tokenizer(texts))

    def reference(self, item: Item) -> Tensor:
        tokens = self._tokenizer.encode(item.text, truncation=True, max_length=self._limit)
        return self._pool(self.model, tokens_from_lists([tokens]).for_library(self.device))[0]

    def _forward(self, tokens: Tokens, pixels: list[Tensor]) -> Tensor:
        return self._pool(self._fast, tokens.for_library(self.device))

    def _pool(self, model: Any, inputs: Any) -> Tensor:
        states = model(**inputs).last_hidden_state.float()
        return F.normalize(states[:, 0] if self._pools_first else (states * inputs["attention_mask"][..., None]).sum(1))


class ImageEncoder(_LibraryEncoder):
    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(checkpoint, device)
        self._processor = transformers.AutoImageProcessor.from_pretrained(checkpoint.folder, backend="pil")

    def preprocess(self, image: Image) -> Tensor:
        return torch.as_tensor(self._processor(image, return_tensors="pt")["pixel_values"][0])

    def reference(self, item: Item) -> Tensor:
        return _pooled(self.model, item.pixels[None].to(self.device))[0]

    def _image_tokens(self, pixels: Tensor) -> int:
        return int(pixels[0].numel() // getattr(self.model.config, "patch_size", 16) ** 2)

    def _forward(self, tokens: Tokens, pixels: list[Tensor]) -> Tensor:
        return _pooled(self._fast, stack_on(self.device, pixels))


def _pooled(model: Any, pixels: Tensor) -> Tensor:
    """Returns the class token's state where the network has one, and else the mean over places."""
    states: Tensor = model(pixel_values=pixels.to(model.dtype)).last_hidden_state
    if states.ndim == 4:
        return states.mean((2, 3))
    return states[:, 0] if hasattr(getattr(model, "embeddings", None), "cls_token") else states.mean(1)
