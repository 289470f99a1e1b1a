"""What cv and train share: the labelled memes, their features, and one fit of a head on them."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.learning.folds import NO_CLASS, Examples
from ...analysis.learning.heads import HEADS
from ...analysis.learning.heads.fitting import Head
from ...analysis.learning.heads.network import Fit
from ...cluster.devices import worker_device
from ...cluster.worker import all_cores, blaming_device
from ...corpus import template_links
from ...corpus.filters.rules import Captions, lacks_upper_or_lower
from ...corpus.labels import labelled_memes
from ...corpus.memes import Corpus, without
from ...corpus.schema import GENERATED
from ...corpus.splits import in_splits, split_names, with_role
from ...features.cache import Cache, Sample
from ...features.recipes import Recipe
from ...storage.errors import InputError, some_of
from ...storage.log import Log
from ...storage.workspace import Workspace
from .settings import AUTO, FitSettings

log = logging.getLogger(__name__)

# Estimates. The `mlp` figures of benchmarks/gpu.py give the true ones for a machine.
_THREADS_PER_GPU = 30
_STEPS_TO_START_A_GPU = 500
# Rough costs on one core.
SECONDS_PER_MEME = 5e-4
"""To build a meme's features, and to score them or add them to a fit."""
_SECONDS_PER_FIT = 0.2
_SECONDS_PER_TRAINING_STEP = 0.01


@dataclass(frozen=True)
class Inputs:
    """A design's memes as a head sees them."""

    data: Examples
    widths: list[int]
    """Those of the recipe's parts."""
    pictures: list[bool]


@dataclass(frozen=True)
class WorkerCache:
    """A workspace's cache, which each worker opens once for all of a run's tasks."""

    run_id: str
    workspace: Workspace = field(compare=False)

    def open(self) -> Cache:
        return _open_cache(self)


@lru_cache(maxsize=1)
def _open_cache(wanted: WorkerCache) -> Cache:
    return Cache(wanted.workspace)


def memes_to_learn_from(
    workspace: Workspace, settings: FitSettings, choose_head: Callable[[pa.Table], str]
) -> tuple[str, pa.Table, dict[str, int]]:
    """Returns the head, the labelled memes that it can use, and how many were left out for what reason."""
    memes, left_out = labelled_memes(workspace, settings.labels, settings.set, unclassified=True), {}
    if not settings.with_generated and (generated := len(memes) - memes[GENERATED].null_count):
        memes = memes.filter(pc.is_null(memes[GENERATED]))
        left_out["that a language model wrote (--with-generated takes them)"] = generated
    if (head := settings.head) == AUTO:
        training = with_role(memes, "train")  # held-out labels have no say
        head = choose_head(memes.filter(in_splits(memes, training)) if training else memes)
    if not HEADS[head].on_scores or memes["score"].null_count:  # classes must stand in for scores
        memes = memes.filter(pc.is_valid(memes["label"]))
    if not HEADS[head].on_scores and "weight" in memes.column_names:
        log.warning(
            "The %s head takes no notice of the labels' weights. The heads on scores, such as ranking, do.", head
        )
    if settings.require_both:
        batches = Corpus(workspace).captions_of(memes["meme_id"])
        lacking = pa.concat_tables(
            each.filter(lacks_upper_or_lower.drops(Captions(each["boxes"]))).select(["meme_id"]) for each in batches
        )
        memes, left_out["without both captions"] = without(memes, lacking["meme_id"]), len(lacking)
    return head, memes, left_out


def require_usable(recipe: Recipe, head: str, classes: int) -> None:
    if recipe.phrases_part is not None and not (HEADS[head].on_scores and classes == 2):
        raise InputError("phrases needs --head ranking, top or regression, and scores or two classes. Else use words.")


def with_vectors(cache: Cache, memes: pa.Table, recipes: list[Recipe]) -> tuple[pa.Table, dict[str, int]]:
    """Returns the memes that have every vector of these recipes, and how many were left out."""
    complete = np.all([recipe.covers(cache, memes["meme_id"]) for recipe in recipes], axis=0)
    if lost := [name for name in split_names(memes) if not complete[in_splits(memes, [name])].any()]:
        raise InputError(
            f"No meme of the split {some_of(lost)} has the recipe's vectors. Embed them, or choose another --model."
        )
    return memes if complete.all() else memes.filter(complete), {"without a vector": int((~complete).sum())}


def inputs_of(design: pa.Table, cache: Cache, recipe: Recipe, classes: int) -> Inputs:
    parts = recipe.parts(Sample(cache, design["meme_id"].combine_chunks()))
    label = np.asarray(design["label"].fill_null(NO_CLASS), np.int64)
    score = label.astype(float) if design["score"].null_count else design["score"].to_numpy()
    group = design["group"].to_pandas().factorize(sort=True)[0]
    data = Examples(np.hstack(parts), label, score, group, classes)
    return Inputs(data, [part.shape[1] for part in parts], recipe.pictures)


def features_version(workspace: Workspace, text: str, recipe: Recipe) -> list[Any]:
    """Returns values that change whenever the recipe would give a meme other features."""
    version: list[Any] = [text, [embedding.fingerprint for embedding in recipe.embeddings.values()]]
    # A fingerprint leaves out the view, and only a name that the user chose can come to stand for another view.
    version += [each.views for each in recipe.embeddings.values() if {"--view", "--as"} <= {*each.command.split()}]
    if recipe.has_context:  # a template's other captions grow as memes are added, and as templates are linked
        version.append(Corpus(workspace).stamp_of_people() + Log(workspace, template_links.FOLDER).files)
    return version


def gpu_worth(settings: FitSettings, memes: int, fits: int) -> float:
    """Returns how many CPU threads make these fits as fast as one GPU, or 0 if they should use none."""
    steps = fits * settings.epochs * memes / settings.batch_size
    if not HEADS[settings.head].uses_torch or steps < _STEPS_TO_START_A_GPU:
        return 0
    return _THREADS_PER_GPU if fits > 1 else math.inf  # one fit cannot be spread over CPU workers


def fit_seconds(settings: FitSettings, memes: int, fits: int) -> float:
    """Returns roughly how long one core takes to make these fits."""
    seconds = _SECONDS_PER_FIT + SECONDS_PER_MEME * memes
    if HEADS[settings.head].uses_torch:
        seconds += _SECONDS_PER_TRAINING_STEP * settings.epochs * math.ceil(memes / settings.batch_size)
    return fits * seconds


def fit_head(settings: FitSettings, seed: int, inputs: Inputs, is_validation: np.ndarray, may_use_gpu: bool) -> Fit:
    """Fits a head that learns classes, on the device of the worker that calls it."""
    head = Head(settings.head, seed, settings.epochs, settings.batch_size)
    problem = inputs.data, is_validation, inputs.widths, inputs.pictures
    if not HEADS[settings.head].uses_torch:
        return head.fit(*problem)
    from ...features.encoders.kernels import cpu_has_bfloat16

    device = worker_device().kind if may_use_gpu else "cpu"
    with all_cores(), blaming_device():
        return replace(head, device=device, bfloat16=device == "cpu" and cpu_has_bfloat16()).fit(*problem)
