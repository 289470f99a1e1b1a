"""Matches the classes that a model answers to the classes of other labels."""

import shlex
from collections.abc import Mapping

import numpy as np

from ...storage.errors import InputError, some_of, suggest


def match_classes(answered: list[str], labelled: list[str], renaming: Mapping[str, str]) -> np.ndarray:
    """Returns a matrix from the model's classes to the labels'. Only their names match them."""
    unknown = sorted(renaming.keys() - set(answered))
    if unknown:
        raise InputError(
            f"--map names {some_of(unknown)}, and the model has no such class. {suggest(unknown[0], answered)}"
        )
    names = [renaming.get(name, name).casefold() for name in answered]
    matrix = np.array([[name == each.casefold() for each in labelled] for name in names], np.float32)
    unmatched = [name for name, row in zip(answered, matrix, strict=True) if not row.any()]
    if unmatched:
        options = " ".join(f"--map {shlex.quote(f'{name}=CLASS')}" for name in unmatched[:5])
        raise InputError(
            f"The model answers {some_of(unmatched)}, and the labels' classes are {some_of(labelled, 12)}. "
            f"Say which of those each stands for: {options}"
        )
    return matrix
