"""Rough costs of fits, which decide whether they run in this process, on CPU workers or on GPUs."""

import math

from ....analysis.learning.heads.fitting import Head

# Estimates. The `mlp` figures of benchmarks/gpu.py give the true ones for a machine.
_THREADS_PER_GPU = 30
_STEPS_TO_START_A_GPU = 500
# Rough costs on one core.
SECONDS_PER_MEME = 5e-4
"""To build a meme's features, and to score them or add them to a fit."""
_SECONDS_PER_FIT = 0.2
_SECONDS_FOR_AN_OWN_HEAD = 0.5  # a guess, as it can be anything
_SECONDS_PER_TRAINING_STEP = 0.01


def gpu_worth(head: Head, memes: int, fits: int) -> float:
    """Returns how many CPU threads make these fits as fast as one GPU, or 0 if they should use none."""
    steps = fits * head.epochs * memes / head.batch_size
    if not head.kind.uses_torch or steps < _STEPS_TO_START_A_GPU:
        return 0
    return _THREADS_PER_GPU if fits > 1 else math.inf  # one fit cannot be spread over CPU workers


def fit_seconds(head: Head, memes: int, fits: int) -> float:
    """Returns roughly how long one core takes to make these fits."""
    seconds = _SECONDS_PER_FIT + SECONDS_PER_MEME * memes
    if head.own:
        seconds += _SECONDS_FOR_AN_OWN_HEAD
    if head.kind.uses_torch:
        seconds += _SECONDS_PER_TRAINING_STEP * head.epochs * math.ceil(memes / head.batch_size)
    return fits * seconds
