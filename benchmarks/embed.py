"""The product's block encoder beside its peers: one process, the same threads, models loaded.

It runs on the CPU; gpu.py is for GPUs.
"""

import json
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from dask.system import CPU_COUNT

from benchmarks.embed_peers import PEERS, ClipPeer, Vectors
from benchmarks.measuring import min_cosine, timed
from benchmarks.workloads import Meme, distinct_memes
from memetrics.cluster.worker import reuse_freed_memory
from memetrics.corpus.changes import add_memes
from memetrics.corpus.images import decode, store_image
from memetrics.corpus.schema import table_of
from memetrics.features.encoders.base import Encoder
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.encoders.kernels import Dense
from memetrics.features.encoders.loading import load_encoder
from memetrics.features.encoders.weights import Checkpoint, locate
from memetrics.features.encoding import Input, embed_inputs
from memetrics.jobs import Cluster, EmbedSettings, Workspace, embed
from memetrics.storage.errors import WeightsUnavailableError
from tests.support.checkpoints import WRITERS

PER_TEMPLATE = 150
TEMPLATES = {"clip": 4, "vilt": 2, "siglip": 1}
JOB_TEMPLATES = {"clip": 75, "vilt": 6}  # about a minute in bfloat16, so that the job's start does not rule
DISTINCT_IMAGES = 1024


def run(data: Path, only: Sequence[str] = tuple(PEERS)) -> dict[str, Any]:
    reuse_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        return {name: _measure(checkpoint_of(name, scratch), data, Path(scratch)) for name in only}


def checkpoint_of(name: str, scratch: str) -> Checkpoint:
    """The published weights, or else untrained ones of full size."""
    try:
        return locate(EncoderSpec.parse(name))
    except WeightsUnavailableError:
        return locate(EncoderSpec(name, str(WRITERS[name](Path(scratch, name)))))


def _measure(checkpoint: Checkpoint, data: Path, scratch: Path) -> dict[str, Any]:
    torch.set_num_threads(CPU_COUNT)
    name, encoder = checkpoint.spec.encoder, load_encoder(checkpoint, "cpu")
    memes, peer = _memes(data, TEMPLATES[name]), PEERS[name](checkpoint, encoder.device)
    product = partial(_product_vilt if name == "vilt" else _product_two_towers, encoder)
    seconds, vectors = {}, {}
    for side, loop in {"product": product, "plain": peer.plain, "careful": peer.careful}.items():
        loop(memes[:4])  # warms up, and lets the product make its self-check
        seconds[side], vectors[side] = timed(partial(loop, memes))
    peak = _peak_flops(encoder)
    figures = {
        "speedup": round(seconds["plain"] / seconds["product"], 2),
        "min_cosine": min(map(min_cosine, vectors["product"], vectors["plain"])),
        "speedup_over_careful": round(seconds["careful"] / seconds["product"], 2),
        "share_of_peak": round(_needed_flops(name, encoder, memes) / seconds["product"] / peak, 2),
        "peak_gflops": round(peak / 1e9),
        "memes_per_second": {side: round(len(memes) / taken, 2) for side, taken in seconds.items()},
        "memes": len(memes),
        "precision": encoder.precision,
        "threads": torch.get_num_threads(),
        "weights": "untrained" if encoder.is_untrained() else "published",
    }
    if isinstance(peer, ClipPeer):
        figures["distinct_images"] = _distinct_images(encoder, peer, data)
    if name in JOB_TEMPLATES:
        torch.set_num_threads(1)
        sample = _memes(data, JOB_TEMPLATES[name])
        bare, _ = timed(partial(product, sample))
        job = _seconds_of_job(checkpoint, sample, scratch)
        figures["whole_job"] = {
            "share_of_bare": round(bare / CPU_COUNT / job, 2),
            "memes_per_second": round(len(sample) / job, 1),
            "memes": len(sample),
        }
    return figures


def _memes(data: Path, templates: int) -> list[Meme]:
    """The first memes of the dump's first templates."""
    dump = data / "imgflip/dataset"
    memes = []
    for path in sorted((dump / "memes").glob("*.json"))[:templates]:
        image = next((dump / "templates/img").glob(f"{path.stem}.*")).read_bytes()
        memes += [Meme(path.stem, image, meme["boxes"]) for meme in json.loads(path.read_bytes())[:PER_TEMPLATE]]
    return memes


