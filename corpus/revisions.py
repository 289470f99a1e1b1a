"""Merges offered rows into the memes that are already known, and finds those that conflict."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .schema import FINISHED, MEME, with_columns

# Their first values stay, so that two sources' names or copies of one image do not take turns.
_KEEPS_FIRST = {"template", "rendered_id"}


def revise(known: pa.Table, offered: pa.Table) -> tuple[pa.Table, int, NDArray[np.bool_]]:
    """Returns the rows to append, how many of them are new memes, and which offered rows conflict.

    `known` has the offered memes that are stored, and no others. A meme's new row has the latest value of each field
    that any of its rows gives.
    """
    rows = pa.concat_tables([known, offered], promote_options="default").combine_chunks()
    # Codes count up in order of appearance, so the known memes are 0 to len(known) - 1.
    meme = rows["meme_id"].to_pandas().factorize()[0]

    rows = _settle_finished(rows, meme, len(known))
    conflicts = _conflicts(rows, meme)
    rows = rows.filter(~conflicts)
    meme = meme[~conflicts]
    merged = pa.table({name: _pick(rows[name], meme, first=name in _KEEPS_FIRST) for name in rows.column_names})
    changed = np.arange(len(merged)) >= len(known)
    for name in merged.column_names:
        changed[: len(known)] |= differ(rows[name][: len(known)], merged[name][: len(known)])
    changes = merged.filter(changed)
    used = [name for name in changes.column_names if name in MEME.names or changes[name].null_count < len(changes)]
    return changes.select(used), len(merged) - len(known), conflicts[len(known) :]


def differ(old: pa.ChunkedArray, new: pa.ChunkedArray) -> NDArray[np.bool_]:
    """Compares two columns. A null differs from any value, and from no other null."""
    unequal = pc.not_equal(_comparable(old), _comparable(new))
    return _true(pc.coalesce(unequal, pc.xor(pc.is_valid(old), pc.is_valid(new))))


def _settle_finished(rows: pa.Table, meme: NDArray[np.intp], known: int) -> pa.Table:
    """Takes a finished image out of the place of its own blank, where an import without `--finished` put it.

    A known meme that has a true blank does not become finished: its vectors were made of that blank.
    """
    is_marked = _true(rows[FINISHED])
    if not is_marked.any():
        return rows
    image = pc.if_else(is_marked, rows["rendered_id"], None)
    url = pc.if_else(is_marked, rows["rendered_url"], None)
    is_mistaken = _true(pc.equal(rows["template_id"], _pick(image, meme, first=True).take(meme)))
    is_mistaken |= _true(pc.equal(rows["template_url"], _pick(url, meme, first=True).take(meme)))
    has_blank = _true(pc.is_valid(rows["template_id"])) & ~is_mistaken & ~is_marked
    settled = {name: pc.if_else(is_mistaken, None, rows[name]) for name in ("template", "template_id", "template_url")}
    settled[FINISHED] = pc.if_else(np.isin(meme, np.flatnonzero(has_blank[:known])), None, rows[FINISHED])
    return with_columns(rows, settled)


def _conflicts(rows: pa.Table, meme: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Flags the rows whose captions or template differ from the first that their meme was given."""
    refused = np.zeros(len(rows), bool)
    while True:
        differs = {}
        is_first = np.zeros(len(rows), bool)
        for name in ("boxes", "rendered_id", "template_id", "template"):
            values = pc.if_else(refused, None, _comparable(rows[name]))
            first = _positions(values, meme, first=True)[meme]
            own = first == np.arange(len(rows))
            is_first |= own
            differs[name] = pc.not_equal(values, values.take(pa.array(first, mask=own | (first < 0))))
        # Finished images stand in for captions, and names for hashes, only where those cannot be compared.
        other_captions = pc.coalesce(differs["boxes"], differs["rendered_id"])
        found = _true(other_captions) | _true(pc.coalesce(differs["template_id"], differs["template"]))
        # A refused row must not set the standard for later ones.
        if not (found & is_first).any():
            return refused | found
        refused |= found & is_first


def _positions(column: pa.ChunkedArray, meme: NDArray[np.intp], *, first: bool) -> NDArray[np.intp]:
    """Returns the row of each meme's first or last value that is not null, or -1."""
    filled = np.flatnonzero(_true(pc.is_valid(column)))
    filled = filled if first else filled[::-1]
    memes, places = np.unique(meme[filled], return_index=True)
    positions = np.full(meme.max(initial=-1) + 1, -1)
    positions[memes] = filled[places]
    return positions


def _pick(column: pa.ChunkedArray, meme: NDArray[np.intp], *, first: bool) -> pa.ChunkedArray:
    positions = _positions(column, meme, first=first)
    return column.take(pa.array(positions, mask=positions < 0))


def _comparable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join(column, "\x1f") if pa.types.is_list(column.type) else column


def _true(flags: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.array(flags.fill_null(False), dtype=bool)
