"""Finds the meme that each row of labels is about: by its id, or else by its image's file."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.errors import quoted
from .label_files import LabelRow
from .rejects import Reject
from .schema import FILE
from .sources.names import folded


@dataclass(frozen=True)
class Matched:
    rows: list[LabelRow]
    """Those with a meme, under its id in the workspace."""
    unknown: list[str]
    """The ids or files that no meme has."""
    rejects: list[Reject]
    by_file: bool


def match_memes(rows: Sequence[LabelRow], memes: pa.Table, id_prefix: str) -> Matched:
    """Matches rows to `memes`, which have a `meme_id` and a `FILE`."""
    spare = {id_prefix + row.spare_id for row in rows if row.spare_id}
    if spare:
        taken = set(memes["meme_id"].filter(pc.is_in(memes["meme_id"], pa.array(spare))).to_pylist())
        rows = [
            replace(row, meme_id=str(row.spare_id)) if f"{id_prefix}{row.spare_id}" in taken else row for row in rows
        ]
    if id_prefix:
        rows = [replace(row, meme_id=id_prefix + row.meme_id) for row in rows]
    is_known = pc.is_in(pa.array([row.meme_id for row in rows], pa.string()), memes["meme_id"]).to_pylist()
    with_files = memes.drop_null().filter(pc.starts_with(pc.field("meme_id"), id_prefix))
    known = [row for row, is_there in zip(rows, is_known, strict=True) if is_there]
    others = [row for row, is_there in zip(rows, is_known, strict=True) if not is_there]
    # Where a table's own ids are in use, an unknown one is no reason to take a meme that happens to have its file name.
    if len(with_files) and any(row.image for row in others) and not any(row.has_own_id for row in known):
        found = _by_file(others, with_files)
        return replace(found, rows=[*known, *found.rows])
    return Matched(known, list(dict.fromkeys(row.meme_id for row in others)), [], by_file=False)


def _by_file(rows: Sequence[LabelRow], memes: pa.Table) -> Matched:
    by_name = defaultdict(list)
    for meme in memes.to_pylist():
        steps = _steps(meme[FILE])
        by_name[steps[-1]].append((steps, meme["meme_id"]))
    matched = []
    unknown = dict[str, None]()
    rejects = []
    for row in rows:
        steps = _steps(row.image or "")
        # Either path may start further up, but `test/1.jpg` is never `train/1.jpg`.
        fitting = [
            (theirs, each) for theirs, each in by_name[steps[-1]] if theirs[-len(steps) :] == steps[-len(theirs) :]
        ]
        ids = [each for theirs, each in fitting if theirs == steps] or [each for _, each in fitting]
        if len(ids) == 1:
            matched.append(replace(row, meme_id=ids[0]))
        elif ids:
            rejects.append(
                row.rejected(f"{len(ids):,} memes have the file {quoted(str(row.image))}; give its folder too")
            )
        else:
            unknown[row.image or row.meme_id] = None
    return Matched(matched, list(unknown), rejects, by_file=True)


def _steps(path: str) -> list[str]:
    return posixpath.normpath(folded(path).replace("\\", "/")).split("/")
