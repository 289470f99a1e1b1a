"""The columns of selected memes, as the workbench shows, counts and publishes them."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ..corpus.memes import Corpus
from ..corpus.schema import FINISHED, MEME, making_way
from ..storage.workspace import Workspace

Columns = dict[str, pa.ChunkedArray]

_ALWAYS_TAKEN = ("caption", "group", "label", "score", "anchors")  # with or without labels


def stored_columns(workspace: Workspace, memes: pa.Table, taken: Iterable[str] = ()) -> tuple[Columns, Columns]:
    """Returns the stored columns that these memes' table lacks: memetrics' own, then the sources' further ones.

    A further column makes way for any other of its name, and for those that are `taken`.
    """
    stored = Corpus(workspace).read()
    filled = [name for name in stored.column_names if stored[name].null_count < len(stored)]
    stored = stored.take(pc.index_in(memes["meme_id"], stored["meme_id"]))
    own = {name: stored[name] for name in filled if name in MEME.names and name not in memes.column_names}
    if FINISHED in own:
        own["finished"] = own.pop(FINISHED).fill_null(False)
    further = [name for name in filled if name not in MEME.names]
    names = making_way(further, {*_ALWAYS_TAKEN, *memes.column_names, *own, *taken})
    return own, {shown: stored[name] for shown, name in names.items()}


def with_template(memes: pa.Table) -> pa.Table:
    return memes.filter(pc.field("template").is_valid() | pc.field("template_id").is_valid())


def count_templates(memes: pa.Table) -> int:
    """Counts the groups, but for those that are one meme without a template."""
    return len(pc.unique(with_template(memes)["group"]))


def count_each(values: pa.ChunkedArray, names: Sequence[str]) -> dict[str, int]:
    counts = {each["values"]: each["counts"] for each in pc.value_counts(values).to_pylist()}
    return {name: counts.get(name, 0) for name in names}
