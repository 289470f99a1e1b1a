"""A vector for each image's picture, without its white space and with its text painted out."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torchvision.transforms.functional import normalize, to_tensor

from ...analysis.memetics.layout import Layout
from ...analysis.memetics.picture import Picture
from ...analysis.neighbours import Vectors
from ..encoders.base import Encoder, Item, fast_dtypes
from .store import Description

_SIZE = (56, 56)  # a sixteenth of the usual work, and enough to find the same picture again
_IMAGENET_MEAN = [0.485, 0.456, 0.406]
_IMAGENET_SPREAD = [0.229, 0.224, 0.225]


def embed_pictures(encoder: Encoder, descriptions: Sequence[Description]) -> Vectors:
    """Returns DINOv2's vectors, at unit length."""
    encoder.use(fast_dtypes(encoder.device)[0])
    items = [Item(pixels=_input(each.picture, each.layout)) for each in descriptions]
    return F.normalize(encoder.encode(items)[0]).numpy()


def _input(picture: Picture, layout: Layout) -> torch.Tensor:
    content = layout.content.slices
    small = cv2.resize(picture.pixels[content], _SIZE, interpolation=cv2.INTER_AREA)
    lettering = cv2.resize(picture.lettering[content].view(np.uint8), _SIZE, interpolation=cv2.INTER_NEAREST)
    painted = cv2.inpaint(small, lettering, 2, cv2.INPAINT_TELEA)
    return torch.as_tensor(normalize(to_tensor(painted), _IMAGENET_MEAN, _IMAGENET_SPREAD))
