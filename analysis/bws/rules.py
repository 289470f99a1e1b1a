"""The humor paper's post-processing: which judgments and items count."""

from dataclasses import dataclass

import numpy as np

from ...storage.errors import InputError
from .judgments import Flags, Floats, Judgments, people_of, per_item


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The settings of `analyze`. The first three are the humor paper's."""

    min_seconds: float = 10
    """Keep assignments that took more than this for a question, where times are known."""
    min_annotators: int = 3
    """Keep items that at least this many people judged."""
    threshold: float = 0.5
    """Refine to scores at least this far from 0."""
    tail: float = 0.1
    """After adaptive rounds, refine to this share at each end."""
    reliability: float = 0.7
    """The reliability that counts as high enough to use."""
    splits: int = 100
    shuffles: int = 999
    seed: int = 0


@dataclass(frozen=True)
class PostProcessed:
    judgments: Judgments
    english: Flags
    """For each item, whether it was judged and nobody called it not English."""
    annotators: Floats
    """For each item, how many people judged it."""
    kept: Flags
    left_out: dict[str, int]


def post_process(raw: Judgments, rules: Rules) -> PostProcessed:
    """Leaves out careless judgments, and marks the items to keep. Raises `InputError` if nothing is left."""
    too_fast = (raw.seconds <= rules.min_seconds) & ~raw.failed_check
    judgments = raw[~too_fast & ~raw.failed_check]
    if not len(judgments):
        advice = "Lower --min-seconds, or collect more." if too_fast.any() else "Collect more."
        raise InputError(
            f"No judgment is left: {too_fast.sum():,} took {rules.min_seconds:g} s a question or less, and "
            f"{raw.failed_check.sum():,} failed an attention check. {advice}"
        )
    annotators = _annotators_per_item(judgments)
    foreign = called_not_english(judgments)
    english = ~foreign & (annotators > 0)
    kept = english & (annotators >= rules.min_annotators)
    if not kept.any():
        raise InputError(
            f"No item in English has {rules.min_annotators} annotators; the most is "
            f"{annotators[english].max(initial=0):.0f}. Lower --min-annotators, or collect more."
        )
    left_out = {
        "judgments made too fast": too_fast.sum(),
        "judgments that failed an attention check": raw.failed_check.sum(),
        "items not in English": foreign.sum(),
        "items with too few annotators": (~foreign & ~kept).sum(),
    }
    return PostProcessed(judgments, english, annotators, kept, {why: int(n) for why, n in left_out.items() if n})


def called_not_english(judgments: Judgments) -> Flags:
    return per_item(judgments.shown, len(judgments.items), judgments.not_english) > 0


def _annotators_per_item(judgments: Judgments) -> Floats:
    """Counts who judged each item."""
    width = len(judgments.items) + 1
    meetings = np.unique(people_of(judgments)[:, None] * width + judgments.shown + 1)
    return per_item(meetings % width - 1, len(judgments.items))
