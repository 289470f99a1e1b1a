"""The product's block encoder beside its peers: one process, the same threads, models loaded.

It runs on the CPU; gpu.py is for GPUs. The sides take turns, so that a change in the machine's speed reaches all.
"""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from dask.system import CPU_COUNT

from benchmarks.embed_peers import BATCH, PEERS, ClipPeer, Vectors
from benchmarks.measuring import min_cosine, processor, timed
from benchmarks.workloads import PER_TEMPLATE, Meme, distinct_memes, stored
from memetrics.cluster.stage import in_batches
from memetrics.cluster.worker import reuse_freed_memory
from memetrics.corpus.image_bytes import image_id_of
from memetrics.corpus.images import decode
from memetrics.features.encoders.base import Encoder
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.encoders.kernels import Dense
from memetrics.features.encoders.loading import load_encoder
from memetrics.features.encoders.weights import Checkpoint, locate
from memetrics.features.encoding import Input, embed_inputs
from memetrics.jobs import Cluster, EmbedSettings, embed
from memetrics.storage.errors import WeightsUnavailableError
from tests.support.checkpoints import WRITERS

ROUNDS = {"clip": 2, "vilt": 2, "siglip": 2}
# Each side gets enough memes to work for several seconds a round. Less would time mostly its start.
TEMPLATES_PER_ROUND = {"clip": 16, "vilt": 1, "siglip": 1}
CAREFUL_MEMES = {"clip": 2 * PER_TEMPLATE, "vilt": BATCH, "siglip": PER_TEMPLATE}
JOB_TEMPLATES = {"clip": 75, "vilt": 6}  # over half a minute, so that the job's start does not rule
DISTINCT_IMAGES = 256

Loop = Callable[[list[Meme]], Vectors]


def run(data: Path, only: Sequence[str] = tuple(PEERS)) -> dict[str, Any]:
    reuse_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        results = {name: _measure(checkpoint_of(name, scratch), data, Path(scratch)) for name in only}
    return results | {"processor": processor()}


def checkpoint_of(name: str, scratch: str) -> Checkpoint:
    """The published weights, or else untrained ones of full size."""
    try:
        return locate(EncoderSpec.parse(name))
    except WeightsUnavailableError:
        return locate(EncoderSpec(name, str(WRITERS[name](Path(scratch, name)))))


