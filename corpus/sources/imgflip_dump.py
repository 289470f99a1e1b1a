"""The ImgFlip575K dump: `memes/NAME.json`, `templates/NAME.json` and `templates/img/NAME.jpg`."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ...storage.archives import require_few_tables
from ...storage.errors import InputError, RowError
from ...storage.files import File
from ...storage.tables import Row, clean_text, open_table, read_text
from ...storage.tables.numbers import parse_count
from .boxes import parse_boxes
from .entries import Entry, Folder, Reader, Reading, ReadOptions, Source, rejected_entry
from .names import image_names
from .table import checked_name


def open_dump(folder: Folder, options: ReadOptions) -> Source | None:
    wrapper = "(?:[^/]+/)?" if folder.is_archive else ""  # as GitHub packs a repository
    pattern = re.compile(rf"({wrapper}(?:dataset/)?)memes/([^/]+\.json)")
    dump = list(filter(None, map(pattern.fullmatch, folder.files)))
    if not dump:
        return None
    root = dump[0][1]
    if any(name.startswith(f"{root}memes/") for name in image_names(folder.files)):  # whose sidecars those are
        return None
    if options.finished:
        raise InputError(
            f"{folder.url} is an ImgFlip575K dump, whose images are blank templates. Leave --finished out."
        )
    require_few_tables([folder.files[match[0]] for match in dump])
    readers: list[Reader] = [
        partial(_read, folder.files[match[0]], folder.files.get(f"{match[1]}templates/{match[2]}")) for match in dump
    ]
    blanks = f"{root}templates/img/"
    images = {name.removeprefix(blanks): file for name, file in folder.files.items() if name.startswith(blanks)}
    return Source("an ImgFlip575K dump", readers, images=Folder(f"{folder.url}/{blanks[:-1]}", images))


def _read(memes: File, description: File | None) -> Reading:
    return Reading(_entries(memes, description))


def _entries(memes: File, description: File | None) -> Iterator[Entry]:
    template = {"template": memes.name.removesuffix(".json"), "template_url": _template_url(description)}
    try:
        rows = list(open_table(memes, {"post": ["post"]}).rows)
    except InputError as error:  # one bad file costs one template
        yield {"_file": memes.url, "_problem": str(error), "_row": "{}"}
        return
    for row in rows:
        try:
            yield _entry(row) | template | {"_file": memes.url, "_line": row.line}
        except RowError as error:
            yield rejected_entry(memes.url, row, str(error))


def _entry(row: Row) -> Entry:
    try:
        metadata = {key: str(value) for key, value in json.loads(row.cells["metadata"]).items() if value is not None}
        meme_id = posixpath.basename(row.cells["post"].rstrip("/"))
    except (KeyError, ValueError, AttributeError, RecursionError):
        raise RowError(row.problem or "it lacks the post or metadata of an ImgFlip575K meme") from None
    return {
        "meme_id": checked_name(meme_id, "id"),
        "boxes": parse_boxes(row.cells.get("boxes", "[]")),
        "rendered_url": row.cells.get("url"),
        "votes": parse_count(metadata.get("img-votes", ""), "votes"),
        "views": parse_count(metadata.get("views", ""), "views"),
        **{key: clean_text(metadata[key]) for key in ("title", "author") if key in metadata},
    }


def _template_url(description: File | None) -> str | None:
    with suppress(InputError, ValueError, KeyError, TypeError, RecursionError):
        return clean_text(str(json.loads(read_text(description))["template_url"])) if description else None
    return None
