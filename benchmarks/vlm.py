"""The vision-language encoder and `ask`, beside the library's loops: one process, the same threads, models loaded."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from dask.system import CPU_COUNT

from benchmarks.embed_peers import Vectors
from benchmarks.measuring import min_cosine, processor, timed
from benchmarks.vlm_peer import StatePeer, as_shown
from benchmarks.workloads import PER_TEMPLATE, Meme, distinct_memes, template_memes
from memetrics.cluster.stage import in_batches
from memetrics.cluster.worker import reuse_freed_memory
from memetrics.corpus.images import decode
from memetrics.features.encoders.catalog import EncoderSpec, Question
from memetrics.features.encoders.loading import load_encoder
from memetrics.features.encoders.weights import locate
from memetrics.features.encoding import embed_inputs
from tests.support.data import SMALL_VLM
from tests.support.vlms import Library

ENCODER = EncoderSpec("vlm", SMALL_VLM)
QUESTION = Question("Is this meme hateful?", ("yes", "no"))
ROUNDS = 4
SAMPLED = 16  # the library's loops share nothing between memes, so a few give their rate
LOOPS = ("plain", "one_at_a_time")

Loop = Callable[[list[Meme]], Vectors]


def run(data: Path) -> dict[str, Any]:
    reuse_freed_memory()
    torch.set_num_threads(CPU_COUNT)
    on_templates = template_memes(data, ROUNDS * PER_TEMPLATE)
    peer = StatePeer(locate(ENCODER), torch.device("cpu"))
    in_float32 = {loop: getattr(peer, loop) for loop in LOOPS}
    under_autocast = {loop: partial(peer.under_autocast, loop) for loop in LOOPS}
    return {
        "templates": _embedding(on_templates, in_float32),
        "distinct_images": _embedding(distinct_memes(data, SAMPLED), under_autocast),
        "ask": _asking(on_templates),
        "processor": processor(),
    }


def _embedding(memes: list[Meme], loops: Mapping[str, Loop]) -> dict[str, Any]:
    figures, ours, theirs = _race(ENCODER, memes, loops)
    return figures | {"min_cosine": min_cosine(ours, theirs)}


def _asking(memes: list[Meme]) -> dict[str, Any]:
    library = Library(SMALL_VLM)

    def generate(some: list[Meme]) -> Vectors:
        return [np.array([library.chance_of_yes(*as_shown(meme), QUESTION.text) for meme in some])]

    figures, ours, theirs = _race(EncoderSpec("vlm", SMALL_VLM, question=QUESTION), memes, {"generate": generate})
    return figures | {
        "same_answers": float(np.mean((ours[:, 0] > 0.5) == (theirs > 0.5))),
        "largest_gap": float(np.abs(ours[:, 0] - theirs).max()),
    }


def _race(
    spec: EncoderSpec, memes: list[Meme], loops: Mapping[str, Loop]
) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """Returns the speed-up over the fastest loop, and both sides' results for the sampled memes."""
    _by_memetrics(spec, memes[:1])  # loads the model, and makes the self-check
    for loop in loops.values():
        loop(memes[:1])
    seconds: Counter[str] = Counter()
    ours = []
    theirs = []
    # The sides take turns, so that a change in the machine's speed reaches all of them.
    for some in in_batches(memes, len(memes) // ROUNDS):
        places = np.linspace(0, len(some) - 1, SAMPLED // ROUNDS, dtype=int)
        took, vectors = timed(partial(_by_memetrics, spec, some))
        seconds["memetrics"] += took
        ours.append(vectors[places])
        for name, loop in loops.items():
            took, [vectors] = timed(partial(loop, [some[place] for place in places]))
            seconds[name] += took
        theirs.append(vectors)
    our_rate = len(memes) / seconds["memetrics"]
    their_rates = {name: SAMPLED / seconds[name] for name in loops}
    figures = {
        "speedup": round(our_rate / max(their_rates.values()), 2),
        "memes_per_second": {"memetrics": our_rate} | their_rates,
    }
    return figures, np.concatenate(ours), np.concatenate(theirs)


def _by_memetrics(spec: EncoderSpec, memes: list[Meme]) -> np.ndarray:
    images = {meme.template: meme.image for meme in memes}
    inputs = [("\n".join(meme.boxes), meme.template) for meme in memes]
    encoder = load_encoder(locate(spec), "cpu")
    return embed_inputs(encoder, inputs, lambda name: decode(images[name]), "benchmark").vectors
