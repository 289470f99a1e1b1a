"""Memes from a table, one a row."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from ...storage.errors import InputError, RowError, quoted, some_of
from ...storage.files import File
from ...storage.tables import Embedded, Row, Table, normalize_header, open_table
from ...storage.tables.cells import cell_text
from ...storage.tables.columns import MissingColumnError
from ...storage.tables.limits import MAX_NAME
from ...storage.tables.nested import parse_nested
from ...storage.tables.numbers import parse_count, shown_mark
from ...storage.tables.values import parse_flag, parse_id, require_unrounded
from ..meme_fields import MEME_FIELDS, TEXT_FIELDS
from ..schema import FILE, FINISHED, MEME, content_id
from .boxes import boxes_of_caption, checked_boxes, is_structured, parse_boxes
from .entries import Entry, Reading, ReadOptions, check_further_columns, rejected_entry
from .names import IMAGE_ENDING

_IMAGE_FIELDS = ("rendered", "image", "rendered_url", "image_url")
_CONTENT_FIELDS = {*TEXT_FIELDS, "rendered", "rendered_url"}
_ANY_FIELDS = {*TEXT_FIELDS, "template", *_IMAGE_FIELDS}
_NAME_FIELDS = {"meme_id", "template", *_IMAGE_FIELDS}


def read_table(file: File, options: ReadOptions, rows: range | None = None) -> Reading:
    """Reads the table's memes, or those in a range of its rows."""
    table = open_table(file, MEME_FIELDS, options.columns, dialect=options.dialect, rows=rows)
    corrects = options.corrects and "meme_id" in table.columns
    if options.finished and table.columns.keys().isdisjoint(_IMAGE_FIELDS):
        raise MissingColumnError(
            f"{file.url} has no image column among {some_of(table.headers, 12)}. Name it with --column image=HEADER."
        )
    if not (options.finished or corrects) and table.columns.keys().isdisjoint(_CONTENT_FIELDS):
        raise MissingColumnError(
            f"{file.url} has no caption column among {some_of(table.headers, 12)}. Name it with --column "
            "caption=HEADER, or upper= and lower=; for finished images without text, use --finished."
        )
    reader = RowReader(table, options.columns, needs_content=not corrects)
    check_further_columns(len(table.headers) - len(reader.columns), file.url)

    def entries() -> Iterator[Entry]:
        for row in table.rows:
            try:
                yield reader.finished_entry(row) if options.finished else reader.entry(row)
            except RowError as error:
                yield rejected_entry(file.url, row, str(error))

    return Reading(entries(), reader.columns, table.sheet.format, table.sheet.encoding, table.sheet.notes)


def checked_name(name: str, field: str) -> str:
    if len(name) > MAX_NAME:
        raise RowError(f"its {field} has more than {MAX_NAME:,} characters; check --column, and look for a stray quote")
    return name


