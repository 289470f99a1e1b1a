"""Works out what one `cv` is to do: its head, its recipes, and what it learns from and is tested on."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.humor.heads import HEADS
from ...corpus.sets import read_set
from ...corpus.splits import Division, in_splits, split_names, with_role
from ...features.cache import Cache
from ...storage.errors import InputError, some_of
from ...storage.workspace import Workspace
from . import defaults, designs
from .fitting import memes_to_learn_from
from .settings import CrossValidationSettings


def settle(
    cache: Cache, settings: CrossValidationSettings, classes: int
) -> tuple[CrossValidationSettings, pa.Table, dict[str, int]]:
    """Returns the settings with their defaults chosen, the memes, and how many were left out for what reason."""
    choose_head = partial(defaults.head_to_test, cache, classes=classes)
    head, memes, left_out = memes_to_learn_from(cache.workspace, settings, choose_head)
    if settings.inside_train:
        if not (train := with_role(memes, "train")):
            raise InputError(f"These memes have no training split in {settings.labels!r}. Leave --inside-train out.")
        memes = memes.filter(in_splits(memes, train))
    elif split_names(memes) and not with_role(memes, "train"):
        raise InputError(
            f"These memes are all in {some_of(split_names(memes))}, so there are none to learn from. Add the training "
            "split to the labels, check --set, or score a saved model with `memetrics evaluate`."
        )
    models = settings.models
    if "models" not in settings.model_fields_set and defaults.are_finished(cache, memes):
        models = (defaults.recipe_for_finished(cache, memes),)
    return settings.model_copy(update={"head": head, "models": models}), memes, left_out


def lay_out(
    workspace: Workspace, settings: CrossValidationSettings, memes: pa.Table, classes: list[str]
) -> tuple[pa.Table, Division | None, pa.Table]:
    """Returns the design, the splits that it follows if any, and the memes that fits learn from."""
    designs.require_two_classes(memes, settings.labels, classes, in_each_split=True)
    division, teaches = Division.for_testing(memes), np.ones(len(memes), bool)
    if settings.train_set:
        teaches = np.array(pc.is_in(memes["meme_id"], read_set(workspace, settings.train_set)))
    if division:
        division = replace(division, tuned=[]) if HEADS[settings.head].on_scores else division
        teaches &= (is_training := in_splits(memes, division.learnt))
    learnt = memes.filter(teaches)
    designs.require_two_classes(learnt, settings.labels, classes)
    if settings.head == "ranking":
        defaults.require_something_to_rank(learnt)
    if division:
        return designs.by_splits(memes.filter(teaches | ~is_training), division), division, learnt
    design = designs.in_folds(memes, settings.folds)
    if len(learnt) < len(memes):
        design = design.append_column("teaches", [teaches])
        if (
            len(set(design["fold"].filter(teaches & np.asarray(pc.is_valid(memes["label"]))).to_pylist()))
            < settings.folds
        ):
            raise InputError(f"Some folds have no meme of {settings.train_set!r}. Use a larger set, or fewer --folds.")
    return design, None, learnt
