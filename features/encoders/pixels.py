"""Images travel as bytes, a quarter of their size in floats, and are normalised and cut up on the model's device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor, nn

from .kernels import Dense


def resized_by(processor: Any, image: Image) -> Tensor:
    """The image as a transformers processor sizes it, in bytes shaped (height, width, 3)."""
    sized = processor(image, do_rescale=False, do_normalize=False, return_tensors="np")["pixel_values"][0]
    return torch.from_numpy(sized.transpose(1, 2, 0).astype("uint8", order="C"))


def stack_on(device: torch.device, images: Sequence[Tensor]) -> Tensor:
    batch = torch.empty(len(images), *images[0].shape, dtype=images[0].dtype, pin_memory=device.type == "cuda")
    return torch.stack(list(images), out=batch).to(device, non_blocking=True)


@dataclass(frozen=True)
class Normaliser:
    """Maps bytes to the numbers that a model was trained on."""

    scale: Tensor
    shift: Tensor

    @classmethod
    def of(cls, mean: Any, std: Any, device: torch.device, unit: float = 1 / 255) -> "Normaliser":
        mean, std = (torch.tensor(each, dtype=torch.float32, device=device) for each in (mean, std))
        return cls(unit / std, -mean / std)

    @classmethod
    def of_processor(cls, processor: Any, device: torch.device) -> "Normaliser":
        mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        return cls.of(mean, std, device, processor.rescale_factor if processor.do_rescale else 1)

    def __call__(self, images: Tensor) -> Tensor:
        """Colour is the last axis."""
        return images.float().mul_(self.scale).add_(self.shift)

    def for_library(self, images: Sequence[Tensor]) -> Tensor:
        """A batch shaped (images, 3, height, width)."""
        return self(stack_on(self.scale.device, images)).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Patches:
    """A vision transformer's first layer. As a product it needs no plan per image size, as a convolution would."""

    normalise: Normaliser
    side: int
    project: Dense

    @classmethod
    def of(cls, convolution: nn.Conv2d, normalise: Normaliser, dtype: torch.dtype) -> "Patches":
        weight = convolution.weight.permute(0, 2, 3, 1).flatten(1)
        bias = weight.new_zeros(len(weight)) if convolution.bias is None else convolution.bias
        return cls(normalise, convolution.kernel_size[0], Dense(weight, bias).to(dtype))

    def __call__(self, images: Sequence[Tensor]) -> Tensor:
        """Float32 tokens shaped (images, rows, columns, width). The images are of one size."""
        batch, side = stack_on(self.project.weight.device, images), self.side
        rows, columns = batch.shape[1] // side, batch.shape[2] // side
        cut = batch[:, : rows * side, : columns * side].reshape(-1, rows, side, columns, side, 3).transpose(2, 3)
        tokens = self.project(self.normalise(cut.contiguous()).view(-1, side * side * 3))
        return tokens.float().view(len(batch), rows, columns, -1)
