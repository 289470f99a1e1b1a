"""Turns a user's bytes into text."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from turbohtml.detect import Detection, detect

from .errors import InputError

MAX_LINES = 20_000_000
MAX_LINE_LENGTH = 2**24

# What spreadsheets save: the detector's name for each, and that of Python's fullest codec for it.
_CODECS = {
    "UTF-8": "utf-8",
    "UTF-8-SIG": "utf-8-sig",
    "UTF-16LE": "utf-16",
    "UTF-16BE": "utf-16",
    **{f"windows-{page}": f"cp{page}" for page in (*range(1250, 1259), 874)},
    "Shift_JIS": "cp932",
    "GBK": "gb18030",
    "EUC-KR": "cp949",
    "Big5": "cp950",
}
_CHUNK = 2**20
_NO_LETTERS = bytes(range(0xA1))
"""ASCII, and what is mostly punctuation in the Windows code pages."""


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
    if not (encoding or name.startswith("utf") or data.isascii()):
        _refuse_damaged_utf8(data, file)
        words = _first_words_beyond_ascii(data, name)
        notes.append(f"Read {file} as {name} ({words}). If its letters look wrong, name another with --encoding.")
    _check(data, name, file)
    return Text(data, name, file, notes)


def with_plain_line_ends(text: str) -> str:
    return re.sub(r"\r+\n?", lambda ends: "\n" * (1 if "\n" in ends[0] else len(ends[0])), text)


def _likeliest(data: bytes) -> str:
    without_tags = data.replace(b"<", b" ")  # the detector would obey a <meta charset> in a caption
    found = detect(without_tags, Detection(allowed=frozenset(_CODECS), tld=_country(data)))
    return _CODECS[found.encoding or "UTF-8"]


def _country(data: bytes) -> str | None:
    """Returns whose code page the detector should prefer. A browser takes that from where its user is."""
    if len(set(data.translate(None, _NO_LETTERS)[:_CHUNK])) < 2:
        return "us"  # one accented letter tells nothing, and most memes are in English
    found = re.match("(?!en)[a-z]+_([A-Z]{2})", os.environ.get("LC_ALL") or os.environ.get("LANG", ""))
    return found[1].lower() if found else None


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
            if start == 0 and "\0" in chunk[:2]:
                raise UnicodeError  # UTF-16 or UTF-32, which only a mark would have told
            lines = lines + chunk.count("\n") + chunk.count("\r") - chunk.count("\r\n")
            if lines > MAX_LINES:
                raise InputError(f"{file} has more than {MAX_LINES:,} lines. Cut it into parts.")
    except UnicodeError as error:
        lines += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        raise InputError(
            f"{file}, line {lines + 1}: this is not {encoding} text. Save the file as UTF-8, or name a table's "
            "encoding with --encoding."
        ) from None
