"""Images with what is written beside them: sidecar files, a metadata table, and the names of their folders."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...storage.archives import FileReader, Member, files_in, in_stored_order
from ...storage.errors import InputError, quoted
from ...storage.files import File
from ...storage.tables import Dialect, Row, Sheet, Table, clean_text, open_table
from ...storage.tables.cells import row_of, without_surrogates
from ...storage.tables.columns import Fields
from ...storage.tables.limits import MAX_TEXT_BYTES, check_bytes
from ...storage.tables.reader import table_of_sheet
from ...storage.text import decode
from ..meme_fields import MEME_FIELDS
from ..schema import FILE
from ..splits import split_of_path
from .entries import Folder
from .names import archive_names, composed, image_names

METADATA = re.compile(r"(^|/)metadata\.(csv|jsonl|parquet)$")

_METADATA_FIELDS = {"image": ("file_name", "image_file_name", *MEME_FIELDS["image"])}
# The column that each sidecar fills, by its ending. JSON brings its own, and the later ones win.
_SIDECARS = {".json": "json", ".cls": "label", ".caption": "caption", ".text": "caption", ".txt": "caption"}
_NOT_DONE = r"(un|no|not|to)[-_ ]?(label+(ed|s)?|sort(ed)?|classif(y|ied)|annotated?|assigned)"
_NO_CLASS = re.compile(rf"_*{_NOT_DONE}([-_ ].*)?|_trash", re.IGNORECASE)
_YOLO_BOXES = re.compile(r"(\d+( [01]\.\d+){4,}\s*)+")  # an object detector's labels lie in such files too


@dataclass(frozen=True)
class Sample:
    """An image and what is written about it."""

    name: str
    image: File
    sidecars: Sequence[File] = ()
    listed: Row | None = None
    """Its row in a metadata table. If that row has a problem, `image` is the table."""


def with_sidecars(files: Mapping[str, File]) -> list[Sample]:
    """Returns each image with its sidecars: those of `1.jpg` are named as `1.txt` or `1.jpg.txt` is."""
    sidecars: defaultdict[str, list[File]] = defaultdict(list)
    for ending in _SIDECARS:
        for name, file in files.items():
            if name.lower().endswith(ending):
                sidecars[_key(name[: -len(ending)], file)].append(file)

    def beside(name: str) -> list[File]:
        keys = dict.fromkeys(_key(stem, files[name]) for stem in (posixpath.splitext(name)[0], name) if sidecars)
        return [file for key in keys for file in sidecars.get(key, ())]

    return [Sample(without_surrogates(name), files[name], beside(name)) for name in image_names(files)]


def _key(stem: str, file: File) -> str:
    """In a tar, as WebDataset has it, words after a dot are part of the ending: `1.caption.txt`."""
    is_in_tar = isinstance(file, Member) and not file.archive.lower().endswith(".zip")
    return composed(re.sub(r"(?<=[^/])(\.[a-z_]+)+$", "", stem) if is_in_tar else stem)


def samples_in(files: Mapping[str, File], chosen: Mapping[str, str], dialect: Dialect) -> list[Sample]:
    """Returns a sample for each row of a metadata table, and one for each image that no row names."""
    samples = with_sidecars(files)
    by_name = {composed(sample.name): sample for sample in samples} | {sample.name: sample for sample in samples}
    own_choice = {field: header for field, header in chosen.items() if field in _METADATA_FIELDS}
    listed = []
    for name in filter(METADATA.search, files if samples else ()):
        table = open_table(files[name], _METADATA_FIELDS, own_choice, dialect=dialect)
        for row in table.rows if table.columns else ():
            written = row.cells.pop(table.columns["image"], "")
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), written.replace("\\", "/")))
            sample = by_name.get(path) or by_name.get(composed(path))
            if sample and not row.problem:
                listed.append(replace(sample, listed=row.without_bytes()))
            else:
                problem = row.problem or f"the image {quoted(written)} was not found"
                listed.append(Sample(path, files[name], listed=replace(row.without_bytes(), problem=problem)))
    named = {sample.image for sample in listed}
    return listed + [sample for sample in samples if sample.image not in named]


def shards_in(folder: Folder) -> dict[str, File]:
    if folder.is_archive or image_names(folder.files):
        return {}
    return {name: folder.files[name] for name in archive_names(folder.files)}


def samples_in_shard(name: str, shard: File, chosen: Mapping[str, str], dialect: Dialect) -> list[Sample]:
    members = files_in(shard.url)
    if members is None:
        raise InputError(f"{shard.url} is no zip or tar archive. Copy it again, or take it out of the folder.")
    samples = samples_in(members, chosen, dialect)
    if not samples and members:
        raise InputError(f"{shard.url} holds no images. To read its tables, name it.")
    return [replace(sample, name=f"{name}/{sample.name}") for sample in samples]


def class_of(name: str, split: str | None) -> str | None:
    """Returns the folder that an image lies in, or the one above it if that is its split. `_unlabeled` is none."""
    folders = [step for step in name.split("/")[:-1] if step != split and not archive_names([step])]
    return folders[-1] if folders and not any(map(_NO_CLASS.fullmatch, folders)) else None


def splits_of(names: Sequence[str]) -> list[str | None]:
    """Returns the split that each image's folders or shard name. Where only some do, `dev` is more likely a class."""
    splits = [split_of_path(name.rpartition("/")[0]) for name in names]
    is_divided = all(split or "/" not in name for name, split in zip(names, splits, strict=True))
    return splits if is_divided else [None] * len(names)


def sample_rows(samples: Sequence[Sample], dialect: Dialect, notes: list[str]) -> list[Row]:
    """Returns what is written about each sample, with its image's path in the column `FILE`."""
    with FileReader() as reader:
        sidecars = in_stored_order({file for sample in samples for file in sample.sidecars})
        said = {file: _read_sidecar(reader, file, dialect, notes) for file in sidecars}
    rows = []
    for sample in samples:
        parts = [*(said[file] for file in sample.sidecars), *filter(None, [sample.listed])]
        cells = {header: cell for part in parts for header, cell in part.cells.items()} | {FILE: sample.name}
        faulty = next((part for part in parts if part.problem), Row(0, {}))
        rows.append(Row(faulty.line, cells, faulty.problem))
    return rows


def sample_table(url: str, rows: Sequence[Row], fields: Fields, chosen: Mapping[str, str], dialect: Dialect) -> Table:
    """Finds the fields among rows from `sample_rows`. They may lack a column that was chosen."""
    sheet = Sheet("", list(dict.fromkeys(header for row in rows for header in row.cells)), iter(rows))
    own = {"image": FILE, "rendered": ""}
    return table_of_sheet(url, sheet, fields, {**chosen, **own}, chosen.keys() - own.keys(), dialect)


def _read_sidecar(reader: FileReader, file: File, dialect: Dialect, notes: list[str]) -> Row:
    header = _SIDECARS[posixpath.splitext(file.name)[1].lower()]
    try:
        check_bytes(file, file.size, MAX_TEXT_BYTES)
        text = decode(reader.read(file), file.url, dialect.encoding)
        notes += [] if notes else text.notes
        said = clean_text(text.start())
        said = "" if _YOLO_BOXES.fullmatch(said) else said
        value = json.loads(said) if header == "json" and said else said
        return row_of(0, value if isinstance(value, dict) else {header: value})
    except InputError as error:
        return Row(0, {}, str(error))
    except (ValueError, RecursionError):
        return Row(0, {}, f"{quoted(file.name)} is not valid JSON")
