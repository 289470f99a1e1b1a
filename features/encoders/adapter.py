"""Runs a user's own encoder as one of ours."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from ...storage.errors import InputError
from .base import Encoder, Item
from .custom import custom_class
from .weights import Checkpoint

_BATCH = 64


class Custom(Encoder):
    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(device)
        self._own = custom_class(checkpoint.spec.encoder)()
        self.width = self._own.width
        self.precision = "its own"
        self.images_at_once = 16  # they keep their full size
        self._one_at_a_time = threading.Lock()

    def preprocess(self, image: Image.Image) -> Tensor:
        return torch.from_numpy(np.array(image))

    def encode(self, items: Sequence[Item]) -> tuple[Tensor, NDArray[np.bool_]]:
        with self._one_at_a_time:  # the user's code need not be safe for threads
            batches = [self._batch(items[start : start + _BATCH]) for start in range(0, len(items), _BATCH)]
        return torch.cat(batches), np.zeros(len(items), bool)

    def _batch(self, items: Sequence[Item]) -> Tensor:
        texts = [item.text for item in items if item.text is not None]
        images = [Image.fromarray(item.pixels.numpy()) for item in items if item.pixels is not None]
        try:
            vectors = np.array(self._own.encode(texts, images), np.float32)
        except Exception as error:  # whatever the user's code raises costs only the rows that cause it
            raise RuntimeError(repr(error)) from error
        if vectors.shape != (len(items), self.width):
            raise InputError(
                f"{type(self._own).__name__}.encode gave the shape {vectors.shape} for {len(items)} memes. "
                f"It must give one row of {self.width} for each."
            )
        return torch.from_numpy(vectors)

    def calibrate(self, items: Sequence[Item], dtypes: Sequence[torch.dtype] | None = None) -> list[str]:
        return []

    def is_untrained(self) -> bool:
        return False
