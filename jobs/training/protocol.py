"""Works out what one `cv` is to do: its head, its recipes, and what it learns from and is tested on."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.learning.heads import HEADS
from ...corpus.sets import read_set
from ...corpus.splits import Division, in_splits, role_of, split_names, splits_meant, with_role
from ...features.cache import Cache
from ...storage.errors import InputError, some_of
from ...storage.workspace import Workspace
from . import defaults, designs
from .fitting import memes_to_learn_from
from .settings import CrossValidationSettings

log = logging.getLogger(__name__)


def settle(
    cache: Cache, settings: CrossValidationSettings, classes: int
) -> tuple[CrossValidationSettings, pa.Table, dict[str, int]]:
    """Returns the settings with their defaults chosen, the memes, and how many were left out for what reason."""
    choose_head = partial(defaults.head_to_test, cache, classes=classes)
    head, memes, left_out = memes_to_learn_from(cache.workspace, settings, choose_head)
    if settings.inside_train or settings.split:
        memes = memes.filter(in_splits(memes, _splits_asked_for(memes, settings)))
    elif split_names(memes):
        left_out |= {"in no split": lacking} if (lacking := memes["split"].null_count) else {}
        memes = memes.filter(pc.is_valid(memes["split"]))
        if len(names := split_names(memes)) > 1 and not with_role(memes, "train"):
            raise InputError(
                f"These memes are all in {some_of(names)}, so there are none to learn from. Add the training split to "
                "the labels, check --set, or score a saved model with evaluate."
            )
    models = settings.models
    if "models" not in settings.model_fields_set and defaults.are_finished(cache, memes):
        models = (defaults.recipe_for_finished(cache, memes),)
    return settings.model_copy(update={"head": head, "models": models}), memes, left_out


def _splits_asked_for(memes: pa.Table, settings: CrossValidationSettings) -> list[str]:
    if not (training := with_role(memes, "train")):
        raise InputError(f"--split and --inside-train need a training split, and {settings.labels!r} has none here.")
    if not settings.split:
        return training
    scored = splits_meant(memes, settings.split)
    if role_of(scored[0]) == "train":
        raise InputError(
            "A fit cannot be scored on what it learnt. For folds of the training split, use --inside-train."
        )
    return [*training, *(with_role(memes, "validation") if role_of(scored[0]) == "test" else []), *scored]


def lay_out(
    workspace: Workspace, settings: CrossValidationSettings, memes: pa.Table, classes: list[str]
) -> tuple[pa.Table, Division | None, pa.Table]:
    """Returns the design, the splits that it follows if any, and the memes that fits learn from."""
    designs.require_two_classes(memes, settings.labels, classes, in_each_split=True)
    division, teaches = Division.for_testing(memes), np.ones(len(memes), bool)
    if settings.train_set:
        teaches = np.array(pc.is_in(memes["meme_id"], read_set(workspace, settings.train_set)))
    if division:
        if "folds" in settings.model_fields_set:
            log.warning("These labels have splits, so --folds has no effect without --inside-train.")
        division = replace(division, tuned=[]) if HEADS[settings.head].on_scores else division
        teaches &= (is_training := in_splits(memes, division.learnt))
    learnt = memes if teaches.all() else memes.filter(teaches)
    designs.require_two_classes(learnt, settings.labels, classes)
    if HEADS[settings.head].within_templates:
        defaults.require_something_to_rank(learnt)
    designs.require_weight(learnt)
    if division:
        design = designs.by_splits(
            memes.filter(teaches | ~is_training), division, in_tenths=HEADS[settings.head].on_scores
        )
        return design, division, learnt
    design = designs.in_folds(memes, settings.folds)
    if len(learnt) < len(memes):
        design = design.append_column("teaches", [teaches])
        teaching = design.filter(pc.field("teaches") & pc.field("label").is_valid())
        if len(teaching["fold"].unique()) < settings.folds:
            raise InputError(f"Some folds have no meme of {settings.train_set!r}. Use a larger set, or fewer --folds.")
    return design, None, learnt
