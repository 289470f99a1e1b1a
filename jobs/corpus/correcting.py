"""What `import --replace` does beside any other import."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...corpus.memes import Corpus
from ...corpus.schema import FINISHED, is_finished, tidy_boxes, with_columns
from ...storage.workspace import Workspace

_CONTENT = ("boxes", "template", "template_id", "template_url", "rendered_id", "rendered_url")


def as_corrections(corpus: Corpus, entries: pa.Table, id_prefix: str, notes: list[str]) -> pa.Table:
    """Completes the rows that give half a caption, and gives a `_problem` to those that cannot be applied."""
    ids = pc.binary_join_element_wise(id_prefix, entries["meme_id"], "")
    known = corpus.look_up(ids.drop_null(), ["boxes", "rendered_id", FINISHED])
    known = known.take(pc.index_in(ids, known["meme_id"]))

    boxes = entries["boxes"].to_pylist()
    completed = 0
    for row in np.flatnonzero(entries["_in_halves"].fill_null(False)):
        old = known["boxes"][row].as_py()
        if boxes[row] and old:
            whole = tidy_boxes([boxes[row][0] or old[0], *(boxes[row][1:] or old[1:])])
            if whole != boxes[row]:
                completed += 1
            boxes[row] = whole
    if completed:
        notes.append(
            f"{completed:,} rows give half a caption, and the other half stays. A caption column replaces all."
        )

    is_empty = np.all([pc.is_null(entries[name]) for name in _CONTENT], axis=0)
    names_one_image = pc.and_(pc.is_null(entries["rendered_id"]), pc.is_null(entries[FINISHED]))
    is_other_image = pc.and_(names_one_image, pc.not_equal(entries["template_id"], known["rendered_id"]))
    problems = {
        "no meme has this id, and it has no caption, template or image": pc.and_(
            is_empty, pc.is_null(known["meme_id"])
        ),
        "its meme is a finished image; to replace that, add --finished": pc.and_(is_finished(known), is_other_image),
    }
    found = pc.coalesce(entries["_problem"], *(pc.if_else(holds, why, None) for why, holds in problems.items()))
    return with_columns(entries, {"boxes": pa.array(boxes, entries["boxes"].type), "_problem": found})


def after_correcting(workspace: Workspace, corrected: pa.ChunkedArray) -> list[str]:
    """Withdraws the old vectors from other programs too, and returns what is worth telling."""
    # An import that corrects nothing need not load these.
    from ...features.store.publish import publish_all
    from ...results.staleness import dependents_of_memes

    publish_all(workspace)
    notes = []
    if len(corrected):
        notes.append(f"{len(corrected):,} memes have another caption, template or image. Embed them again.")
    dependents = dependents_of_memes(workspace, corrected)
    if dependents:
        notes.append(f"These were made with the old values: {'; '.join(dependents)}.")
    return notes
