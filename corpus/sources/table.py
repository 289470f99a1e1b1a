"""Memes from a table, one a row."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from ...storage.errors import InputError, RowError, quoted, some_of
from ...storage.tables import Row, Table, clean_text, normalize_header, open_table
from ...storage.tables.values import parse_count, parse_flag, parse_id
from ..rejects import Reject
from ..schema import FILE, FINISHED, content_id, tidy_boxes
from .entries import ENTRY, Entry

MEME_FIELDS = {
    "meme_id": ("meme_id", "id", "post_id", "uid"),
    "template": ("template", "template_name", "base_meme_name", "meme_template", "meme_name", "template_id"),
    "image": ("template_image", "template_file", "image", "filename", "file", "image_path", "image_file",
              "image_name", "img", "path"),
    "image_url": ("template_url", "image_url", "img_url"),
    "rendered": ("rendered", "rendered_image", "meme_image"),
    "rendered_url": ("rendered_url", "archived_url", "meme_url", "url"),
    "boxes": ("boxes", "captions"),
    "upper": ("upper", "upper_caption", "upper_text", "top", "top_text", "top_caption"),
    "lower": ("lower", "lower_caption", "lower_text", "bottom", "bottom_text", "bottom_caption"),
    "caption": ("caption", "text", "meme_text", "text_corrected", "sentence", "text_transcription", "text_ocr",
                "ocr_text"),
    "votes": ("votes", "upvotes", "upvote", "img_votes", "likes", "ups"),
    "views": ("views", "view_count"),
    "synthetic": ("synthetic",),
}  # fmt: skip

MAX_CAPTION = 100_000

_TEXT_FIELDS = ("boxes", "upper", "lower", "caption")
_IMAGE_FIELDS = ("rendered", "image", "rendered_url", "image_url")
_IMAGE_SUFFIX = re.compile(r"\.(jpe?g|png|gif|webp|bmp|tiff?|avif)$", re.IGNORECASE)


def read_table(url: str, chosen: Mapping[str, str], finished: bool = False, corrects: bool = False) -> Iterator[Entry]:
    """Yields the table's memes.

    With `finished`, the image that a row names is the whole meme. A table that `corrects` memes needs only their ids.
    """
    table = open_table(url, MEME_FIELDS, chosen)
    corrects = corrects and "meme_id" in table.columns
    if finished and table.columns.keys().isdisjoint(_IMAGE_FIELDS):
        raise InputError(
            f"{url} has no image column among {some_of(table.headers, 12)}. Name it with --column image=HEADER."
        )
    if not (finished or corrects) and table.columns.keys().isdisjoint({*_TEXT_FIELDS, "rendered", "rendered_url"}):
        raise InputError(
            f"{url} has no caption column among {some_of(table.headers, 12)}. Name it with --column "
            "caption=HEADER, or upper= and lower=; for finished images without text, use --finished."
        )
    reader = RowReader(table, chosen, needs_content=not corrects)
    for row in table.rows:
        try:
            yield reader.finished_entry(row) if finished else reader.entry(row)
        except RowError as error:
            yield rejected_entry(url, row, str(error))


def rejected_entry(file: str, row: Row, reason: str) -> Entry:
    return {"_file": file, "_line": row.line, "_problem": reason, "_row": Reject.of(file, row, reason).row}


class RowReader:
    """Turns the rows of one table into memes."""

    def __init__(self, table: Table, chosen: Mapping[str, str], *, needs_content: bool = True) -> None:
        self._file, self._needs_content = table.file, needs_content
        self._columns = dict(table.columns)
        # A table may give its text in several forms. The user's choice wins, then the most detailed.
        forms = [form for form in (("boxes",), ("upper", "lower"), ("caption",)) if self._columns.keys() & form]
        form = next((form for form in forms if chosen.keys() & form), forms[0] if forms else ())
        for field in set(_TEXT_FIELDS).difference(form):
            self._columns.pop(field, None)
        self._further = {
            header: f"source {header}" if header in ENTRY.names or header.startswith("_") else header
            for header in table.headers
            if header not in self._columns.values()
        }
        is_library_of_congress = "basememename" in map(normalize_header, table.headers)
        self._empty_box = "-" if is_library_of_congress else ""

    @property
    def names_memes(self) -> bool:
        return not self._columns.keys().isdisjoint({"meme_id", *_TEXT_FIELDS, *_IMAGE_FIELDS})

    def meme_id(self, row: Row) -> str:
        """Returns the row's id, or else one made from its content, which is the same with and without `finished`."""
        cells = self._cells(row)
        if "meme_id" in cells:
            return parse_id(cells["meme_id"])
        if self._columns.keys().isdisjoint({*_TEXT_FIELDS, "rendered", "rendered_url"}):
            if not (image := self.image(row)):
                raise RowError("it has no id")
            return content_id(None, None, image)
        return content_id(_template_name(cells), self._boxes(cells), cells.get("rendered", cells.get("rendered_url")))

    def image(self, row: Row) -> str | None:
        """Returns the path or URL of the row's image; of two, the finished one."""
        cells = self._cells(row)
        return next((cells[field] for field in _IMAGE_FIELDS if field in cells), None)

    def finished_entry(self, row: Row) -> Entry:
        entry, cells = self.entry(row), self._cells(row)
        if not (image := self.image(row)):
            raise RowError("it names no image")
        entry = {FILE: image} | entry | {FINISHED: True, "_has_no_id": "meme_id" not in cells}
        if "rendered" in cells:  # the other image, if it names one, is a true blank
            return entry
        return entry | {
            "template": entry["template"] if "template" in cells else None,
            "template_url": None,
            "rendered_url": entry["template_url"] or entry["rendered_url"],
            "_template_file": None,
            "_rendered_file": entry["_template_file"],
        }

    def entry(self, row: Row) -> Entry:
        cells = self._cells(row)
        is_empty = cells.keys().isdisjoint({*_TEXT_FIELDS, "template", *_IMAGE_FIELDS})
        if is_empty and (self._needs_content or "meme_id" not in cells):
            raise RowError("it has no caption, template or image")
        entry: Entry = {name: row.cells[header] for header, name in self._further.items() if header in row.cells}
        return entry | {
            "meme_id": self.meme_id(row),
            "template": _template_name(cells),
            "template_url": cells.get("image_url"),
            "boxes": self._boxes(cells),
            "rendered_url": cells.get("rendered_url"),
            "votes": parse_count(cells.get("votes", ""), "votes"),
            "views": parse_count(cells.get("views", ""), "views"),
            "synthetic": parse_flag(cells.get("synthetic", ""), "synthetic"),
            "_file": self._file,
            "_line": row.line,
            "_in_halves": "upper" in cells or "lower" in cells,
            "_template_file": cells.get("image"),
            "_rendered_file": cells.get("rendered"),
        }

    def _cells(self, row: Row) -> dict[str, str]:
        """Returns the row's filled cells by field. A URL or a file name moves to the field that is meant for it."""
        if row.problem:
            raise RowError(row.problem)
        cells = {field: row.cells[header] for field, header in self._columns.items() if header in row.cells}
        if "image" not in self._columns and _IMAGE_SUFFIX.search(cells.get("template", "")):
            cells["image"] = cells.pop("template")
        for field in ("image", "rendered"):
            if "://" in cells.get(field, ""):
                cells[f"{field}_url"] = cells.pop(field)
        return cells

    def _boxes(self, cells: Mapping[str, str]) -> list[str] | None:
        if "boxes" in cells:
            return parse_boxes(cells["boxes"])
        boxes = [cells["caption"]] if "caption" in cells else [cells.get("upper", ""), cells.get("lower", "")]
        return _checked("" if box == self._empty_box else box for box in boxes)


def parse_boxes(text: str) -> list[str] | None:
    try:
        boxes: Any = json.loads(text)
    except (ValueError, RecursionError):
        boxes = None
    if not isinstance(boxes, list) or not all(isinstance(box, str | int | float | None) for box in boxes):
        raise RowError(f"boxes is {quoted(text)}, which is not a JSON list of texts")
    return _checked("" if box is None else clean_text(str(box)) for box in boxes)


def _checked(boxes: Iterable[str]) -> list[str] | None:
    tidy = tidy_boxes(boxes)
    if sum(map(len, tidy or ())) > MAX_CAPTION:
        raise RowError(f"its caption has more than {MAX_CAPTION:,} characters; look for a stray quote")
    return tidy


def _template_name(cells: Mapping[str, str]) -> str | None:
    if "template" in cells:
        return parse_id(cells["template"])
    image = cells.get("image") or cells.get("image_url")
    return PurePosixPath(image.replace("\\", "/")).stem if image else None
