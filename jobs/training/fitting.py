"""What cv and train share: the labelled memes laid out in folds, and one fit of a head on them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.humor.folds import NO_CLASS, Examples, grouped_folds
from ...analysis.humor.heads import HEADS
from ...analysis.humor.heads.fitting import Head
from ...analysis.humor.heads.network import Fit
from ...cluster.devices import worker_device
from ...cluster.worker import all_cores, blaming_device
from ...corpus import template_links
from ...corpus.filters.rules import Captions, lacks_upper_or_lower
from ...corpus.labels import labelled_memes
from ...corpus.memes import Corpus
from ...features.cache import Cache, Sample
from ...features.recipes import Recipe
from ...storage.errors import InputError
from ...storage.workspace import Workspace
from .settings import FitSettings

# Estimates. The `mlp` figures of benchmarks/gpu.py give the true ones for a machine.
_THREADS_PER_GPU = 30
_STEPS_TO_START_A_GPU = 500


def memes_to_learn_from(workspace: Workspace, settings: FitSettings) -> tuple[pa.Table, dict[str, int]]:
    """Returns the labelled memes, and how many were left out for what reason."""
    memes = labelled_memes(workspace, settings.labels, settings.set, unclassified=HEADS[settings.head].on_scores)
    if memes["score"].null_count:  # classes must stand in for scores
        memes = memes.filter(pc.is_valid(memes["label"]))
    if not settings.require_both:
        return memes, {}
    lacking = np.asarray(lacks_upper_or_lower.drops(Captions(memes["boxes"])), bool)
    return memes.filter(~lacking), {"without both captions": int(lacking.sum())}


def with_vectors(cache: Cache, memes: pa.Table, recipes: list[Recipe]) -> tuple[pa.Table, dict[str, int]]:
    """Returns the memes that have every vector of these recipes, and how many were left out."""
    complete = np.all([recipe.covers(cache, memes["meme_id"]) for recipe in recipes], axis=0)
    return memes.filter(complete), {"without a vector": int((~complete).sum())}


def design_of(memes: pa.Table, settings: FitSettings, folds: int) -> pa.Table:
    """Returns the memes with their `fold`, and the `stand_in` row whose label each gets when labels are shuffled."""
    if len(classes := pc.unique(memes["label"]).drop_null().to_pylist()) < 2:
        found = f"All {len(memes):,} usable memes are class {classes[0]}" if classes else "No labelled meme is left"
        raise InputError(
            f"{found} in {settings.labels!r}, and a classifier needs two classes. "
            "Check the labels' --midpoint and --threshold, and whether a filter or --set dropped the others."
        )
    has_class, stand_in = np.asarray(pc.is_valid(memes["label"])), np.arange(len(memes))
    for kind in (has_class, ~has_class):
        stand_in[kind] = np.random.default_rng(0).permutation(stand_in[kind])
    design = memes.select(["meme_id", "group", "label", "score"]).append_column("stand_in", [stand_in])
    return design.append_column("fold", [grouped_folds(memes["group"].to_numpy(), folds, has_class)])


def examples_of(design: pa.Table, cache: Cache, recipe: Recipe) -> tuple[Examples, list[int]]:
    """Returns the design's memes with their features, and the width of each of the recipe's parts."""
    parts = recipe.parts(Sample(cache, design["meme_id"].combine_chunks()))
    label = np.asarray(design["label"].fill_null(NO_CLASS), np.int64)
    score = label.astype(float) if design["score"].null_count else design["score"].to_numpy()
    group = np.unique(design["group"].to_numpy(), return_inverse=True)[1]
    return Examples(np.hstack(parts), label, score, group, max(2, label.max() + 1)), [part.shape[1] for part in parts]


def features_version(workspace: Workspace, text: str, recipe: Recipe) -> list[Any]:
    """Returns values that change whenever the recipe would give a meme other features."""
    version: list[Any] = [text, [embedding.fingerprint for embedding in recipe.embeddings.values()]]
    if recipe.context_embeddings:  # a template's other captions grow as memes are added, and as templates are linked
        version.append(Corpus(workspace).files + workspace.keys(template_links.FOLDER))
    return version


def gpu_worth(settings: FitSettings, memes: int, fits: int) -> float:
    """Returns how many CPU threads make these fits as fast as one GPU, or 0 if they should use none."""
    steps = fits * settings.epochs * memes / settings.batch_size
    if not HEADS[settings.head].uses_torch or steps < _STEPS_TO_START_A_GPU:
        return 0
    return _THREADS_PER_GPU if fits > 1 else math.inf  # one fit cannot be spread over CPU workers


def fit_head(
    settings: FitSettings, seed: int, data: Examples, is_validation: np.ndarray, widths: list[int], may_use_gpu: bool
) -> Fit:
    """Fits the chosen head, on the device of the worker that calls it."""
    head = Head(settings.head, seed, settings.epochs, settings.batch_size)
    if not HEADS[settings.head].uses_torch:
        return head.fit(data, is_validation, widths)
    from ...features.encoders.kernels import cpu_has_bfloat16

    device = worker_device().kind if may_use_gpu else "cpu"
    with all_cores(), blaming_device():
        head = replace(head, device=device, bfloat16=device == "cpu" and cpu_has_bfloat16())
        return head.fit(data, is_validation, widths)
