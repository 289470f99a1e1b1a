"""The templates and captions that identification infers for memes that are only a finished image."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from ..corpus.schema import INFERRED, inferred_too, tidy_boxes
from .families import default_name, family_names, family_of, known_templates
from .templates.families import Family
from .verdicts import Judged

COLUMNS = ["template", "template_id", "boxes", INFERRED]
"""The columns of the corpus that `inferred_rows` reads."""


def inferred_rows(
    judged: Judged, memes: pa.Table, make_blanks: Callable[[Sequence[Family]], list[str]]
) -> list[dict[str, Any]]:
    """Returns a row for each judged meme that lacks a template or a caption, with what it gets, marked as inferred.

    `make_blanks` stores a blank for each family that has none, and returns their ids.
    """
    names = family_names(judged)
    known = {meme["meme_id"]: meme for meme in memes.to_pylist()}
    entries = [each.entry for each in judged.verdicts if each.entry.image in judged.outlines]
    bare = {entry for entry in entries if not (known[entry.name]["template_id"] or known[entry.name]["template"])}
    blanks = _blanks(judged, {family_of(judged, entry.image) for entry in bare}, make_blanks)

    rows = []
    for entry in entries:
        meme = known[entry.name]
        fields: dict[str, Any] = {}
        if entry in bare:
            family = family_of(judged, entry.image)
            fields["template"] = names.get(entry.image, default_name(family))
            fields["template_id"] = blanks[family]
        if not meme["boxes"] and entry.template is None:
            boxes = tidy_boxes(judged.outlines[entry.image].boxes)
            if boxes:
                fields["boxes"] = boxes
        if fields:
            rows.append(fields | {"meme_id": entry.name, INFERRED: inferred_too(meme, fields)})
    return rows


def _blanks(judged: Judged, wanted: set[str], make_blanks: Callable[[Sequence[Family]], list[str]]) -> dict[str, str]:
    """Returns the id of each wanted family's blank: a known one, or else a new one."""
    known = {family: template_id for family, (_, template_id) in known_templates(judged).items()}
    images = defaultdict(list)
    for image in judged.outlines:
        images[family_of(judged, image)].append(image)
    lacking = sorted(wanted - known.keys())
    made = make_blanks([Family.of(images[family], judged) for family in lacking])
    return known | dict(zip(lacking, made, strict=True))
