"""Finds the meme that each row of labels is about: by its id, or else by its image's file."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.errors import InputError, quoted, suggest
from .label_checks import Contradiction, contradictions
from .label_columns import find_other_columns, with_other_columns
from .label_files import ChoiceError, LabelRow
from .meme_fields import TEXT_FIELDS
from .meme_files import MemeFiles
from .memes import Corpus
from .rejects import Reject
from .schema import FILE

_COLUMNS_OF = {"image": ("image", "rendered", "image_url", "rendered_url"), "caption": TEXT_FIELDS}


@dataclass(frozen=True)
class Matched:
    rows: list[LabelRow]
    """Those with a meme, under its id in the workspace."""
    unknown: list[str]
    """The ids or files that no meme has."""
    rejects: list[Reject]
    by_file: bool


def match_memes(corpus: Corpus, rows: Sequence[LabelRow], id_prefix: str, chosen: Mapping[str, str]) -> Matched:
    """A row gets a meme only if nothing in it contradicts that meme. If most do, the ids are not the memes'."""
    if "{" in id_prefix:
        rows = [_with_own_prefix(row, id_prefix) for row in rows]
        id_prefix = ""
    memes = corpus.read([FILE, "rendered_id"])
    _require_no_meme_as_header(memes, rows, id_prefix, chosen.get("meme_id"))
    files = MemeFiles(memes.filter(pc.starts_with(memes["meme_id"], id_prefix)))
    matched = _by_id_or_file(_with_ids_in_workspace(rows, memes, id_prefix), memes, files)
    others = find_other_columns(corpus, matched.rows, chosen)
    checked = with_other_columns(matched.rows, others)
    wrong = contradictions(corpus, checked, files)
    if len(wrong) > len(checked) / 2:
        raise _other_memes(checked, wrong, others)
    return replace(
        matched,
        rows=[row for place, row in enumerate(matched.rows) if place not in wrong],
        rejects=[*matched.rejects, *(matched.rows[place].rejected(str(why)) for place, why in wrong.items())],
    )


def _with_own_prefix(row: LabelRow, pattern: str) -> LabelRow:
    """Fills in each `{HEADER}` of the prefix from the row, as for a table that has one id for a meme's translations."""

    def cell(found: re.Match[str]) -> str:
        if found[1] not in row.row.cells:
            raise InputError(
                f"{row.file}, line {row.row.line}: --id-prefix needs {found[1]!r}, which the row lacks. "
                f"{suggest(found[1], row.row.cells)}"
            )
        return row.row.cells[found[1]]

    prefix = re.sub(r"\{([^{}]+)}", cell, pattern)
    return replace(row, meme_id=prefix + row.meme_id, spare_id=row.spare_id and prefix + row.spare_id)


def _require_no_meme_as_header(memes: pa.Table, rows: Sequence[LabelRow], id_prefix: str, header: str | None) -> None:
    is_an_id = header and pc.any(pc.equal(memes["meme_id"], id_prefix + header)).as_py()
    if is_an_id and rows and not any(row.meme_id == header for row in rows):
        raise InputError(
            f"{rows[0].file} has no header: {quoted(str(header))} is a meme's id. Add a line above it that names the "
            "columns, such as id and label."
        )


def _with_ids_in_workspace(rows: Sequence[LabelRow], memes: pa.Table, id_prefix: str) -> Sequence[LabelRow]:
    spare = {id_prefix + row.spare_id for row in rows if row.spare_id}
    if spare:
        taken = set(memes["meme_id"].filter(pc.is_in(memes["meme_id"], pa.array(spare))).to_pylist())
        rows = [
            replace(row, meme_id=str(row.spare_id)) if f"{id_prefix}{row.spare_id}" in taken else row for row in rows
        ]
    return [replace(row, meme_id=id_prefix + row.meme_id) for row in rows] if id_prefix else rows


