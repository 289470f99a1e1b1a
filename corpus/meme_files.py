"""Finds memes by the file that their finished image was imported from."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.archives import FileReader
from ..storage.errors import RowError
from .image_bytes import image_id_of, read_image_file
from .schema import FILE
from .sources.folders import open_folder
from .sources.names import IMAGE_ENDING, folded

_UPLOADED = re.compile(r".*/upload/\d+/[0-9a-f]{4,}-")
"""What Label Studio puts before the name of a file that is uploaded."""


class MemeFiles:
    def __init__(self, memes: pa.Table) -> None:
        """`memes` have a `meme_id`, a `FILE` and a `rendered_id`."""
        self._memes = memes.filter(memes[FILE].is_valid())

    def __len__(self) -> int:
        return len(self._memes)

    def ids_of(self, path: str) -> list[str]:
        """Returns the memes with that very path or else, if there are none, with one that may be it."""
        steps = path_steps(path)
        # Either path may start further up, but `test/1.jpg` is never `train/1.jpg`.
        fitting = [
            (theirs, meme_id)
            for theirs, meme_id in self._by_name.get(steps[-1], [])
            if theirs[-len(steps) :] == steps[-len(theirs) :]
        ]
        return [meme_id for theirs, meme_id in fitting if theirs == steps] or [meme_id for _, meme_id in fitting]

    def ids_by_content(self, places: Sequence[tuple[str, str]]) -> list[str | None]:
        """Returns the meme that has the image at each place, which is a folder's address and a path in it."""
        folders = {url: open_folder(url) for url in {url for url, _ in places}}
        hashes: list[str | None] = [None] * len(places)
        with FileReader() as reader:
            for number, (url, path) in enumerate(places):
                folder = folders[url]
                if folder and path in folder.files:
                    with suppress(RowError):
                        hashes[number] = image_id_of(read_image_file(folder.files[path], reader))
        rows = pc.index_in(pa.array(hashes, pa.string()), self._memes["rendered_id"], skip_nulls=True)
        return list(self._memes["meme_id"].take(rows).to_pylist())

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[list[str], str]]]:
        by_name = defaultdict(list)
        for meme in self._memes.to_pylist():
            steps = path_steps(meme[FILE])
            by_name[steps[-1]].append((steps, meme["meme_id"]))
            stem = IMAGE_ENDING.sub("", steps[-1])
            if stem != steps[-1]:  # data sets often name an image by its number alone
                by_name[stem].append(([*steps[:-1], stem], meme["meme_id"]))
        return by_name


def path_steps(path: str) -> list[str]:
    """Returns the folders and the name in a path or a URL. Label Studio gives a local path after `?d=`."""
    if "?d=" in path:
        path = unquote(path.partition("?d=")[2])
    elif "://" in path:
        path = unquote(path.partition("?")[0])
    path = _UPLOADED.sub("", path)
    return posixpath.normpath(folded(path).replace("\\", "/")).split("/")
