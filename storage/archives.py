"""Zip and tar archives, read in place. Nothing is unpacked to a disk, so a name in one can lead nowhere."""

import io
import math
import posixpath
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import groupby
from typing import IO, Self, TypeVar, cast

from .errors import InputError, quoted
from .files import File, find_file, is_folder, is_leftover, list_files, open_file
from .packing import check_expansion, naming_damage, unpacked

Item = TypeVar("Item")

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_OF_DOCUMENTS = {"[Content_Types].xml", "mimetype"}  # a workbook is a zip too
_BYTES_A_NAME = 4096  # counted towards the expansion, so that empty members are limited too
_LONGEST_HEADER = 2**20
_LONGEST_NAME = 1024
_MOST_BATCHES = 32
_MOST_TABLES = 200


@dataclass(frozen=True)
class Member(File):
    """A file in an archive."""

    archive: str
    place: int
    """Its number in a zip, or where its bytes start in a tar."""


def is_archive(url: str) -> bool:
    with open_file(url) as file, naming_damage(url):
        if _is_zip(file):
            return _OF_DOCUMENTS.isdisjoint(_open_zip(file, url).namelist())
        return unpacked(file).read(262)[257:] == b"ustar"


def files_in(url: str) -> dict[str, File] | None:
    """Returns the files of a folder or an archive, by relative path. Any other file gives None."""
    file = find_file(url)
    if file:
        return list_members(file) if is_archive(url) else None
    if not is_folder(url):
        raise InputError(f"There is no file or folder {url}. Check the path.")
    return list_files(url)


def list_members(archive: File) -> dict[str, File]:
    members: dict[str, File] = {}
    expanded = 0
    with open_file(archive.url) as file, naming_damage(archive.url, ValueError, RecursionError):
        for written, size, place in (_in_zip if _is_zip(file) else _in_tar)(file, archive.url):
            expanded = expanded + size + _BYTES_A_NAME + len(written)
            check_expansion(archive.url, archive.size, expanded)
            name = posixpath.normpath(written.replace("\\", "/")).lstrip("/")
            if name.split("/")[0] == "..":
                raise InputError(
                    f"{archive.url} has the name {quoted(written)}, which leads outside it. Pack it again."
                )
            if len(name) > _LONGEST_NAME:
                raise InputError(f"{archive.url} has a name of more than {_LONGEST_NAME:,} characters. Pack it again.")
            if place is not None and not is_leftover(name):
                name = name.encode(errors="backslashreplace").decode()
                members[name] = Member(f"{archive.url}/{name}", size, archive.stamp, archive.url, place)
    return dict(sorted(members.items()))


def _is_zip(file: IO[bytes]) -> bool:
    start = file.read(4)
    file.seek(0)
    return start in _ZIP


def _open_zip(file: IO[bytes], url: str) -> zipfile.ZipFile:
    with naming_damage(url, ValueError, NotImplementedError):
        with suppress(UnicodeDecodeError):  # macOS and Linux write UTF-8 without saying so
            return zipfile.ZipFile(file, metadata_encoding="utf-8")
        return zipfile.ZipFile(file)


def _in_zip(file: IO[bytes], url: str) -> Iterator[tuple[str, int, int | None]]:
    """Yields each entry's name, size and place. A folder has no place."""
    for place, entry in enumerate(_open_zip(file, url).infolist()):
        # zipfile bounds what it unpacks at once only for these two methods.
        if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{url} has a password or an unusual compression. Unpack it, and name the folder.")
        if entry.header_offset < 0:
            raise zipfile.BadZipFile("its start is missing")
        yield entry.filename, entry.file_size, None if entry.filename.endswith(("/", "\\")) else place


def _in_tar(file: IO[bytes], _: str) -> Iterator[tuple[str, int, int | None]]:
    """Yields each entry's name, size and place. A folder, a device or a symbolic link has no place."""
    stream = unpacked(file)
    with tarfile.TarFile(fileobj=cast(IO[bytes], _HeadersOnly(stream))) as tar:
        plain = {}
        for entry in tar:
            if entry.size < 0:
                raise tarfile.ReadError("a size is negative")
            if entry.isreg() and not entry.issparse():
                plain[entry.name] = entry
            content = plain.get(entry.linkname if entry.islnk() else entry.name)
            yield entry.name, (content or entry).size, content.offset_data if content else None
        # tarfile takes a damaged header for the end. Reading on also has gzip compare its checksum.
        if stream.tell() != tar.offset + tarfile.BLOCKSIZE or stream.read(_LONGEST_HEADER).strip(b"\0"):
            raise tarfile.ReadError("it does not end as a tar does")


class _HeadersOnly:
    """Keeps tarfile from reading a header of any size that the archive claims."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek = stream.seek
        self.tell = stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_HEADER:
            raise tarfile.ReadError("a header is too long")
        return self._stream.read(size)


class FileReader:
    """Reads files and members, in a `with` statement that keeps the latest archive open. Ask `in_stored_order`."""

    def __init__(self) -> None:
        self._opened = ExitStack()
        self._url: str | None = None
        self._archive: zipfile.ZipFile | IO[bytes] = io.BytesIO()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._opened.__exit__(*error)  # type: ignore[arg-type]

    def read(self, file: File) -> bytes:
        if not isinstance(file, Member):
            with open_file(file.url) as opened:
                return opened.read()
        if file.archive != self._url:
            self._opened.close()
            opened = self._opened.enter_context(open_file(file.archive))
            self._archive = _open_zip(opened, file.archive) if _is_zip(opened) else unpacked(opened)
            self._url = file.archive
        with naming_damage(file.url, ValueError, NotImplementedError):
            if isinstance(self._archive, zipfile.ZipFile):
                with self._archive.open(self._archive.infolist()[file.place]) as member:
                    return member.read(file.size + 1)
            self._archive.seek(file.place)
            return self._archive.read(file.size)


def read_whole(file: File) -> bytes:
    with FileReader() as reader:
        return reader.read(file)


def in_stored_order(files: Iterable[File]) -> list[File]:
    """Sorts files so that a compressed archive is read once, from its start to its end."""
    return sorted(files, key=_position)


def batches_to_read(items: Iterable[Item], size: int, file_of: Callable[[Item], File]) -> list[Sequence[Item]]:
    """Divides items into batches of `size`. An archive gives a few larger ones, as each must open it anew."""
    batches: list[Sequence[Item]] = []
    ordered = sorted(items, key=lambda item: _position(file_of(item)))
    for archive, group in groupby(ordered, lambda item: _position(file_of(item))[0]):
        own = list(group)
        step = max(size, math.ceil(len(own) / _MOST_BATCHES) if archive else 0)
        batches += [own[start : start + step] for start in range(0, len(own), step)]
    return batches


def require_few_tables(tables: Sequence[File]) -> None:
    """Each table opens its archive anew, so very many would take quadratic time."""
    if len(tables) > _MOST_TABLES and isinstance(tables[0], Member):
        raise InputError(f"{tables[0].archive} holds more than {_MOST_TABLES} tables. Unpack it, and name the folder.")


def _position(file: File) -> tuple[str, int, str]:
    return (file.archive, file.place, file.url) if isinstance(file, Member) else ("", 0, file.url)
