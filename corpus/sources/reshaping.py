"""What the user asks to have made of any source's memes: boxes cut at a separator, and columns from folders."""

import re
from dataclasses import replace

from ...storage.errors import quoted
from ...storage.tables import Row
from ..schema import FILE, MEME, tidy_boxes
from .entries import Entry, Reader, Reading, ReadOptions, rejected_entry

_SKIPPED = "*"


def read_reshaped(reader: Reader, options: ReadOptions) -> Reading:
    """Ids that are made from content stay those of the plain row, so that `labels` makes the same ones."""
    reading = reader()
    entries = (entry if "_problem" in entry else _reshaped(entry, options) for entry in reading.entries)
    return replace(reading, entries=entries)


def _reshaped(entry: Entry, options: ReadOptions) -> Entry:
    if options.separator and entry.get("boxes"):
        boxes = [part.strip() for box in entry["boxes"] for part in box.split(options.separator)]
        entry = entry | {"boxes": tidy_boxes(boxes)}
    return _with_folders(entry, options.folders) if options.folders else entry


def _with_folders(entry: Entry, pattern: str) -> Entry:
    """The last name of the pattern is that of the folder which holds the image."""
    names = [name.strip() for name in re.split(r"[/\\]", pattern) if name.strip()]
    path = str(entry.get(FILE) or entry.get("_rendered_file") or entry.get("_template_file") or "")
    folders = [step for step in re.split(r"[/\\]", path)[:-1] if step not in ("", ".")]
    if len(folders) < len(names):
        problem = f"its image {quoted(path)} lies in fewer folders than --folders names"
        return rejected_entry(entry["_file"], Row(entry.get("_line") or 0, {}), problem)
    columns = {}
    for name, folder in zip(reversed(names), reversed(folders), strict=False):
        is_taken = name != "template" and (name in (*MEME.names, FILE) or name.startswith("_"))
        columns[f"source {name}" if is_taken else name] = folder
    columns.pop(_SKIPPED, None)
    return entry | columns
