"""Memes that were taken apart, and the files that they are written to."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...analysis.templates.names import Names, file_stem
from ...corpus.images import file_ending
from ...corpus.position_files import read_position_file
from ...corpus.positions import Position
from ...corpus.schema import INFERRED, tidy_boxes
from ...storage.files import find_file
from ...storage.tables import Dialect, csv_text
from ...storage.workspace import write_file
from ..verdicts import Judged

ALONE = "no blank: no other meme has its picture"


@dataclass(frozen=True, eq=False)
class Template:
    name: str
    blank: bytes
    positions: Sequence[Position]


@dataclass(frozen=True)
class MemeParts:
    id: str
    file: str
    template: Template | None = None
    boxes: list[str] | None = None
    inferred: str = ""
    """The fields that a machine filled in."""
    problem: str | None = None
    """Why its image could not be used."""


def memes_of(judged: Judged, templates: Mapping[Template, Mapping[str, list[str] | None]]) -> list[MemeParts]:
    """Returns what each judged meme is made of. `templates` has the captions of each one's memes, by their image."""
    in_family = {image: (template, boxes) for template, own in templates.items() for image, boxes in own.items()}
    memes = []
    for verdict in judged.verdicts:
        name = verdict.entry.name
        image = verdict.entry.image
        if verdict.problem:
            memes.append(MemeParts(name, name, problem=verdict.problem))
            continue
        template, boxes = in_family.get(image, (None, tidy_boxes(judged.outlines[image].boxes)))
        fields = {"template": template, "template_id": template, "boxes": boxes}
        inferred = " ".join(field for field, value in fields.items() if value)
        memes.append(MemeParts(name, name, template, boxes, inferred))
    return memes


def templates_of(memes: Sequence[MemeParts]) -> list[Template]:
    return list(dict.fromkeys(meme.template for meme in memes if meme.template))


def write_folder(out: str, memes: Sequence[MemeParts]) -> None:
    """Writes blanks/, positions.csv and memes.csv, as `import` and `positions` read them."""
    paths = _write_blanks(out, templates_of(memes))
    positions = [
        (template.name, number, *position)
        for template in paths
        for number, position in enumerate(template.positions, 1)
    ]
    _write_table(f"{out}/positions.csv", ["template", "box", *Position._fields], positions)
    rows = [
        (
            meme.file,
            meme.template and meme.template.name,
            json.dumps(meme.boxes or [], ensure_ascii=False),
            meme.template and paths[meme.template],
            meme.id,
            meme.inferred,
            meme.problem or (None if meme.template else ALONE),
        )
        for meme in memes
    ]
    _write_table(f"{out}/memes.csv", ["file", "template", "boxes", "template_image", "id", INFERRED, "note"], rows)


def positions_beside(references: str) -> dict[str, list[Position]]:
    """Returns, by template, the positions that belong to a folder of blanks which `write_folder` wrote."""
    out, _, folder = references.rpartition("/")
    table = f"{out}/positions.csv"
    if folder != "blanks" or not find_file(table):
        return {}
    typed, _ = read_position_file(table, {}, "shares", Dialect())
    return {name: [box.in_shares((1, 1)) for box in boxes] for name, boxes in typed.items()}


def _write_blanks(out: str, templates: Sequence[Template]) -> dict[Template, str]:
    paths = {}
    stems = Names()
    for template in templates:
        stem = stems.take(file_stem(template.name))
        paths[template] = f"blanks/{stem}.{file_ending(template.blank)}"
        write_file(f"{out}/{paths[template]}", template.blank)
    return paths


def _write_table(url: str, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    write_file(url, csv_text(headers, rows).encode(errors="backslashreplace"))
