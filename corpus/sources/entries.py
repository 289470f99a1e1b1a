"""What every source yields: memes that still point at their images, and rows that it rejects."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ...storage.errors import InputError
from ...storage.files import File
from ...storage.tables import UNSAID, Dialect, Row
from ..rejects import Reject
from ..schema import MEME

MAX_FURTHER_COLUMNS = 1000

ENTRY = pa.schema(
    [
        *MEME,
        ("_file", pa.string()),
        ("_line", pa.int64()),
        ("_folder", pa.string()),  # where its paths start
        ("_template_file", pa.string()),
        ("_rendered_file", pa.string()),
        ("_spare_id", pa.string()),  # for a row whose id was made up, and turns out to be another meme's too
        ("_known_by_file", pa.bool_()),  # whether a known meme of the same file is this one, whatever its id
        ("_is_blank", pa.bool_()),  # whether its table says that `_template_file` is a blank template
        ("_in_halves", pa.bool_()),
        ("_problem", pa.string()),
        ("_row", pa.string()),
    ]
)

Entry = dict[str, Any]


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    finished: bool = False
    """The image that a row names is the whole meme."""
    corrects: bool = False
    """The rows correct known memes, and so need only their ids."""
    dialect: Dialect = UNSAID
    separator: str | None = None
    """What stands between the boxes of a caption."""
    folders: str | None = None
    """Names of columns for the folders that an image lies in, such as `language/template`."""


@dataclass(frozen=True)
class Reading:
    """One piece of a source, while it is read."""

    entries: Iterator[Entry]
    columns: Mapping[str, str] = field(default_factory=dict)
    """The header of each field that is read."""
    format: str | None = None
    encoding: str | None = None
    notes: Sequence[str] = ()


Reader = Callable[[], Reading]
"""Reads one piece of a source, on one worker."""


@dataclass(frozen=True)
class Folder:
    """A folder or an archive."""

    url: str
    files: Mapping[str, File]
    """By relative path."""
    is_archive: bool = False


@dataclass(frozen=True)
class Source:
    layout: str
    """What it was taken for, in words."""
    readers: list[Reader]
    files: Sequence[File] = ()
    """All that it consists of."""
    images: Folder | None = None
    """Where the source itself keeps the images that its rows name."""
    notes: Sequence[str] = ()
    has_classes: bool = False
    """Whether its images lie in folders that may be their classes."""


def rejected_entry(file: str, row: Row, reason: str) -> Entry:
    return {"_file": file, "_line": row.line or None, "_problem": reason, "_row": Reject.of(file, row, reason).row}


def check_further_columns(count: int, url: str) -> None:
    if count > MAX_FURTHER_COLUMNS:
        raise InputError(f"{url} has more than {MAX_FURTHER_COLUMNS:,} further columns. Delete those not needed.")