class RowReader:
    """Turns the rows of one table into memes."""

    def __init__(self, table: Table, chosen: Mapping[str, str], *, needs_content: bool = True) -> None:
        self._file = table.file
        self._folder = posixpath.dirname(table.file)
        self._needs_content = needs_content
        self.columns = dict(table.columns)
        # A table may give its text in several forms. The user's choice wins, then the most detailed.
        forms = [form for form in (("boxes",), ("upper", "lower"), ("caption",)) if self.columns.keys() & form]
        form = next((form for form in forms if chosen.keys() & form), forms[0] if forms else ())
        for field in set(TEXT_FIELDS).difference(form):
            self.columns.pop(field, None)
        self._further = {
            header: f"source {header}" if header in MEME.names or header.startswith("_") else header
            for header in table.headers
            if header not in self.columns.values()
        }
        self._has_content = not self.columns.keys().isdisjoint(_CONTENT_FIELDS)
        image_header = self.columns.get("image") or self.columns.get("template", "")
        self._names_blanks = bool(re.search("template|blank", image_header, re.IGNORECASE))
        self._is_library_of_congress = "basememename" in map(normalize_header, table.headers)
        self._marks = {
            field: table.dialect.decimal or shown_mark(table.sampled(self.columns.get(field)))
            for field in ("votes", "views")
        }
        require_unrounded(table.sampled(self.columns.get("meme_id")), table.file)

    @property
    def names_memes(self) -> bool:
        return not self.columns.keys().isdisjoint({"meme_id", *TEXT_FIELDS, *_IMAGE_FIELDS})

    def identify(self, row: Row) -> tuple[str, str | None, str | None]:
        """Returns the row's id, its spare id, and the path or URL of its image; of two, the finished one."""
        cells = self._cells(row)
        image = _image(cells)
        return *self._ids(cells), image and str(image)  # without an embedded image's bytes

    def describe(self, row: Row) -> tuple[str | None, str | None]:
        """Returns the template and the caption that a row names, if it has any that can be read."""
        if self.columns.keys().isdisjoint({"template", *TEXT_FIELDS}):
            return None, None
        try:
            cells = self._cells(row)
            return cells.get("template"), " ".join(self._boxes(cells) or []) or None
        except (RowError, InputError):
            return None, None

    def entry(self, row: Row) -> Entry:
        return self._entry(row, self._cells(row))

    def finished_entry(self, row: Row) -> Entry:
        cells = self._cells(row)
        entry = self._entry(row, cells)
        image = _image(cells)
        if not image:
            raise RowError("it names no image")
        entry = {FILE: str(image)} | entry | {FINISHED: True, "_known_by_file": "meme_id" not in cells}
        if "rendered" in cells:  # the other image, if it names one, is a true blank
            return entry
        return entry | {
            "template": entry["template"] if "template" in cells else None,
            "template_url": None,
            "rendered_url": entry["template_url"] or entry["rendered_url"],
            "_template_file": None,
            "_rendered_file": entry["_template_file"],
        }

    def _entry(self, row: Row, cells: Mapping[str, str]) -> Entry:
        boxes = self._boxes(cells)
        is_empty = not boxes and cells.keys().isdisjoint(_ANY_FIELDS - {"boxes"})
        if is_empty and (self._needs_content or "meme_id" not in cells):
            raise RowError("it has no caption, template or image")
        meme_id, spare_id = self._ids(cells)
        entry: Entry = {
            self._further[header]: str(cell) for header, cell in row.cells.items() if header in self._further
        }
        return entry | {
            "meme_id": meme_id,
            "template": _template_name(cells),
            "template_url": cells.get("image_url"),
            "boxes": boxes,
            "rendered_url": cells.get("rendered_url"),
            "votes": parse_count(cells.get("votes", ""), "votes", self._marks["votes"]),
            "views": parse_count(cells.get("views", ""), "views", self._marks["views"]),
            "synthetic": parse_flag(cells.get("synthetic", ""), "synthetic"),
            "_file": self._file,
            "_line": row.line,
            "_folder": self._folder,
            "_spare_id": spare_id,
            "_in_halves": "upper" in cells or "lower" in cells,
            "_template_file": cells.get("image"),
            "_is_blank": self._names_blanks or "rendered" in cells,
            "_rendered_file": cells.get("rendered"),
        }

    def _ids(self, cells: Mapping[str, str]) -> tuple[str, str | None]:
        """Returns the row's id, or else two made from its content, which are the same with and without `finished`.

        The first knows an image by its name alone, and the spare one by its whole path.
        """
        if "meme_id" in cells:
            return parse_id(cells["meme_id"]), None
        image = _image(cells)
        if isinstance(image, Embedded):  # whose path need not differ from other images'
            return content_id(cells.get("template"), self._boxes(cells), image.sha256), None
        if not self._has_content:
            if not image:
                raise RowError("it has no id")
            return content_id(None, None, image), None
        boxes = self._boxes(cells)
        rendered = cells.get("rendered", cells.get("rendered_url"))
        own = content_id(_template_name(cells), boxes, rendered)
        return own, content_id(cells["image"], None, own) if "image" in cells else None

    def _cells(self, row: Row) -> dict[str, str]:
        """Returns the row's filled cells by field. A URL or a file name moves to the field that is meant for it."""
        if row.problem:
            raise RowError(row.problem)
        cells = {field: row.cells[header] for field, header in self.columns.items() if header in row.cells}
        if "image" not in self.columns and IMAGE_ENDING.search(cells.get("template", "")):
            cells["image"] = cells.pop("template")
        for field in cells.keys() & {"image", "rendered"}:
            nested = parse_nested(cells[field]) if cells[field].startswith("{") else None
            if nested:
                cells[field] = cell_text(nested)  # an embedded image, as pandas writes one to CSV
            if "://" in cells[field] and not isinstance(cells[field], Embedded):
                cells[f"{field}_url"] = cells.pop(field)
        for field, cell in cells.items():
            if field in _NAME_FIELDS:
                checked_name(cell, field)
            if isinstance(cell, Embedded) and field not in ("image", "rendered"):
                raise RowError(f"its {field} holds bytes that are not UTF-8 text; check --column")
        return cells

    def _boxes(self, cells: Mapping[str, str]) -> list[str] | None:
        if "boxes" in cells:
            return parse_boxes(cells["boxes"])
        for field in cells.keys() & TEXT_FIELDS:
            self._require_text(field, cells[field])
        boxes = [cells["caption"]] if "caption" in cells else [cells.get("upper", ""), cells.get("lower", "")]
        if self._is_library_of_congress:
            boxes = ["" if box == "-" else box for box in boxes]
        return boxes_of_caption(boxes[0]) if "caption" in cells else checked_boxes(boxes)

    def _require_text(self, field: str, cell: str) -> None:
        """Refuses the whole table. To reject such rows would lose every caption that has a link or a hashtag."""
        if is_structured(cell):
            header = self.columns[field]
            raise InputError(
                f"In {self._file}, {header!r} holds structured data where a caption should be: {quoted(cell)}. Export "
                f"it as plain text, name the part that is the caption with --column {field}={header}.KEY, or go "
                f"without it with --column {field}="
            )


def _image(cells: Mapping[str, str]) -> str | None:
    return next((cells[field] for field in _IMAGE_FIELDS if field in cells), None)


def _template_name(cells: Mapping[str, str]) -> str | None:
    if "template" in cells:
        return parse_id(cells["template"])
    image = cells.get("image") or cells.get("image_url")
    return _stem(str(image)) if image else None


@lru_cache(maxsize=2**14)
def _stem(path: str) -> str:
    return PurePosixPath(path.replace("\\", "/")).stem
