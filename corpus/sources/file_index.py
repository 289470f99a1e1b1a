"""A folder's files by the ways in which a table may name them, in any case. Each index is built when first used."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from ...storage.files import File
from ...storage.tables import normalize_header
from .names import composed, folded

_MOST_STEPS = 16


class FileIndex:
    """A tail is the last steps of a path, and a bare path or a stem lacks the name's ending."""

    def __init__(self, files: Mapping[str, File]) -> None:
        self._files = files

    @cached_property
    def some_path_by_name(self) -> dict[str, str]:
        return {steps_of(path)[-1]: path for path in self._files}

    @cached_property
    def by_path(self) -> dict[str, File]:
        return self._index(lambda path: [folded(path)])

    @cached_property
    def by_bare_path(self) -> dict[str, File]:
        return self._index(lambda path: [folded(posixpath.splitext(path)[0])])

    @cached_property
    def by_tail(self) -> dict[str, File]:
        return self._index(_tails)

    @cached_property
    def by_bare_tail(self) -> dict[str, File]:
        return self._index(lambda path: _tails(posixpath.splitext(path)[0]))

    @cached_property
    def by_stem(self) -> dict[str, File]:
        return self._index(lambda path: [folded(PurePosixPath(path).stem)])

    @cached_property
    def by_letters(self) -> dict[str, File]:
        return self._index(lambda path: [normalize_header(composed(PurePosixPath(path).stem))])

    @cached_property
    def folders(self) -> set[str]:
        return {folder for path in self._files for folder in steps_of(path)[:-1]}

    @cached_property
    def depth(self) -> int:
        return max((path.count("/") + 1 for path in self._files), default=0)

    def _index(self, keys: Callable[[str], Sequence[str]]) -> dict[str, File]:
        """Returns the files by their keys. Keys that several files share are left out, so that nothing is guessed."""
        found: dict[str, File | None] = {}
        for path, file in self._files.items():
            for key in keys(path):
                found[key] = None if key in found else file
        return {key: file for key, file in found.items() if key and file}


def steps_of(path: str) -> list[str]:
    return [step for step in folded(path).split("/") if step not in ("", "..")] or [""]


def _tails(path: str) -> list[str]:
    steps = steps_of(path)[-_MOST_STEPS:]
    return ["/".join(steps[start:]) for start in range(len(steps))]
