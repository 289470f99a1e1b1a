"""Finds the image file that a row means, and never guesses between two."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import takewhile

from ...storage.errors import InputError
from ...storage.files import File, find_file, is_folder
from ...storage.tables import normalize_header
from ...storage.tables.reader import tables_among
from ..splits import role_of
from .entries import Folder, Source
from .file_index import FileIndex, steps_of
from .folders import open_folder
from .names import composed, folded

_LONGEST_NAME = 255


def finder_for(source: Source, images: str | None) -> "ImageFinder":
    """Returns a finder that looks in `images`, or else where the source keeps its own."""
    if not images:
        return ImageFinder(source.images or Folder("", {}), source.files, are_own=True)
    folder = open_folder(images) if find_file(images) or is_folder(images) else None
    if not folder:
        raise InputError(f"There is no folder or archive {images}. Check --images.")
    return ImageFinder(folder, source.files)


class ImageFinder:
    """Looks among the images and below the table's folder, and nowhere else that a row may point to."""

    def __init__(self, images: Folder, source_files: Sequence[File], *, are_own: bool = False) -> None:
        """Images that `are_own` lie among the source's tables, and so may belong to one of them."""
        self.files = images.files
        self._root = images.url
        self._are_own = are_own
        tables = tables_among(source_files) if are_own else []
        self._table_folders = {posixpath.dirname(file.url) for file in tables}
        self._listed = [*source_files, *self.files.values()]
        self._index = FileIndex(self.files)
        self._is_folder = cache(is_folder)

    def by_paths(self, table_folder: str, written: Iterable[str]) -> dict[str, File | None]:
        """Finds each path's file: the one at that path, or else the only one whose folders do not contradict it."""
        paths = {each: posixpath.normpath(each.replace("\\", "/")) for each in written}
        found = {
            path: self._at(table_folder, path) or self._elsewhere(table_folder, path) for path in set(paths.values())
        }
        found |= dict.fromkeys(_outclaimed(found))
        return {each: found[path] for each, path in paths.items()}

    def by_template(self, name: str) -> File | None:
        """Finds the one file named like the template: `Bad Luck Brian` finds `bad-luck-brian.jpg`."""
        return self._index.by_stem.get(folded(name)) or self._index.by_letters.get(normalize_header(composed(name)))

    def namesake(self, written: str) -> str | None:
        """Returns the path of some image that has the same name."""
        return self._index.some_path_by_name.get(steps_of(written.replace("\\", "/"))[-1])

    def _at(self, table_folder: str, path: str) -> File | None:
        """Returns the file at this very path, from the images' folder or from the table's."""
        if not self._are_own and path in self.files:
            return self.files[path]
        folders = (table_folder, self._root) if self._are_own else (self._root, table_folder)
        urls = [spell(_joined(folder, path)) for folder in folders if folder for spell in (str, composed)]
        file = next(filter(None, map(self._by_url.get, urls)), None)
        if file:
            return file
        for spelling in dict.fromkeys([path, composed(path), unicodedata.normalize("NFD", path)]):
            url = self._below(table_folder, spelling)
            file = find_file(url) if url and self._is_folder(posixpath.dirname(url)) else None
            if file:
                return file
        return None

    def _elsewhere(self, table_folder: str, path: str) -> File | None:
        file = self._ending_in(path) or self._moved(table_folder, path)
        if not (file and self._are_own) or file.url.startswith(f"{table_folder}/"):
            return file
        own = steps_of(table_folder.removeprefix(self._root))
        is_other_split = any(
            _are_other_splits(a, b) for a in own for b in steps_of(file.url.removeprefix(self._root))[:-1]
        )
        others = (folder for folder in self._table_folders if not f"{table_folder}/".startswith(f"{folder}/"))
        return None if is_other_split or any(file.url.startswith(f"{folder}/") for folder in others) else file

    def _below(self, table_folder: str, path: str) -> str | None:
        steps = path.removeprefix(f"{table_folder}/").split("/")
        is_usable = "\0" not in path and max(len(step.encode()) for step in steps) <= _LONGEST_NAME and len(path) < 1024
        return "/".join([table_folder, *steps]) if is_usable and steps[0] not in ("", "..") else None

    def _ending_in(self, path: str) -> File | None:
        """Returns the one image whose path ends so, in any case. A name may lack its ending."""
        key = folded(path)
        return self._index.by_path.get(key) or self._index.by_tail.get(key) or self._index.by_bare_tail.get(key)

    def _moved(self, table_folder: str, path: str) -> File | None:
        """Returns the image whose whole path ends this one, which starts further up or on another machine."""
        steps = steps_of(path)
        tails = ("/".join(steps[start:]) for start in range(max(1, len(steps) - self._index.depth), len(steps)))
        files = (self._index.by_path.get(tail) or self._index.by_bare_path.get(tail) for tail in tails)
        file = next(filter(None, files), None)
        if not file:
            return None
        agreement = _agreement(path, file)
        if agreement == len(steps):
            return file
        theirs = steps[-agreement - 1]
        ours = ["", *steps_of(file.url)][-agreement - 1]
        beside = self._below(table_folder, posixpath.dirname(path))
        is_contradicted = (
            theirs in self._index.folders or _are_other_splits(theirs, ours) or (beside and self._is_folder(beside))
        )
        is_unique = agreement > 1 or steps[-1] in self._index.by_tail or steps[-1] in self._index.by_bare_tail
        return file if is_unique and not is_contradicted else None

    @cached_property
    def _by_url(self) -> dict[str, File]:
        return {spell(file.url): file for spell in (composed, str) for file in self._listed}


def _outclaimed(found: Mapping[str, File | None]) -> Iterator[str]:
    """`train/1.jpg` and `test/1.jpg` are not both `1.jpg`. Only a path that agrees better than any other can be."""
    claims: defaultdict[File, dict[str, int]] = defaultdict(dict)
    for path, file in found.items():
        if file and "/" in path:
            claims[file][path] = _agreement(path, file)
    for own in (own for own in claims.values() if len(own) > 1):
        partial = {path: each for path, each in own.items() if each < len(steps_of(path))}
        farthest = max(own.values())
        is_tie = len({folded(path) for path, each in partial.items() if each == farthest}) > 1
        yield from (path for path, each in partial.items() if each < farthest or is_tie)


def _joined(folder: str, path: str) -> str:
    scheme, mark, rest = folder.rpartition("://")
    return scheme + mark + posixpath.normpath(posixpath.join(rest, path))


def _agreement(path: str, file: File) -> int:
    """Counts the last steps that a written path shares with the file's, its name included."""
    folders = zip(reversed(steps_of(path)[:-1]), reversed(steps_of(file.url)[:-1]), strict=False)
    return 1 + sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], folders))


def _are_other_splits(*folders: str) -> bool:
    roles = {role_of(folder) if re.fullmatch(r"[a-z]+\d*", folder) else None for folder in folders}
    return len(roles) > 1 and None not in roles
