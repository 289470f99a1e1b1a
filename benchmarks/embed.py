"""The product's block encoder beside the plain per-meme loop: one process, the same threads, models loaded.

Both sides start from image bytes and caption text, and end with vectors in memory.
"""

import io
import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
import transformers
from dask.system import CPU_COUNT
from PIL import Image

from memetrics.cluster.worker import reuse_freed_memory
from memetrics.corpus.images import decode
from memetrics.features.embedding import Input, embed_block
from memetrics.features.encoders.base import Encoder
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.encoders.loading import load_encoder
from memetrics.features.encoders.weights import Checkpoint, locate
from memetrics.storage.errors import WeightsUnavailableError
from tests.support.checkpoints import write_clip, write_vilt

PER_TEMPLATE = 150
BATCH = 64
TEMPLATES = {"clip": 4, "vilt": 2}

Vectors = list[np.ndarray]


@dataclass(frozen=True)
class Meme:
    template: str
    image: bytes
    boxes: list[str]


Loop = Callable[[list[Meme]], Vectors]


def run(data: Path) -> dict[str, Any]:
    torch.set_num_threads(CPU_COUNT)
    reuse_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        return {
            "clip": _compare("clip", _checkpoint("clip", write_clip, scratch), _plain_clip, _product_clip, data),
            "vilt": _compare("vilt", _checkpoint("vilt", write_vilt, scratch), _plain_vilt, _product_vilt, data),
        }


def _checkpoint(name: str, write_untrained: Callable[[Path], Path], scratch: str) -> Checkpoint:
    try:
        return locate(EncoderSpec.parse(name))
    except WeightsUnavailableError:
        return locate(EncoderSpec(name, str(write_untrained(Path(scratch, name)))))


def _memes(data: Path, templates: int) -> list[Meme]:
    """The first memes of the dump's first templates."""
    dump = data / "imgflip/dataset"
    memes = []
    for path in sorted((dump / "memes").glob("*.json"))[:templates]:
        image = next((dump / "templates/img").glob(f"{path.stem}.*")).read_bytes()
        memes += [Meme(path.stem, image, meme["boxes"]) for meme in json.loads(path.read_bytes())[:PER_TEMPLATE]]
    return memes


def _compare(
    name: str,
    checkpoint: Checkpoint,
    make_plain: Callable[[Checkpoint, torch.device], Loop],
    product: Callable[[Encoder, list[Meme]], Vectors],
    data: Path,
) -> dict[str, Any]:
    memes = _memes(data, TEMPLATES[name])
    encoder = load_encoder(checkpoint)
    seconds, vectors = {}, {}
    for side, loop in {"product": partial(product, encoder), "plain": make_plain(checkpoint, encoder.device)}.items():
        loop(memes[:4])  # warms up, and lets the product make its self-check
        started = time.perf_counter()
        vectors[side] = loop(memes)
        seconds[side] = time.perf_counter() - started
    cosines = [
        torch.cosine_similarity(torch.tensor(ours), torch.tensor(theirs)).min().item()
        for ours, theirs in zip(vectors["product"], vectors["plain"], strict=True)
    ]
    return {
        "speedup": round(seconds["plain"] / seconds["product"], 2),
        "min_cosine": round(min(cosines), 6),
        "memes_per_second": {side: round(len(memes) / taken, 2) for side, taken in seconds.items()},
        "memes": len(memes),
        "precision": encoder.precision,
        "device": encoder.device.type,
        "threads": torch.get_num_threads(),
        "weights": "untrained" if encoder.is_untrained() else "published",
    }


def _embed(encoder: Encoder, inputs: list[Input], memes: list[Meme], block_rows: int) -> np.ndarray:
    images = {meme.template: meme.image for meme in memes}
    blocks = [inputs[start : start + block_rows] for start in range(0, len(inputs), block_rows)]
    return np.concatenate(
        [embed_block(encoder, b, lambda name: decode(images[name]), "benchmark").vectors for b in blocks]
    )


def _product_clip(encoder: Encoder, memes: list[Meme]) -> Vectors:
    names, index = np.unique([meme.template for meme in memes], return_inverse=True)
    templates = _embed(encoder, [(None, name) for name in names], memes, 256)
    return [templates[index], _embed(encoder, [(" ".join(meme.boxes), None) for meme in memes], memes, 1024)]


def _product_vilt(encoder: Encoder, memes: list[Meme]) -> Vectors:
    return [_embed(encoder, [(" [SEP] ".join(meme.boxes), meme.template) for meme in memes], memes, PER_TEMPLATE)]


def _in_batches(forward: Callable[[list[Image.Image], list[list[str]]], list[torch.Tensor]]) -> Loop:
    @torch.inference_mode()
    def loop(memes: list[Meme]) -> Vectors:
        outputs = []
        for start in range(0, len(memes), BATCH):
            batch = memes[start : start + BATCH]
            images = [Image.open(io.BytesIO(meme.image)).convert("RGB") for meme in batch]
            outputs.append([vectors.cpu().numpy() for vectors in forward(images, [meme.boxes for meme in batch])])
        return [np.concatenate(parts) for parts in zip(*outputs, strict=True)]

    return loop


def _plain_clip(checkpoint: Checkpoint, device: torch.device) -> Loop:
    model, _, preprocess = open_clip.create_model_and_transforms(
        "ViT-B-32-quickgelu", str(checkpoint.weights), device=device
    )
    tokenizer = open_clip.get_tokenizer("ViT-B-32-quickgelu")
    model.eval()
    return _in_batches(
        lambda images, boxes: [
            model.encode_image(torch.stack([preprocess(image) for image in images]).to(device)),
            model.encode_text(tokenizer([" ".join(each) for each in boxes]).to(device)),
        ]
    )


def _plain_vilt(checkpoint: Checkpoint, device: torch.device) -> Loop:
    model = transformers.ViltModel.from_pretrained(checkpoint.folder).eval().to(device)
    processor = transformers.ViltProcessor.from_pretrained(checkpoint.folder)

    def forward(images: list[Image.Image], boxes: list[list[str]]) -> list[torch.Tensor]:
        texts = [" [SEP] ".join(each) for each in boxes]
        inputs = processor(images, texts, padding=True, truncation=True, max_length=40, return_tensors="pt")
        return [model(**inputs.to(device)).pooler_output]

    return _in_batches(forward)