def _distinct_images(encoder: Encoder, peer: ClipPeer, data: Path) -> dict[str, Any]:
    memes = distinct_memes(data, DISTINCT_IMAGES)
    product, ours = timed(partial(_product_two_towers, encoder, memes))
    plain, theirs = timed(partial(peer.retrieval_loop, memes))
    return {"speedup": round(plain / product, 2), "min_cosine": min(map(min_cosine, ours, theirs)), "memes": len(memes)}


def _seconds_of_job(checkpoint: Checkpoint, memes: list[Meme], scratch: Path) -> float:
    """The embed step with Dask, reading and writing, once each worker has the model."""
    workspace, settings = (
        Workspace(scratch / f"job-{checkpoint.spec.encoder}"),
        EmbedSettings(encoders=str(checkpoint.spec)),
    )
    workspace.initialize()
    ids = {image: store_image(workspace, image) for image in {meme.image for meme in memes}}
    rows = [{"meme_id": str(n), "template_id": ids[meme.image], "boxes": meme.boxes} for n, meme in enumerate(memes)]
    with Cluster(workers=CPU_COUNT) as cluster:
        add_memes(workspace, table_of([rows[0] | {"meme_id": f"warm-up-{n}"} for n in range(4 * CPU_COUNT)]))
        embed(workspace, settings, cluster)
        add_memes(workspace, table_of(rows))
        return timed(lambda: embed(workspace, settings, cluster))[0]


def _peak_flops(encoder: Encoder) -> float:
    """The best rate of one large product at the encoder's precision, by torch's route or by ours."""
    dtype, rows, width = getattr(torch, encoder.precision), encoder.batch_tokens, 2048
    x, weight = (torch.randn(size, width, device=encoder.device).to(dtype) for size in (rows, width))
    routes = [lambda: x @ weight.T, partial(Dense(weight, weight[0]), x)]
    seconds = [timed(lambda route=route: route()[0, 0].item())[0] for route in routes * 20]
    return 2 * rows * width**2 / min(seconds)


def _needed_flops(name: str, encoder: Encoder, memes: list[Meme]) -> float:
    """Of twelve full layers on unpadded inputs, with templates once where the model allows."""

    def tower(tokens: int, width: int) -> int:
        return 12 * (24 * width**2 * tokens + 4 * width * tokens**2)

    images = {meme.template: meme.image for meme in memes}
    texts, _ = encoder.tokenize([(" [SEP] " if name == "vilt" else " ").join(meme.boxes) for meme in memes])
    if name != "vilt":
        return sum(tower(len(text), encoder.width) for text in texts) + len(images) * tower(
            encoder.tokens_per_image, 768
        )
    patches = {
        template: 1 + encoder.preprocess(decode(image)).numel() // (3 * 32**2) for template, image in images.items()
    }
    return sum(tower(len(text) + patches[meme.template], 768) for text, meme in zip(texts, memes, strict=True))


def _embed(encoder: Encoder, inputs: list[Input], memes: list[Meme], block_rows: int) -> np.ndarray:
    images = {meme.template: meme.image for meme in memes}
    blocks = [inputs[start : start + block_rows] for start in range(0, len(inputs), block_rows)]
    return np.concatenate(
        [embed_inputs(encoder, b, lambda name: decode(images[name]), "benchmark").vectors for b in blocks]
    )


def _product_two_towers(encoder: Encoder, memes: list[Meme]) -> Vectors:
    names, index = np.unique([meme.template for meme in memes], return_inverse=True)
    templates = _embed(encoder, [(None, name) for name in names], memes, 256)
    return [templates[index], _embed(encoder, [(" ".join(meme.boxes), None) for meme in memes], memes, 1024)]


def _product_vilt(encoder: Encoder, memes: list[Meme]) -> Vectors:
    return [_embed(encoder, [(" [SEP] ".join(meme.boxes), meme.template) for meme in memes], memes, PER_TEMPLATE)]
