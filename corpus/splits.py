"""Splits: a data set's own division into memes to train on, to validate on and to test on.

A split keeps the name that its publishers gave it, such as `dev_seen`. That name tells its role.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..storage.errors import InputError, suggest

Role = Literal["train", "validation", "test"]

_WORDS: dict[Role, set[str]] = {
    "train": {"train", "training"},
    "validation": {"val", "valid", "validation", "dev", "devel", "development"},
    "test": {"test", "testing"},
}


@dataclass(frozen=True)
class Division:
    """The splits that have each use. Without any to tune on, a fit is tuned on a part of those that it learns from."""

    learnt: list[str]
    tuned: list[str]
    tested: list[str]

    @classmethod
    def for_testing(cls, labels: pa.Table) -> "Division | None":
        """Tests on the test split, or else on validation. It returns None unless there are splits for both sides."""
        train, validation, test = (with_role(labels, role) for role in _WORDS)
        if not (train and (validation or test)):
            return None
        return cls(train, validation, test) if test else cls(train, [], validation)


def role_of(split: str) -> Role | None:
    """Returns the role that a split's name tells, or None if it tells none or several."""
    words = {word.lower().removesuffix("set") for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", split)}
    roles = [role for role, usual in _WORDS.items() if words & usual]
    return roles[0] if len(roles) == 1 else None


def splits_of_files(urls: Sequence[str]) -> dict[str, str]:
    """Returns each of several files' split: its name, or else its folder's. It is empty if no name tells a role."""
    paths = {url: PurePosixPath(url) for url in urls if len(urls) > 1}
    names = {url: _bare(path.name) for url, path in paths.items()}
    if not any(map(role_of, names.values())) and len({path.parent for path in paths.values()}) > 1:
        names = {url: path.parent.name for url, path in paths.items()}
    return names if any(map(role_of, names.values())) else {}


def split_of_path(path: str) -> str | None:
    """Returns the first step of a path that tells a role, as `train/cat` and `train-0001.tar` do."""
    return next(filter(role_of, map(_bare, path.split("/"))), None)


def _bare(name: str) -> str:
    """Strips a file's name of its endings, and of its number among a split's shards."""
    return re.sub(r"(-\d{4,}(-of-\d+(-[0-9a-f]+)?)?)?(\.\w{2,7})?(\.gz|\.bz2|\.xz)?$", "", name)


def split_names(labels: pa.Table) -> list[str]:
    """Returns the names of the labels' splits: training first, and test last. It is empty if they have none."""
    names = pc.unique(labels["split"]).drop_null().to_pylist() if "split" in labels.column_names else []
    return [name for role in _WORDS for name in sorted(names) if role_of(name) == role]


def with_role(labels: pa.Table, role: Role) -> list[str]:
    """Returns the names of the splits that have this role."""
    return [name for name in split_names(labels) if role_of(name) == role]


def in_splits(labels: pa.Table, names: Iterable[str]) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(labels["split"], pa.array(list(names), pa.string())))


def splits_meant(labels: pa.Table, typed: str) -> list[str]:
    """Returns the split of this name or, given a role such as `validation`, all that have it."""
    names = split_names(labels)
    if typed in names:
        return [typed]
    for role, usual in _WORDS.items():
        found = with_role(labels, role) if typed.lower() in usual else []
        if found:
            return found
    advice = suggest(typed, names) if names else "They have no splits, so leave --split out."
    raise InputError(f"These labels have no split {typed!r}. {advice}")
