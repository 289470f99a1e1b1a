"""What people would otherwise run to embed memes. Each starts from bytes and text, and ends with vectors."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import open_clip
import torch
import transformers
from dask.system import CPU_COUNT
from PIL import Image
from torch.utils.data import DataLoader, Dataset

from benchmarks.workloads import Meme
from memetrics.features.encoders.base import fast_dtypes
from memetrics.features.encoders.weights import Checkpoint

BATCH = 64

Vectors = list[np.ndarray]


def autocast(device: torch.device) -> torch.autocast:
    dtype = fast_dtypes(device)[0]
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


class _Peer:
    def __init__(self, device: torch.device) -> None:
        self._device = device

    @torch.inference_mode()
    def plain(self, memes: list[Meme]) -> Vectors:
        """Batches of 64 in float32, with the library's preprocessing, and the image handled once a meme."""
        outputs = [self._forward([_open(meme.image) for meme in batch], batch) for batch in _batches(memes)]
        return [_joined(parts) for parts in zip(*outputs, strict=True)]

    def _forward(self, images: list[Image.Image], memes: Sequence[Meme]) -> list[torch.Tensor]:
        raise NotImplementedError


class _TwoTowerPeer(_Peer):
    def _forward(self, images: list[Image.Image], memes: Sequence[Meme]) -> list[torch.Tensor]:
        return [self._images(images), self._texts(memes)]

    def _images(self, images: list[Image.Image]) -> torch.Tensor:
        raise NotImplementedError

    def _texts(self, memes: Sequence[Meme]) -> torch.Tensor:
        raise NotImplementedError

    @torch.inference_mode()
    def careful(self, memes: list[Meme]) -> Vectors:
        """Templates once, and the stock model under autocast."""
        images = {meme.template: meme.image for meme in memes}
        with autocast(self._device):
            templates = _joined([self._images(list(map(_open, images.values())))])
            captions = _joined([self._texts(batch) for batch in _batches(memes)])
        return [templates[[list(images).index(meme.template) for meme in memes]], captions]


class ClipPeer(_TwoTowerPeer):
    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(device)
        name = "ViT-B-32-quickgelu"
        self._model, _, self._preprocess = open_clip.create_model_and_transforms(
            name, str(checkpoint.weights), device=device
        )
        self._tokenizer = open_clip.get_tokenizer(name)
        self._model.eval()

    def _images(self, images: list[Image.Image]) -> torch.Tensor:
        return self._model.encode_image(torch.stack([self._preprocess(image) for image in images]).to(self._device))

    def _texts(self, memes: Sequence[Meme]) -> torch.Tensor:
        return self._model.encode_text(self._tokenizer([meme.caption for meme in memes]).to(self._device))

    @torch.inference_mode()
    def retrieval_loop(self, memes: list[Meme]) -> Vectors:
        """As clip-retrieval's inference: batches of 256, autocast on a GPU, and a DataLoader on all cores but one."""
        on_gpu, images, texts = self._device.type == "cuda", [], []
        loader = DataLoader(
            _Prepared(memes, self._preprocess, self._tokenizer),
            batch_size=256,
            num_workers=max(1, CPU_COUNT - 1),
            pin_memory=on_gpu,
            multiprocessing_context="fork",
        )
        with torch.autocast("cuda", enabled=on_gpu):
            for pixels, tokens in loader:
                images.append(self._model.encode_image(pixels.to(self._device)).cpu())
                texts.append(self._model.encode_text(tokens.to(self._device)).cpu())
        return [_joined(images), _joined(texts)]


class SiglipPeer(_TwoTowerPeer):
    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(device)
        self._model = transformers.SiglipModel.from_pretrained(checkpoint.folder).eval().to(device)
        self._processor = transformers.SiglipProcessor.from_pretrained(checkpoint.folder)

    def _images(self, images: list[Image.Image]) -> torch.Tensor:
        pixels = self._processor(images=images, return_tensors="pt")
        return self._model.get_image_features(**pixels.to(self._device)).pooler_output

    def _texts(self, memes: Sequence[Meme]) -> torch.Tensor:
        captions = [meme.caption for meme in memes]
        tokens = self._processor(text=captions, padding="max_length", truncation=True, return_tensors="pt")
        return self._model.get_text_features(**tokens.to(self._device)).pooler_output


class ViltPeer(_Peer):
    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        super().__init__(device)
        self._model = transformers.ViltModel.from_pretrained(checkpoint.folder).eval().to(device)
        self._processor = transformers.ViltProcessor.from_pretrained(checkpoint.folder)

    def _forward(self, images: list[Image.Image], memes: Sequence[Meme]) -> list[torch.Tensor]:
        pixels = self._processor.image_processor(images, return_tensors="pt")
        return [self._pooled(pixels, memes)]

    def _pooled(self, pixels: Any, memes: Sequence[Meme]) -> torch.Tensor:
        texts = [" [SEP] ".join(meme.boxes) for meme in memes]
        tokens = self._processor.tokenizer(texts, padding=True, truncation=True, max_length=40, return_tensors="pt")
        return self._model(**{name: each.to(self._device) for name, each in {**tokens, **pixels}.items()}).pooler_output

    @torch.inference_mode()
    def careful(self, memes: list[Meme]) -> Vectors:
        """Each template is prepared once and has batches of its own, so no image is padded."""
        vectors = []
        for image, own in groupby(memes, lambda meme: meme.image):
            pixels = self._processor.image_processor([_open(image)], return_tensors="pt")
            for batch in _batches(list(own)):
                with autocast(self._device):
                    repeated = {name: each.expand(len(batch), *each.shape[1:]) for name, each in pixels.items()}
                    vectors.append(self._pooled(repeated, batch))
        return [_joined(vectors)]


PEERS = {"clip": ClipPeer, "vilt": ViltPeer, "siglip": SiglipPeer}


@dataclass
class _Prepared(Dataset):
    memes: list[Meme]
    preprocess: Callable[[Image.Image], torch.Tensor]
    tokenize: Callable[[str], torch.Tensor]

    def __len__(self) -> int:
        return len(self.memes)

    def __getitem__(self, place: int) -> tuple[torch.Tensor, torch.Tensor]:
        meme = self.memes[place]
        return self.preprocess(_open(meme.image)), self.tokenize(meme.caption)[0]


def _open(image: bytes) -> Image.Image:
    return Image.open(io.BytesIO(image)).convert("RGB")


def _batches(memes: list[Meme]) -> list[list[Meme]]:
    return [memes[start : start + BATCH] for start in range(0, len(memes), BATCH)]


def _joined(parts: Sequence[torch.Tensor]) -> np.ndarray:
    return torch.cat(list(parts)).float().cpu().numpy()
