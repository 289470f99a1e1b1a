"""What every encoder does: a fast path, the library's own path, and a check of one against the other."""

import copy
import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor, nn

from ...storage.device_faults import is_device_fault, is_out_of_memory
from .kernels import Integers, cpu_has_bfloat16
from .tokens import Tokenized, Tokens

MIN_COSINE = 0.999
LIBRARY = "the library's float32"
_LARGEST_EXAMINED = 10_000  # rows; more is a vocabulary
_CUDA_STREAMS = 3  # one computes while the others' batches travel to the GPU and back
# What a fast path raises on an architecture that differs from the one that it was written for.
_ERRORS_OF_A_VARIANT = (AttributeError, IndexError, RuntimeError, TypeError, ValueError)

Pixels: TypeAlias = Any
"""An image as one encoder's `preprocess` returns it: for most, a tensor."""


class Item(NamedTuple):
    """One input. Items on the same image share one `pixels` object."""

    text: str | None = None
    pixels: Pixels = None


class Encoder:
    """A network on one device. `model` is the library's, in float32. Several threads may preprocess and encode."""

    model: nn.Module
    width: int

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.precision = LIBRARY
        self.checked_for: str | None = None
        self.checking = threading.Lock()
        on_gpu = device.type == "cuda"
        # Enough tokens to fill the device; on a CPU, few enough to stay near its caches.
        self.batch_tokens = 65_536 if on_gpu else 2_048
        self.images_at_once = 256 if on_gpu else 32
        self._free_streams: queue.SimpleQueue[torch.cuda.Stream | None] = queue.SimpleQueue()
        for stream in [torch.cuda.Stream(device) for _ in range(_CUDA_STREAMS)] if on_gpu else [None]:
            self._free_streams.put(stream)

    @property
    def notes(self) -> list[str]:
        """What a user should know about how this checkpoint runs."""
        return []

    def preprocess(self, image: Image) -> Pixels:
        raise NotImplementedError

    def tokenize(self, texts: Sequence[str]) -> Tokenized:
        raise NotImplementedError

    def reference(self, item: Item) -> Tensor:
        """Returns one item's vector by the library's own forward pass."""
        raise NotImplementedError

    def _compile(self, dtype: torch.dtype) -> None:
        """Builds the fast path at this precision: unless an encoder has a faster way, the library's model."""
        self._fast = self.model if dtype == torch.float32 else copy.deepcopy(self.model).to(dtype)

    def _forward(self, tokens: Tokens, pixels: list[Pixels]) -> Tensor:
        """Returns one batch's vectors by the fast path. Items without a text have no tokens."""
        raise NotImplementedError

    def _image_tokens(self, pixels: Pixels) -> int:
        return 0

    @torch.inference_mode()
    def encode(self, items: Sequence[Item]) -> tuple[Tensor, NDArray[np.bool_]]:
        """Returns float32 vectors in the items' order, and which texts were truncated. Items are of one form."""
        texts = [item.text for item in items if item.text is not None]
        pixels = [item.pixels for item in items if item.pixels is not None]
        tokens, truncated = self.tokenize(texts) if texts else (Tokens.none(len(items)), np.zeros(len(items), bool))
        with self._turn_on_device():
            if self.precision == LIBRARY:
                return torch.stack([self.reference(item) for item in items]).cpu(), truncated
            return self._encode_in_batches(tokens, pixels), truncated

    @contextmanager
    def _turn_on_device(self) -> Iterator[None]:
        """Waits for one of a GPU's streams, or until no other thread computes on the CPU."""
        stream = self._free_streams.get()
        try:
            with torch.cuda.stream(stream) if stream else nullcontext():
                yield
        finally:
            self._free_streams.put(stream)

    def _encode_in_batches(self, tokens: Tokens, pixels: list[Pixels]) -> Tensor:
        lengths = tokens.lengths
        if pixels:
            lengths = lengths + np.fromiter(map(self._image_tokens, pixels), np.int64)
        batches = list(batches_by_length(lengths, self.batch_tokens))
        vectors = []
        for batch in batches:
            own_pixels = [pixels[place] for place in batch] if pixels else []
            vectors.append(self._forward(tokens[batch], own_pixels))
        return torch.from_numpy(torch.cat(vectors).float().cpu().numpy()[np.argsort(np.concatenate(batches))])

    @torch.inference_mode()
    def calibrate(self, items: Sequence[Item], dtypes: Sequence[torch.dtype] | None = None) -> list[str]:
        """Settles on the first precision that matches the library on these items. Returns warnings for the user."""
        expected = torch.stack([self.reference(item) for item in items]).cpu()
        failures = []
        for dtype in dtypes or fast_dtypes(self.device):
            try:
                self.use(dtype)
                cosine = F.cosine_similarity(self.encode(items)[0], expected).min().item()
            except _ERRORS_OF_A_VARIANT as error:
                lacks_room_for_copy = is_out_of_memory(error) and self.precision != _name(dtype)
                if is_device_fault(error) and not lacks_room_for_copy:
                    raise
                failures.append(f"the fast path in {_name(dtype)} failed ({error})")
                continue
            if cosine >= MIN_COSINE:
                break
            failures.append(f"the fast path in {_name(dtype)} reached only cosine {cosine:.5f}")
        else:
            self.precision = LIBRARY
        return [*self.notes, *(f"{failure}, so it stepped down to {self.precision}" for failure in failures)]

    @torch.no_grad()
    def use(self, dtype: torch.dtype) -> None:
        if self.precision != _name(dtype):
            self._compile(dtype)
            if self.device.type == "cuda":
                torch.cuda.synchronize(self.device)  # the streams that will read the new weights do not wait for them
            self.precision = _name(dtype)

    @torch.inference_mode()
    def is_untrained(self) -> bool:
        """Tells whether the weights look like independent noise, whatever their files claim.

        Such a matrix's largest singular value is close to std * (√rows + √columns), the edge of the
        Marchenko-Pastur law. Training pushes it to twice that and more.
        """
        layers = [layer for layer in self.model.modules() if not isinstance(layer, nn.Embedding)]
        weights = [each for layer in layers for name, each in layer.named_parameters(recurse=False) if name == "weight"]
        matrices = [each.flatten(1) for each in weights if each.ndim > 1 and len(each) < _LARGEST_EXAMINED]
        ratios = [
            _largest_singular_value(matrix) / (matrix.std() * sum(side**0.5 for side in matrix.shape))
            for matrix in (each.cpu() for each in matrices[:: max(1, len(matrices) // 7)])
        ]
        return bool(torch.stack(ratios).median() < 1.15)


def _largest_singular_value(matrix: Tensor) -> Tensor:
    """Finds it from the matrix's product with itself, which is several times as fast as a decomposition."""
    wide = matrix if len(matrix) < matrix.shape[1] else matrix.T
    return torch.as_tensor(torch.linalg.eigvalsh(wide @ wide.T)[-1].sqrt())


def _name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def batches_by_length(lengths: Integers, budget: int) -> Iterator[Integers]:
    """Yields the positions, shortest first, in batches that stay within `budget` tokens even if padded."""
    left = np.argsort(lengths, kind="stable")
    while len(left):
        padded_sizes = lengths[left] * np.arange(1, len(left) + 1)
        count = max(1, int(np.searchsorted(padded_sizes, budget, side="right")))
        yield left[:count]
        left = left[count:]


def fast_dtypes(device: torch.device) -> list[torch.dtype]:
    """Returns the precisions that this device runs natively, in the order to try them."""
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return [torch.bfloat16] * has_bfloat16 + [torch.float16, torch.float32]
    return [torch.bfloat16] * cpu_has_bfloat16() + [torch.float32]
