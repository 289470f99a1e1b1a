"""Tells what kind of source an address holds, and makes a reader for each piece of it."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from ...storage.errors import InputError
from ...storage.files import find_file, is_folder, list_files
from ..schema import FILE, FINISHED
from .entries import Entry, Reader, Source
from .imgflip_dump import read_dump_file
from .table import read_table

_DUMP_FILE = re.compile(r"((?:dataset/)?)memes/[^/]+\.json")
_NOT_AN_IMAGE = re.compile(
    r"\.(csv|tsv|jsonl?|parquet|xlsx|txt|md|html|toml|gz)$|(^|/)(LICENSE|README)$", re.IGNORECASE
)


def open_source(url: str, columns: Mapping[str, str], finished: bool = False, corrects: bool = False) -> Source:
    if file := find_file(url):
        return Source([file], [partial(read_table, url, columns, finished, corrects)], posixpath.dirname(url))
    if not is_folder(url):
        raise InputError(f"There is no file or folder {url}. Check the path.")
    files = list_files(url)
    if dump := [match for name in files if (match := _DUMP_FILE.fullmatch(name))]:
        if finished:
            raise InputError(f"{url} is an ImgFlip575K dump, whose images are blank templates. Leave --finished out.")
        readers: list[Reader] = [partial(read_dump_file, files[match[0]].url) for match in dump]
        images = f"{url}/{dump[0][1]}templates/img"
        return Source(list(files.values()), readers, url, images if is_folder(images) else None)
    if names := image_names(files):
        return Source(list(files.values()), [partial(_read_folder, url, names, finished)], url, url)
    raise InputError(f"{url} holds no images and no ImgFlip575K dump. To import a table, name its file.")


def image_names(names: Iterable[str]) -> list[str]:
    """Returns the names that are not of tables or notes. An image is known by its bytes, not by its ending."""
    return [name for name in names if not _NOT_AN_IMAGE.search(name)]


def _read_folder(folder: str, names: list[str], finished: bool) -> Iterator[Entry]:
    """Yields each image as a finished meme. Its id comes later, from its bytes."""
    for name in names:
        yield {FILE: name, FINISHED: finished or None, "_file": f"{folder}/{name}", "_rendered_file": name}
