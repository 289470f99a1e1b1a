"""What every source yields: memes that still point at image files, and rows that it rejects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ...storage.files import File
from ..schema import MEME

ENTRY = pa.schema(
    [
        *MEME,
        ("_file", pa.string()),
        ("_line", pa.int64()),
        ("_template_file", pa.string()),
        ("_rendered_file", pa.string()),
        ("_has_no_id", pa.bool_()),
        ("_in_halves", pa.bool_()),
        ("_problem", pa.string()),
        ("_row", pa.string()),
    ]
)

Entry = dict[str, Any]
Reader = Callable[[], Iterator[Entry]]
"""A reader: it yields the entries of one piece of a source, on one worker."""


@dataclass(frozen=True)
class Source:
    files: list[File]
    readers: list[Reader]
    folder: str
    """Where the paths in its rows start."""
    images: str | None = None
    """Where the source itself keeps images."""
