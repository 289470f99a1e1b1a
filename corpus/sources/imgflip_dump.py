"""The ImgFlip575K dump: `memes/NAME.json`, `templates/NAME.json` and `templates/img/NAME.jpg`."""

import json
import posixpath
from collections.abc import Iterator
from contextlib import suppress

from ...storage.errors import InputError, RowError
from ...storage.tables import Row, clean_text, open_table, read_text
from ...storage.tables.values import parse_count
from .entries import Entry
from .table import parse_boxes, rejected_entry


def read_dump_file(url: str) -> Iterator[Entry]:
    folder, name = posixpath.split(url)
    template = {
        "template": name.removesuffix(".json"),
        "template_url": _template_url(f"{posixpath.dirname(folder)}/templates/{name}"),
    }
    try:
        rows = open_table(url, {}).rows
    except InputError as error:  # one bad file costs one template
        yield {"_file": url, "_problem": str(error), "_row": "{}"}
        return
    for row in rows:
        try:
            yield _entry(row) | template | {"_file": url, "_line": row.line}
        except RowError as error:
            yield rejected_entry(url, row, str(error))


def _entry(row: Row) -> Entry:
    try:
        metadata = {key: str(value) for key, value in json.loads(row.cells["metadata"]).items() if value is not None}
        meme_id = posixpath.basename(row.cells["post"].rstrip("/"))
    except (KeyError, ValueError, AttributeError, RecursionError):
        raise RowError(row.problem or "it lacks the post or metadata of an ImgFlip575K meme") from None
    return {
        "meme_id": meme_id,
        "boxes": parse_boxes(row.cells.get("boxes", "[]")),
        "rendered_url": row.cells.get("url"),
        "votes": parse_count(metadata.get("img-votes", ""), "votes"),
        "views": parse_count(metadata.get("views", ""), "views"),
        **{key: clean_text(metadata[key]) for key in ("title", "author") if key in metadata},
    }


def _template_url(description: str) -> str | None:
    with suppress(InputError, ValueError, KeyError, TypeError, RecursionError):
        return str(json.loads(read_text(description))["template_url"])
    return None
