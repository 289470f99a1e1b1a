"""Turns a user's bytes into text."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

import chardet

from .errors import InputError

MAX_LINES = 20_000_000
MAX_LINE_LENGTH = 2**24

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What spreadsheets save. Left to choose among all that it knows, chardet misreads short Windows-1252 files.
_LEGACY = (*(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949, 950)), "gb18030", "mac-roman")
_CHUNK = 2**20


@dataclass(frozen=True)
class Text:
    """Text that stays in bytes until it is read, since one emoji makes a string take four bytes a character."""

    data: bytes
    encoding: str
    file: str
    notes: list[str]

    def start(self, characters: int = -1) -> str:
        """Returns so many characters, or all, with one kind of line end."""
        return with_plain_line_ends(self._open().read(characters).lstrip("\ufeff").removesuffix("\x1a"))

    def lines(self) -> Iterator[str]:
        """Yields the lines with their ends. The Unicode separators that captions hold end none."""
        stream = self._open()
        while line := stream.readline(MAX_LINE_LENGTH):
            if len(line) == MAX_LINE_LENGTH:
                raise InputError(f"{self.file} has a line of {MAX_LINE_LENGTH:,} characters or more. Export it again.")
            yield line.lstrip("\ufeff").removesuffix("\x1a")  # files that were joined have such marks anywhere

    def _open(self) -> TextIO:
        return io.TextIOWrapper(io.BytesIO(self.data), self.encoding, newline="")


def decode(data: bytes, file: str, encoding: str | None = None) -> Text:
    """Returns the text in the given encoding, or else the likeliest. A byte that does not fit it raises."""
    name = encoding or _likeliest(data)
    notes = []
    if not encoding and name not in _UNICODE:
        _refuse_damaged_utf8(data, file)
        words = _first_words_beyond_ascii(data, name)
        notes.append(f"Read {file} as {name} ({words}). If its letters look wrong, name another with --encoding.")
    _check(data, name, file)
    return Text(data, name, file, notes)


def with_plain_line_ends(text: str) -> str:
    return re.sub(r"\r+\n?", lambda ends: "\n" * (1 if "\n" in ends[0] else len(ends[0])), text)


def _likeliest(data: bytes) -> str:
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_UNICODE + _LEGACY, compat_names=False)
    return found["encoding"] or "utf-8"


def _first_words_beyond_ascii(data: bytes, encoding: str) -> str:
    """Quotes words that depend on the encoding, so that a wrong guess shows."""
    first = re.search(rb"[\x80-\xff]", data)
    start = first.start() if first else 0
    around = data[max(0, start - 12) : start + 1000].decode(encoding, "ignore")
    return ", ".join(map(repr, re.findall(r"\w{0,12}[^\x00-\x7f]\w{0,12}", around)[:3]))


def _refuse_damaged_utf8(data: bytes, file: str) -> None:
    """A legacy encoding takes nearly any bytes, so one bad byte in UTF-8 would garble every other letter."""
    as_utf8 = data.decode("utf-8", "replace")
    if 2 * as_utf8.count("\ufffd") <= len(as_utf8) - len(as_utf8.encode("ascii", "ignore")):
        _check(data, "utf-8", file)


def _check(data: bytes, encoding: str, file: str) -> None:
    decoder = codecs.getincrementaldecoder(encoding)()
    lines = 0
    try:
        for start in range(0, len(data), _CHUNK):
            chunk = decoder.decode(data[start : start + _CHUNK], start + _CHUNK >= len(data))
            lines = lines + chunk.count("\n") + chunk.count("\r") - chunk.count("\r\n")
            if lines > MAX_LINES:
                raise InputError(f"{file} has more than {MAX_LINES:,} lines. Cut it into parts.")
    except UnicodeError as error:
        lines += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        raise InputError(
            f"{file}, line {lines + 1}: this is not {encoding} text. Save the file as UTF-8, or name a table's "
            "encoding with --encoding."
        ) from None
