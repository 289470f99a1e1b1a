"""Reads an image's file and names it by its hash. That needs no decoder, so the base install can do it."""

import hashlib

from ..storage.archives import FileReader, read_whole
from ..storage.errors import InputError, RowError
from ..storage.files import File

MAX_BYTES = 100 * 2**20


def check_file_size(size: int) -> None:
    if size > MAX_BYTES:
        raise RowError(f"it is larger than {MAX_BYTES // 2**20} MiB")


def read_image_file(file: File, reader: FileReader | None = None) -> bytes:
    check_file_size(file.size)
    try:
        return reader.read(file) if reader else read_whole(file)
    except InputError as error:
        raise RowError(str(error)) from None


def image_id_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