def _measure(checkpoint: Checkpoint, data: Path, scratch: Path) -> dict[str, Any]:
    torch.set_num_threads(CPU_COUNT)
    name, encoder = checkpoint.spec.encoder, load_encoder(checkpoint, "cpu")
    peer = PEERS[name](checkpoint, encoder.device)
    product = partial(_product_vilt if name == "vilt" else _product_two_towers, encoder)
    memes = _memes(data, ROUNDS[name] * TEMPLATES_PER_ROUND[name])
    for loop in (product, peer.plain, peer.careful):
        loop(memes[:4])  # warms up, and lets the product make its self-check

    seconds, cosines = Counter(), []
    for own in in_batches(memes, TEMPLATES_PER_ROUND[name] * PER_TEMPLATE):
        # The plain loop shares nothing between memes, so one full batch of them gives its rate.
        places = np.linspace(0, len(own) - 1, BATCH, dtype=int)
        sample = [own[place] for place in places]
        sides = {
            "product": (product, own),
            "careful": (peer.careful, own[: CAREFUL_MEMES[name]]),
            "plain": (peer.plain, sample),
        }
        vectors = {}
        for side, (loop, given) in sides.items():
            taken, vectors[side] = timed(partial(loop, given))
            seconds[side] += taken * len(own) / len(given)
        cosines += map(min_cosine, (ours[places] for ours in vectors["product"]), vectors["plain"])
    peak = _peak_flops(encoder)
    figures = {
        "speedup": round(seconds["plain"] / seconds["product"], 2),
        "min_cosine": min(cosines),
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
        figures["distinct_images"] = _distinct_images(product, peer, data)
    if name in JOB_TEMPLATES:
        figures["whole_job"] = _whole_job(checkpoint, product, _memes(data, JOB_TEMPLATES[name]), scratch)
    print(name, figures)
    return figures


def _memes(data: Path, templates: int) -> list[Meme]:
    """The first memes of each of the dump's first templates."""
    dump = data / "imgflip/dataset"
    memes = []
    for path in sorted((dump / "memes").glob("*.json"))[:templates]:
        image = next((dump / "templates/img").glob(f"{path.stem}.*")).read_bytes()
        rows = json.loads(path.read_bytes())[:PER_TEMPLATE]
        template = image_id_of(image)
        memes += [Meme(template, image, meme["boxes"]) for meme in rows]
    return memes


def _distinct_images(product: Loop, peer: ClipPeer, data: Path) -> dict[str, Any]:
    memes = distinct_memes(data, DISTINCT_IMAGES)
    our_seconds, ours = timed(partial(product, memes))
    their_seconds, theirs = timed(partial(peer.retrieval_loop, memes))
    speedup = round(their_seconds / our_seconds, 2)
    return {"speedup": speedup, "min_cosine": min(map(min_cosine, ours, theirs)), "memes": len(memes)}


def _whole_job(checkpoint: Checkpoint, product: Loop, memes: list[Meme], scratch: Path) -> dict[str, Any]:
    """The embed step with Dask, reading and writing, once each worker has the model.

    Beside it is the bare encoder on one core, which does half of its memes before the job and half after.
    """
    name = checkpoint.spec.encoder
    # ViLT shares next to nothing between memes, so a part of each template's gives its rate.
    halves = [memes[::10], memes[5::10]] if name == "vilt" else [memes[: len(memes) // 2], memes[len(memes) // 2 :]]
    settings = EmbedSettings(encoders=str(checkpoint.spec))
    torch.set_num_threads(1)
    with Cluster(workers=CPU_COUNT) as cluster:
        embed(stored(scratch / f"{name}-warm-up", memes[: 4 * CPU_COUNT]), settings, cluster)
        workspace = stored(scratch / f"{name}-job", memes)
        before, _ = timed(partial(product, halves[0]))
        job, summary = timed(partial(embed, workspace, settings, cluster))
        after, _ = timed(partial(product, halves[1]))
    bare_rate = sum(map(len, halves)) / (before + after)
    return {
        "share_of_bare": round(len(memes) / job / (CPU_COUNT * bare_rate), 2),
        "memes_per_second": round(len(memes) / job, 1),
        "memes": summary.embedded,
        "precision": summary.encoders[name].precision,
    }


def _peak_flops(encoder: Encoder) -> float:
    """The best rate of one large product at the encoder's precision, by torch's route or by ours."""
    dtype, rows, width = getattr(torch, encoder.precision), encoder.batch_tokens, 2048
    x, weight = (torch.randn(size, width, device=encoder.device).to(dtype) for size in (rows, width))
    routes = [lambda: x @ weight.T, partial(Dense(weight, weight[0]).prepared(dtype), x)]
    seconds = [timed(lambda route=route: route()[0, 0].item())[0] for route in routes * 20]
    return 2 * rows * width**2 / min(seconds)


def _needed_flops(name: str, encoder: Encoder, memes: list[Meme]) -> float:
    """Of twelve full layers on unpadded inputs, with templates once where the model allows."""

    def tower(tokens: int, width: int) -> int:
        return 12 * (24 * width**2 * tokens + 4 * width * tokens**2)

    images = {meme.template: meme.image for meme in memes}
    tokens, _ = encoder.tokenize([(" [SEP] " if name == "vilt" else " ").join(meme.boxes) for meme in memes])
    lengths = tokens.lengths.tolist()
    if name != "vilt":
        texts = sum(tower(length, encoder.width) for length in lengths)
        return texts + len(images) * tower(encoder.tokens_per_image, 768)
    patches = {
        template: 1 + encoder.preprocess(decode(image)).numel() // (3 * 32**2) for template, image in images.items()
    }
    return sum(tower(length + patches[meme.template], 768) for length, meme in zip(lengths, memes, strict=True))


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
