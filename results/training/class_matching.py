"""Matches the classes that a model answers to the classes of other labels."""

from collections.abc import Mapping

import numpy as np

from ...corpus.classes import is_negated
from ...storage.errors import InputError, quoted, some_of, suggest


def match_classes(
    answered: list[str], labelled: list[str], renaming: Mapping[str, str]
) -> tuple[np.ndarray, list[str]]:
    """Returns a matrix from the model's classes to the labels', and a warning if it had to go by their order."""
    unknown = sorted(renaming.keys() - set(answered))
    if unknown:
        raise InputError(
            f"--map names {some_of(unknown)}, and the model has no such class. {suggest(unknown[0], answered)}"
        )
    names = [renaming.get(name, name).casefold() for name in answered]
    matrix = np.array([[name == each.casefold() for each in labelled] for name in names], np.float32)
    unmatched = [name for name, row in zip(answered, matrix, strict=True) if not row.any()]
    if not unmatched:
        return matrix, []
    if not renaming and _is_yes_or_no(answered) and _is_yes_or_no(labelled):
        pairing = f"The model's class {quoted(answered[1])} was taken for {quoted(labelled[1])}."
        return np.eye(2, dtype=np.float32), [f"{pairing} If that is wrong, use --map."]
    raise InputError(
        f"The model answers {some_of(unmatched)}, and the labels' classes are {some_of(labelled, 12)}. "
        "Say which of those each stands for, with --map OLD=NEW."
    )


def _is_yes_or_no(classes: list[str]) -> bool:
    return len(classes) == 2 and is_negated(classes[0])
