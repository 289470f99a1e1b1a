"""The workspace's memes as the entries that identification compares."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from ..corpus.memes import Corpus
from ..corpus.schema import INFERRED
from ..corpus.sets import within
from ..storage.errors import InputError
from ..storage.workspace import Workspace
from .verdicts import WORKSPACE, Entry

_COLUMNS = ("meme_id", "template", "template_id", "rendered_id", "boxes", INFERRED)
_ROWS_AT_ONCE = 10_000


def meme_entries(workspace: Workspace, set_name: str | None) -> list[Entry]:
    """Returns an entry for each meme of a set, or of the workspace."""
    memes = within(workspace, set_name, Corpus(workspace).require_memes().read())
    if not len(memes):
        raise InputError(f"The set {set_name!r} is empty. Choose another with --set.")
    return entries_of(memes)


def entries_of(memes: pa.Table) -> list[Entry]:
    columns = [name for name in _COLUMNS if name in memes.column_names]
    entries: list[Entry] = []
    for batch in memes.select(columns).to_batches(_ROWS_AT_ONCE):
        entries += [_entry_of(meme) for meme in batch.to_pylist()]
    return entries


def _entry_of(meme: Mapping[str, Any]) -> Entry:
    """Prefers the template to the finished image, since a template is described once for all its memes.

    What an earlier run inferred is left out, so that a verdict is never evidence for itself.
    """
    name = meme["meme_id"]
    inferred = (meme.get(INFERRED) or "").split()
    boxes = None
    if meme["boxes"] and "boxes" not in inferred:
        boxes = tuple(meme["boxes"])

    has_own_template = meme["template_id"] and "template_id" not in inferred
    if has_own_template and (boxes or not meme["rendered_id"]):
        template = meme["template"] or meme["template_id"]
        return Entry(WORKSPACE, name, meme["template_id"], boxes=boxes or (), template=template)
    if meme["rendered_id"]:
        adopted = (meme["template"], meme["template_id"]) if "template_id" in inferred else None
        return Entry(WORKSPACE, name, meme["rendered_id"], boxes=boxes, adopted=adopted)
    return Entry(WORKSPACE, name, problem="it has no image")