def _by_id_or_file(rows: Sequence[LabelRow], memes: pa.Table, files: MemeFiles) -> Matched:
    if len(files):
        rows = _with_posts_told_apart(rows, files)
    is_known = pc.is_in(pa.array([row.meme_id for row in rows], pa.string()), memes["meme_id"]).to_pylist()
    known = [row for row, is_there in zip(rows, is_known, strict=True) if is_there]
    others = [row for row, is_there in zip(rows, is_known, strict=True) if not is_there]
    # Where a table's own ids are in use, an unknown one is no reason to take a meme that happens to have its file name.
    if len(files) and any(row.image for row in others) and not any(row.has_own_id for row in known):
        found = _by_file(others, files)
        return replace(found, rows=[*known, *found.rows])
    return Matched(known, list(dict.fromkeys(row.meme_id for row in others)), [], by_file=False)


def _with_posts_told_apart(rows: Sequence[LabelRow], files: MemeFiles) -> list[LabelRow]:
    """The images of one post share its id, and `import` made a meme of each. Their files tell which."""
    images = defaultdict(set)
    for row in rows:
        images[row.meme_id].add(row.image)
    told_apart = []
    for row in rows:
        ids = files.ids_of(row.image) if row.image and len(images[row.meme_id]) > 1 else []
        told_apart.append(replace(row, meme_id=ids[0]) if len(ids) == 1 else row)
    return told_apart


def _by_file(rows: Sequence[LabelRow], files: MemeFiles) -> Matched:
    matched = []
    unmatched = []
    rejects = []
    for row in rows:
        ids = files.ids_of(row.image or "")
        if len(ids) == 1:
            matched.append(replace(row, meme_id=ids[0]))
        elif ids:
            rejects.append(
                row.rejected(f"{len(ids):,} memes have the file {quoted(str(row.image))}; give its folder too")
            )
        else:
            unmatched.append(row)

    unknown = dict[str, None]()
    repeats = []
    ids_by_content = files.ids_by_content([(row.file, row.image or "") for row in unmatched])
    for row, meme_id in zip(unmatched, ids_by_content, strict=True):
        if meme_id:
            repeats.append(replace(row, meme_id=meme_id))
        else:
            unknown[row.image or row.meme_id] = None
    return _with_repeats_rejected(Matched(matched, list(unknown), rejects, by_file=True), repeats)


def _with_repeats_rejected(matched: Matched, repeats: Sequence[LabelRow]) -> Matched:
    """`import` makes one meme of an image that a folder has twice. The `repeats` are the rows of its other paths.

    If they give it another label, its own row is rejected too.
    """
    disputed = _with_two_labels([*matched.rows, *repeats]) & {row.meme_id for row in repeats}
    disputed_rows = [row for row in matched.rows if row.meme_id in disputed]
    rejects = list(matched.rejects)
    for row in [*disputed_rows, *repeats]:
        cause = "has another label under another path" if row.meme_id in disputed else "is labelled under another path"
        rejects.append(row.rejected(f"the image {quoted(str(row.image))} {cause}"))
    return replace(matched, rows=[row for row in matched.rows if row.meme_id not in disputed], rejects=rejects)


def _with_two_labels(rows: Sequence[LabelRow]) -> set[str]:
    labels = defaultdict(set)
    for row in rows:
        labels[row.meme_id].add((row.labels, row.score))
    return {meme_id for meme_id, said in labels.items() if len(said) > 1}


def _other_memes(rows: Sequence[LabelRow], wrong: dict[int, Contradiction], others: Mapping[str, str]) -> ChoiceError:
    place = min(wrong)
    row = rows[place]
    field = wrong[place].field
    choices = {}
    if row.has_own_id and row.image:
        image = {"image": others["image"]} if "image" in others else {}
        choices["To find the memes by their image files"] = {"columns": {"meme_id": "", **image}}
    ignored = dict.fromkeys(_COLUMNS_OF.get(field, [field]), "")
    choices[f"If the ids are right, and the {field}s are not"] = {"columns": ignored}
    return ChoiceError(
        f"{len(wrong):,} of {len(rows):,} rows contradict the meme that has their id, so those may be the ids of "
        f"something else, such as a tool's tasks. The first is {row.rejected(str(wrong[place]))}.",
        choices,
    )
