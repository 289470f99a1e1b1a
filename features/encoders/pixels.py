"""Images travel as bytes, a quarter of their size in floats, and are normalised and cut up on the encoder's device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL.Image import Image
from torch import Tensor, nn

from .kernels import Dense


def resized_by(processor: Any, image: Image) -> Tensor:
    """Returns the image as a transformers processor sizes it, in bytes shaped (height, width, 3)."""
    sized = processor(image, do_rescale=False, do_normalize=False, return_tensors="np")["pixel_values"][0]
    return torch.from_numpy(sized.transpose(1, 2, 0).astype("uint8", order="C"))


def centre_square(image: Image, side: int) -> Tensor:
    """Resizes and crops as CLIP does. torch's bicubic filter is Pillow's to rounding, and several times as fast."""
    width, height = (int(side * each / min(image.size)) for each in image.size)
    whole = torch.from_numpy(np.array(image)).unsqueeze(0).permute(0, 3, 1, 2)  # colour stays last in memory
    resized = F.interpolate(whole, (height, width), mode="bicubic", antialias=True)[0].permute(1, 2, 0)
    top = round((height - side) / 2)
    left = round((width - side) / 2)
    # torch would start a team of threads for this copy, in every decoding thread.
    return torch.from_numpy(np.ascontiguousarray(resized.numpy()[top : top + side, left : left + side]))


def stack_on(device: torch.device, images: Sequence[Tensor]) -> Tensor:
    batch = torch.empty(len(images), *images[0].shape, dtype=images[0].dtype, pin_memory=device.type == "cuda")
    return torch.stack(list(images), out=batch).to(device, non_blocking=True)


@dataclass(frozen=True)
class Normaliser:
    """Maps bytes to the numbers that an encoder was trained on."""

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

    def __call__(self, images: Sequence[Tensor]) -> Tensor:
        """Returns a batch as the libraries take it, shaped (images, 3, height, width)."""
        return (stack_on(self.scale.device, images) * self.scale + self.shift).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Patches:
    """A vision transformer's first layer. As a product it needs no plan per image size, as a convolution would."""

    side: int
    project: Dense

    @classmethod
    def of(cls, convolution: nn.Conv2d, normalise: Normaliser, dtype: torch.dtype) -> "Patches":
        """Folds the normalising into the weights. They are then given byte / 128 - 1, which 16 bits hold exactly."""
        weight = convolution.weight.permute(0, 2, 3, 1)
        scale = 128 * normalise.scale
        bias = (weight * (scale + normalise.shift)).sum((1, 2, 3)) + (
            0 if convolution.bias is None else convolution.bias
        )
        return cls(convolution.kernel_size[0], Dense((weight * scale).flatten(1), bias).prepared(dtype))

    def __call__(self, images: Sequence[Tensor]) -> Tensor:
        """Returns float32 tokens shaped (images, rows, columns, width). The images are of one size."""
        weight = self.project.weight
        side = self.side
        batch = stack_on(weight.device, images)
        rows = batch.shape[1] // side
        columns = batch.shape[2] // side
        cut = batch[:, : rows * side, : columns * side].reshape(-1, rows, side, columns, side * 3).transpose(2, 3)
        centred = cut.reshape(-1, weight.shape[1]).to(weight.dtype).div_(128).sub_(1)
        return self.project(centred).float().view(len(batch), rows, columns, -1)
