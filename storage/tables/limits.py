"""Limits on a table. One that would fill the memory is refused before it does."""

import io

from ..archives import read_whole
from ..errors import InputError
from ..files import File
from ..packing import check_expansion, naming_damage, unpacked
from ..text import MAX_LINES

MAX_TABLE_BYTES = 2**30
MAX_TEXT_BYTES = 2**24
MAX_ROWS = MAX_LINES
MAX_COLUMNS = 16_384
MAX_CELLS = 50_000_000
MAX_OBJECTS = 10_000_000
MAX_NAME = 4096


def read_within(file: File, limit: int) -> bytes:
    """Returns the file's content, unpacked if it is compressed. More than `limit` bytes are refused."""
    check_bytes(file, file.size, limit)
    packed = io.BytesIO(read_whole(file))
    stream = unpacked(packed)
    if stream is packed:
        return packed.getvalue()
    with naming_damage(file.url):
        while stream.read(2**20):  # measured first, and without keeping any of it
            check_bytes(file, stream.tell(), limit)
        size = stream.tell()
        stream.seek(0)
        return stream.read(size)


def check_bytes(file: File, expanded: int, limit: int = MAX_TABLE_BYTES) -> None:
    if expanded > limit:
        advice = "Cut it into parts." if limit == MAX_TABLE_BYTES else "Check that it is the file that you meant."
        raise InputError(f"{file.url} holds more than {limit // 2**20:,} MiB. {advice}")
    check_expansion(file.url, file.size, expanded)


def check_shape(url: str, *, rows: int = 0, columns: int = 0, cells: int = 0, objects: int = 0) -> None:
    counts = {"rows": (rows, MAX_ROWS), "columns": (columns, MAX_COLUMNS), "cells": (cells, MAX_CELLS)}
    counts["lists and objects"] = (objects, MAX_OBJECTS)
    for what, (count, limit) in counts.items():
        if count > limit:
            raise InputError(
                f"{url} has more than {limit:,} {what}. Delete unused rows and columns, or cut it into parts."
            )
