"""Works out which inputs lack a vector, and reserves shards for them."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..storage.workspace import Workspace
from .store.layout import Axis, Embedding
from .store.ledger import DONE, PENDING, Ledger, Shard
from .views import VIEWS, View


def unmet_needs(embedding: Embedding, memes: pa.Table) -> pa.ChunkedArray:
    """Returns, for each meme, why it cannot have a vector in this embedding, or null if it can."""
    needs = {column: reason for view in embedding.views for column, reason in VIEWS[view].needs.items()}
    nothing = pa.scalar(None, pa.string())
    return pc.coalesce(*(pc.if_else(pc.is_null(memes[column]), why, nothing) for column, why in needs.items()))


def template_inputs(memes: pa.Table) -> pa.Table:
    ids = pa.chunked_array([pc.unique(memes["template_id"])])
    inputs = VIEWS["template"].inputs(ids, pa.table({"template_id": ids}))
    return inputs.append_column("template_index", [np.full(len(inputs), -1)])


def meme_inputs(axis: Axis, memes: pa.Table, template_index: np.ndarray) -> pa.Table:
    """Returns each meme's input in template order, so that a template's memes lie together and are read together."""
    view = VIEWS[axis.view] if axis.view else View()
    inputs = view.inputs(memes["meme_id"], memes).append_column("template_index", [template_index])
    # Taking joins the chunks, and a plain string column ends at 2 GiB.
    wide = {
        name: pa.large_string() if kind == pa.string() else kind
        for name, kind in zip(inputs.schema.names, inputs.schema.types, strict=True)
    }
    return inputs.cast(pa.schema(wide)).take(
        pc.sort_indices(memes, [("template_id", "ascending"), ("meme_id", "ascending")])
    )


def reserve_missing(workspace: Workspace, axis: Axis, inputs: pa.Table, workers: int) -> list[Shard]:
    """Makes sure that every input has a row, and returns the unfinished shards that hold any of them."""
    while True:
        ledger = Ledger(workspace, axis)
        known = ledger.outcomes(inputs["id"])
        is_current = known["state"].isin([PENDING, DONE]).to_numpy(copy=True)
        for column in ("input_hash", "template_index"):
            is_current &= known[column].to_numpy() == inputs[column].to_numpy()
        pending = [
            ledger.shards[number] for number in known["shard"][is_current & (known["state"] == PENDING)].unique()
        ]
        if is_current.all():
            return pending
        fresh = inputs.filter(~is_current) if is_current.any() else inputs
        sizes = shard_sizes(_runs(fresh), axis.shard_rows, workers if axis.view else 1)
        if reserved := ledger.reserve(fresh, sizes):
            return pending + reserved if axis.view else []


def shard_sizes(runs: Sequence[int], limit: int, workers: int) -> list[int]:
    """Returns near-equal sizes of shards, enough to keep every worker busy. A run that fits in one is not split."""
    total = sum(runs)
    target = math.ceil(total / (workers * math.ceil(total / (limit * workers))))
    sizes = [0]
    for run in runs:
        pieces = math.ceil(run / target)
        for piece in (run // pieces + (place < run % pieces) for place in range(pieces)):
            if sizes[-1] + piece > target:
                sizes.append(0)
            sizes[-1] += piece
    return sizes


def _runs(inputs: pa.Table) -> list[int]:
    """Returns the lengths of the runs of inputs that share an image."""
    if inputs["image_id"].null_count:
        return [len(inputs)]
    return list(np.diff(pc.run_end_encode(inputs["image_id"].combine_chunks()).run_ends, prepend=0))
