"""Lets offered rows overrule what was guessed of known memes or, with `--replace`, any caption, template or image."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .memes import Corpus
from .revisions import differ, revise
from .schema import FINISHED, INFERRED, MEME, as_shown, is_inferred, look_up, with_columns

_CONTENT = ("boxes", "template", "template_id", "rendered_id")
_GUESSED_TOGETHER = (("boxes",), ("template", "template_id"))
_URLS = {"template_id": "template_url", "rendered_id": "rendered_url"}


def correct(corpus: Corpus, known: pa.Table, offered: pa.Table) -> tuple[pa.Table, int, NDArray[np.bool_]]:
    """Returns what `revise` does, but lets the offered values win. An empty cell changes nothing."""
    given, _, conflicts = revise(MEME.empty_table(), offered)  # rows that contradict each other are still refused
    new = _with_templates_named(corpus, known, given.take(pc.index_in(known["meme_id"], given["meme_id"])))
    settled = {name: pc.coalesce(new[name], known[name]) for name in _CONTENT}
    for image, url in _URLS.items():  # `fetch --again` would go for the old image
        settled[url] = pc.if_else(_is_replaced(known[image], settled[image]), None, known[url])
    if INFERRED in known.column_names:
        settled[INFERRED] = _still_inferred(known[INFERRED], new)
    overruled = with_columns(known, settled)

    changes, added, _ = revise(overruled, given)
    is_changed = np.any([differ(known[name], values) for name, values in settled.items()], axis=0)
    others = overruled.filter(is_changed & ~np.asarray(pc.is_in(known["meme_id"], changes["meme_id"])))
    changes = pa.concat_tables([others, changes], promote_options="default")
    return changes, added, conflicts


def without_outdone_guesses(known: pa.Table, offered: pa.Table) -> pa.Table:
    """Clears the inferred captions and templates of known memes that are offered true ones, so that those win."""
    if INFERRED not in known.column_names or known[INFERRED].null_count == len(known):
        return known
    cleared = {INFERRED: known[INFERRED]}
    for fields in _GUESSED_TOGETHER:
        is_given = pc.or_(pc.is_valid(offered[fields[0]]), pc.is_valid(offered[fields[-1]]))
        true_ids = offered["meme_id"].filter(pc.and_not(is_given, is_inferred(offered, fields[0])))
        is_outdone = pc.and_(is_inferred(known, fields[0]), pc.is_in(known["meme_id"], true_ids))
        for name in fields:
            cleared[name] = pc.if_else(is_outdone, None, known[name])
            cleared[INFERRED] = _not_naming(cleared[INFERRED], name, is_outdone)
    return with_columns(known, cleared)


def corrected_by(known: pa.Table, changes: pa.Table) -> pa.ChunkedArray:
    """Returns the ids of the known memes whose caption, template or image the changes replace."""
    old = known.filter(pc.is_in(known["meme_id"], changes["meme_id"]))
    new = changes.take(pc.index_in(old["meme_id"], changes["meme_id"]))
    old = as_shown(old)
    new = as_shown(new)
    return old["meme_id"].filter(np.any([_is_replaced(old[name], new[name]) for name in _CONTENT], axis=0))


def _is_replaced(old: pa.ChunkedArray, new: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.asarray(pc.and_(differ(old, new), pc.and_(pc.is_valid(old), pc.is_valid(new))), bool)


def _with_templates_named(corpus: Corpus, known: pa.Table, new: pa.Table) -> pa.Table:
    """Gives a meme that moves to another template by name alone that template's image. An unknown name only renames."""
    moves = differ(known["template"], new["template"]) & np.asarray(pc.is_null(new["template_id"]))
    moves &= np.asarray(pc.and_(pc.is_valid(new["template"]), pc.is_null(new[FINISHED])))
    if not moves.any():
        return new
    pairs = corpus.read(["template", "template_id"]).drop_null()
    images = pairs.group_by("template").aggregate([("template_id", "distinct")]).to_pydict()
    by_name = {name: ids[0] for name, ids in zip(*images.values(), strict=True) if len(ids) == 1}
    return with_columns(new, {"template_id": pc.if_else(moves, look_up(new["template"], by_name), new["template_id"])})


def _still_inferred(cells: pa.ChunkedArray, new: pa.Table) -> pa.ChunkedArray:
    for name in _CONTENT:
        cells = _not_naming(cells, name, pc.is_valid(new[name]))
    return cells


def _not_naming(cells: pa.ChunkedArray, field: str, where: pa.ChunkedArray) -> pa.ChunkedArray:
    """Takes a field out of some of the cells of `INFERRED`."""
    others = pc.utf8_trim_whitespace(pc.replace_substring_regex(cells, rf"\b{field}\b ?", ""))
    cells = pc.if_else(where, others, cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)
