"""Finds the image file that a row means."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from pathlib import PurePosixPath

from ...storage.errors import InputError
from ...storage.files import File, find_file, is_folder, list_files
from ...storage.tables import normalize_header


class ImageFinder:
    """Looks in the images folder and beside the table, and nowhere else that a row may point to."""

    def __init__(self, table_folder: str, images: str | None) -> None:
        if images and not is_folder(images):
            raise InputError(f"There is no folder {images}. Check --images.")
        self._table_folder = table_folder
        self.files = list_files(images) if images else {}
        self._by_path = self._index(_fold)
        self._by_name = self._index(lambda path: _fold(posixpath.basename(path)))
        self._by_stem = self._index(lambda path: _fold(PurePosixPath(path).stem))
        self._by_letters = self._index(lambda path: normalize_header(PurePosixPath(path).stem))

    def by_path(self, written: str) -> File | None:
        """Finds the file for a path that was written on any machine, by its longest tail that names one."""
        path = posixpath.normpath(written.replace("\\", "/")).removeprefix(f"{self._table_folder}/")
        steps = path.split("/")
        for tail in ("/".join(steps[start:]) for start in range(len(steps))):
            if file := self.files.get(tail) or self._by_path.get(_fold(tail)):
                return file
        if file := self._by_name.get(_fold(steps[-1])) or self._by_stem.get(_fold(steps[-1])):
            return file
        stays_inside = steps[0] not in ("", "..") and "\0" not in path and len(path) < 256
        return find_file(f"{self._table_folder}/{path}") if stays_inside else None

    def by_template(self, name: str) -> File | None:
        """Finds the one file named like the template: `Bad Luck Brian` finds `bad-luck-brian.jpg`."""
        return self._by_stem.get(_fold(name)) or self._by_letters.get(normalize_header(name))

    def _index(self, key: Callable[[str], str]) -> dict[str, File]:
        """Returns the files by a key. Keys that several files share are left out, so that nothing is guessed."""
        found = defaultdict(list)
        for path, file in self.files.items():
            found[key(path)].append(file)
        return {name: files[0] for name, files in found.items() if name and len(files) == 1}


def _fold(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
