"""Settles the ids of entries whose source gave none, so that one meme gets one id, and two memes get two."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..memes import Corpus
from ..schema import FILE, ID_LENGTH, INFERRED, captions, is_inferred, with_columns


def removed_ids(corpus: Corpus, prefix: str) -> pa.ChunkedArray:
    """Returns the removed memes' ids as a source with this prefix would give them."""
    removed = corpus.amendments.removed
    return pc.utf8_slice_codeunits(removed.filter(pc.starts_with(removed, prefix)), len(prefix))


def with_earlier_spare_ids(corpus: Corpus, entries: pa.Table, prefix: str) -> pa.Table:
    """Gives their spare ids to the entries that have had them before."""
    spare = _prefixed(prefix, entries["_spare_id"])
    known = corpus.look_up(spare.drop_null(), [])["meme_id"]
    return _with_spare_ids(entries, pc.or_(pc.is_in(spare, known), pc.is_in(spare, corpus.amendments.removed)))


def with_distinct_ids(entries: pa.Table) -> pa.Table:
    """Gives their spare ids to the entries that have an earlier one's id, and another image or caption."""
    if entries["_spare_id"].null_count == len(entries):
        return entries
    ids = pc.if_else(pc.is_null(entries["_problem"]), entries["meme_id"], None)
    first = pc.index_in(ids, ids, skip_nulls=True)
    contents = (entries["template_id"], entries["rendered_id"], captions(entries["boxes"]))
    differs = np.any([pc.not_equal(each, each.take(first)).fill_null(False) for each in contents], axis=0)
    return _with_spare_ids(entries, pa.array(differs))


def ids_in_workspace(corpus: Corpus, entries: pa.Table, prefix: str) -> pa.ChunkedArray:
    """Returns the entries' ids. A finished image takes that of the meme which it already is, removed or not."""
    ids = _prefixed(prefix, entries["meme_id"])
    by_file = entries["_known_by_file"].fill_null(False)
    if not pc.any(by_file).as_py():
        return ids
    known = corpus.read(["rendered_id", "boxes", FILE, INFERRED])
    known = known.filter(pc.starts_with(known["meme_id"], prefix))
    # An id that is made from a row's content changes when its caption is added, and that must not make a second meme.
    earlier = known.take(pc.index_in(_files(entries), _files(known), skip_nulls=True))
    fits = pc.equal(captions(earlier["boxes"]), captions(entries["boxes"])).fill_null(True)
    fits = pc.or_(fits, is_inferred(earlier, "boxes"))
    is_new = pc.and_(by_file, pc.invert(pc.is_in(ids, known["meme_id"])))
    ids = pc.coalesce(pc.if_else(pc.and_(is_new, fits), earlier["meme_id"], None), ids)

    by_image = _prefixed(prefix, pc.utf8_slice_codeunits(entries["rendered_id"], 0, ID_LENGTH))
    return pc.if_else(pc.and_(by_file, pc.is_in(by_image, corpus.amendments.removed)), by_image, ids)


def _with_spare_ids(entries: pa.Table, where: pa.Array | pa.ChunkedArray) -> pa.Table:
    return with_columns(
        entries, {"meme_id": pc.coalesce(pc.if_else(where, entries["_spare_id"], None), entries["meme_id"])}
    )


def _files(memes: pa.Table) -> pa.ChunkedArray:
    files = memes[FILE] if FILE in memes.column_names else pa.nulls(len(memes), pa.string())
    return pc.binary_join_element_wise(memes["rendered_id"], files, " ")


def _prefixed(prefix: str, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(prefix, ids, "")
