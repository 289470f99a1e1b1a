"""Held-out memes that have a copy or a relative among the training memes, as stored in `leakage/`."""

import pyarrow as pa

from ..corpus.labels import read_labels
from ..storage.parquet import parquet_bytes, read_note, read_parquet
from ..storage.workspace import Workspace, digest


def save_leaks(workspace: Workspace, labels: pa.Table, name: str, pairs: pa.Table) -> None:
    """Stores the pairs that were found in these labels' splits."""
    workspace.write(_key(name), parquet_bytes(pairs, {"splits": _splits_digest(labels)}))


def read_leaks(workspace: Workspace, labels: str) -> pa.Table | None:
    """Returns a row for each pair of a held-out `meme_id` and a `training_id`, with its `split` and `kind`.

    Pairs hold for all labels with the same splits. It returns None if `leakage` has not run on those.
    """
    splits = _splits_digest(read_labels(workspace, labels))
    for key in sorted(workspace.keys("leakage"), key=lambda key: key != _key(labels)):
        if key.endswith(".parquet") and (read_note(workspace, key) or {}).get("splits") == splits:
            return read_parquet(workspace, key)
    return None


def _splits_digest(labels: pa.Table) -> str:
    columns = [name for name in ("meme_id", "split") if name in labels.column_names]
    return digest(labels.select(columns).sort_by("meme_id").to_pydict())


def _key(name: str) -> str:
    return f"leakage/{name}.parquet"
