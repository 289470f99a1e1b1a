"""import --dry-run: how a source is understood. It is read in this process, and nothing is written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.rejects import Reject
from ...corpus.schema import FILE, FINISHED
from ...corpus.sources.entries import ENTRY, Source
from ...corpus.sources.finder import ImageFinder
from ...corpus.sources.linking import IMAGES, locate_images, with_embedded_stored
from ...storage.errors import quoted, some_of
from .reading import require_chosen_columns, tables_of
from .settings import ImportSettings

_SHOWN = 5
_FIELDS_SHOWN = {
    **{name: name for name in ("meme_id", "template", "boxes", "votes", "views", FILE)},
    "_template_file": "image",
    "template_url": "image_url",
    "_rendered_file": "rendered",
    FINISHED: "finished",
}


@dataclass
class Preview:
    """How one source is understood."""

    source: str
    layout: str
    formats: list[str] = field(default_factory=list)
    encodings: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    """The header of each field."""
    further_columns: list[str] = field(default_factory=list)
    rows: int = 0
    first_rows: list[dict[str, Any]] = field(default_factory=list)
    unreadable: int = 0
    first_unreadable: list[str] = field(default_factory=list)
    images_found: int = 0
    images_missing: int = 0
    first_missing: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        facts = {
            "Format": ", ".join(self.formats),
            "Encoding": ", ".join(self.encodings),
            "Columns": ", ".join(f"{name}={quoted(header)}" for name, header in self.columns.items()),
            "Further columns": some_of(self.further_columns, 30),
            "Rows": "\n  ".join([f"{self.rows:,}", *map(_shown, self.first_rows)]),
            "Unreadable rows": "\n  ".join([f"{self.unreadable:,}", *self.first_unreadable]),
            "Images": f"{self.images_found:,} found, {self.images_missing:,} missing",
            "Missing": some_of(self.first_missing),
        }
        lines = (f"{name}: {fact}" for name, fact in facts.items() if fact)
        return "\n".join([f"{self.source} is read as {self.layout}.", *lines, *self.notes])


def preview_source(settings: ImportSettings, source: Source, finder: ImageFinder) -> Preview:
    preview = Preview(str(settings.source), source.layout)
    carried = set[str]()

    def batches() -> Iterator[pa.Table]:
        for reading in (reader() for reader in source.readers):
            preview.columns |= reading.columns
            _add(preview.formats, reading.format)
            _add(preview.encodings, reading.encoding)
            _add(preview.notes, *reading.notes if len(preview.notes) < _SHOWN else ())
            for entries in tables_of(with_embedded_stored(None, reading.entries, ()), preview.source):
                carried.update(image for name in IMAGES.values() for image in entries[name].drop_null().to_pylist())
                _count(preview, entries)
                yield entries

    located = locate_images(batches(), finder)
    require_chosen_columns(settings, preview.columns)
    missing = located.missing + [name for name, file in located.by_template.items() if located.had_folder and not file]
    preview.images_found = len(carried) + len(located.files)
    preview.images_missing = len(missing)
    preview.first_missing = missing[:_SHOWN]
    preview.notes += source.notes
    return preview


def _count(preview: Preview, entries: pa.Table) -> None:
    is_bad = pc.is_valid(entries["_problem"])
    for entry in entries.filter(pc.invert(is_bad))[: _SHOWN - len(preview.first_rows)].to_pylist():
        preview.first_rows.append(
            {name: entry[key] for key, name in _FIELDS_SHOWN.items() if entry.get(key) is not None}
        )
    for entry in entries.filter(is_bad)[: _SHOWN - len(preview.first_unreadable)].to_pylist():
        preview.first_unreadable.append(str(Reject(entry["_file"], entry["_line"], entry["_problem"], "")))
    preview.rows += len(entries)
    preview.unreadable += pc.sum(is_bad).as_py()
    _add(preview.further_columns, *(name for name in entries.column_names[len(ENTRY) :] if name != FILE))


def _add(listed: list[str], *values: str | None) -> None:
    listed[:] = dict.fromkeys([*listed, *filter(None, values)])


def _shown(row: dict[str, Any]) -> str:
    texts = {
        name: f"[{some_of(value)}]" if isinstance(value, list) else quoted(value) if isinstance(value, str) else value
        for name, value in row.items()
    }
    return " ".join(f"{name}={text}" for name, text in texts.items())
