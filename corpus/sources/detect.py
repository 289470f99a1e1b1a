"""Tells how a source is laid out, and makes a reader for each piece of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ...storage.errors import InputError
from ...storage.files import find_file
from .entries import Folder, ReadOptions, Source
from .folders import open_folder
from .image_files import open_image_files, open_shards
from .imgflip_dump import open_dump
from .reshaping import read_reshaped
from .table_files import open_table_files, tables_source

# Each gives None for a folder of another layout. The first that fits is taken.
_LAYOUTS: list[Callable[[Folder, ReadOptions], Source | None]] = [
    open_dump,
    open_table_files,
    open_shards,
    open_image_files,
]


def open_source(url: str, options: ReadOptions) -> Source:
    source = _by_layout(url, options)
    return replace(source, readers=[partial(read_reshaped, reader, options) for reader in source.readers])


def _by_layout(url: str, options: ReadOptions) -> Source:
    folder = open_folder(url)
    if not folder:
        return tables_source(list(filter(None, [find_file(url)])), options)
    for layout in _LAYOUTS:
        source = layout(folder, options)
        if source:
            return replace(source, files=list(folder.files.values()))
    is_arrow = any(name.endswith(".arrow") for name in folder.files)
    advice = "Write its Arrow files as Parquet, with to_parquet." if is_arrow else "Check the path."
    raise InputError(f"{url} holds no images, tables or shards, and no ImgFlip575K dump. {advice}")
