"""What every encoder does: a fast path, the library's own path, and a check of one against the other."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from PIL.Image import Image
from torch import Tensor, nn

from .kernels import cpu_has_bfloat16

MIN_COSINE = 0.999
_LARGEST_EXAMINED = 10_000  # rows; more is a vocabulary
LIBRARY = "the library's float32"


@dataclass(frozen=True)
class Item:
    """One input. Items on the same image share one `pixels` tensor."""

    text: str | None = None
    pixels: Tensor | None = None


class Encoder:
    """A model on one device. `model` is the library's, in float32."""

    model: nn.Module
    width: int

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.precision = LIBRARY
        self.checked_for: str | None = None
        # Enough tokens to fill the device; on a CPU, few enough to stay near its caches.
        self.batch_tokens = 65_536 if device.type == "cuda" else 2_048

    def preprocess(self, image: Image) -> Tensor:
        raise NotImplementedError

    def tokenize(self, texts: Sequence[str]) -> tuple[list[list[int]], list[bool]]:
        """The tokens that the model takes of each text, and whether any had to be left out."""
        raise NotImplementedError

    def reference(self, item: Item) -> Tensor:
        """The library's own forward pass, for one item."""
        raise NotImplementedError

    def _compile(self, dtype: torch.dtype) -> None:
        """Builds the fast path at this precision: unless an encoder has a faster way, the library's model."""
        self._fast = self.model if dtype == torch.float32 else copy.deepcopy(self.model).to(dtype)

    def _forward(self, tokens: list[list[int]], pixels: list[Tensor]) -> Tensor:
        """The fast path, for one batch. A list is empty if the items lack that part."""
        raise NotImplementedError

    def _image_tokens(self, pixels: Tensor) -> int:
        return 0

    @torch.inference_mode()
    def encode(self, items: Sequence[Item]) -> tuple[Tensor, list[bool]]:
        """Float32 vectors in the items' order, and which texts were truncated. Items are of one form."""
        texts = [item.text for item in items if item.text is not None]
        pixels = [item.pixels for item in items if item.pixels is not None]
        tokens, truncated = self.tokenize(texts) if texts else ([], [False] * len(items))
        if self.precision == LIBRARY:
            return torch.stack([self.reference(item) for item in items]).cpu(), truncated
        while True:
            try:
                return self._encode_in_batches(tokens, pixels), truncated
            except torch.OutOfMemoryError:
                if self.batch_tokens == 1:
                    raise
                self.batch_tokens //= 2

    def _encode_in_batches(self, tokens: list[list[int]], pixels: list[Tensor]) -> Tensor:
        lengths = [
            (len(tokens[place]) if tokens else 0) + (self._image_tokens(pixels[place]) if pixels else 0)
            for place in range(len(tokens or pixels))
        ]
        vectors = torch.empty(len(lengths), self.width, device=self.device)
        for batch in batches_by_length(lengths, self.batch_tokens):
            batch_tokens = [tokens[place] for place in batch] if tokens else []
            batch_pixels = [pixels[place] for place in batch] if pixels else []
            vectors[batch] = self._forward(batch_tokens, batch_pixels).float()
        return vectors.cpu()

    @torch.inference_mode()
    def calibrate(self, items: Sequence[Item], dtypes: Sequence[torch.dtype] | None = None) -> list[str]:
        """Settles on the first precision that matches the library on these items. Says what it gave up."""
        expected = torch.stack([self.reference(item) for item in items]).cpu()
        notes = []
        for dtype in dtypes or fast_dtypes(self.device):
            try:
                self.use(dtype)
                cosine = F.cosine_similarity(self.encode(items)[0], expected).min().item()
            except (AttributeError, RuntimeError, TypeError) as error:  # a variant of the architecture
                notes.append(f"the fast path in {_name(dtype)} failed ({error})")
                continue
            if cosine >= MIN_COSINE:
                break
            notes.append(f"the fast path in {_name(dtype)} reached only cosine {cosine:.5f}")
        else:
            self.precision = LIBRARY
        return [f"{note}, so it stepped down to {self.precision}" for note in notes]

    def use(self, dtype: torch.dtype) -> None:
        if self.precision != _name(dtype):
            self._compile(dtype)
            self.precision = _name(dtype)

    @torch.inference_mode()
    def is_untrained(self) -> bool:
        """Whether the weights look like independent noise, whatever their files claim.

        Such a matrix's largest singular value is close to std * (√rows + √columns), the edge of the
        Marchenko-Pastur law. Training pushes it to twice that and more.
        """
        layers = [layer for layer in self.model.modules() if not isinstance(layer, nn.Embedding)]
        weights = [each for layer in layers for name, each in layer.named_parameters(recurse=False) if name == "weight"]
        matrices = [each.flatten(1) for each in weights if each.ndim > 1 and len(each) < _LARGEST_EXAMINED]
        ratios = [
            torch.linalg.matrix_norm(matrix, 2) / (matrix.std() * sum(side**0.5 for side in matrix.shape))
            for matrix in matrices[:: max(1, len(matrices) // 7)]
        ]
        return bool(torch.stack(ratios).median() < 1.15)

    def _upload(self, tensor: Tensor) -> Tensor:
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else tensor


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def batches_by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Positions, shortest first, in batches that stay within `budget` tokens even if padded."""
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[place] > budget:
            yield batch
            batch = []
        batch.append(place)
    yield batch


def fast_dtypes(device: torch.device) -> list[torch.dtype]:
    """The precisions that this device runs natively, fastest first."""
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return [torch.bfloat16 if has_bfloat16 else torch.float16, torch.float32]
    return [torch.bfloat16, torch.float32] if cpu_has_bfloat16() else [torch.float32]
