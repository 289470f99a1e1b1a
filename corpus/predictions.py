"""What each saved model has predicted for the workspace's memes, in `predictions/`."""

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.parquet import parquet_bytes, read_note, read_parquet
from ..storage.workspace import Workspace
from .sets import names_in

_FOLDER = "predictions"


def keep_predictions(workspace: Workspace, model: str, weights: str, predictions: pa.Table) -> None:
    """Stores the predictions, beside any that the same weights made for other memes.

    They have a `meme_id`, the likeliest `class` by name, and either `probability`, of the second of two classes, or
    a `probability_CLASS` for each of more.
    """
    if (read_note(workspace, _key(model)) or {}).get("weights") == weights:
        earlier = read_parquet(workspace, _key(model))
        others = earlier.filter(pc.invert(pc.is_in(earlier["meme_id"], predictions["meme_id"].combine_chunks())))
        predictions = pa.concat_tables([others, predictions])
    workspace.write(_key(model), parquet_bytes(predictions, {"weights": weights}))


def drop_other_predictions(workspace: Workspace, model: str, weights: str) -> None:
    """Deletes what a model of this name predicted, unless it had these weights."""
    if (read_note(workspace, _key(model)) or {}).get("weights", weights) != weights:
        workspace.delete(_key(model))


def models_with_predictions(workspace: Workspace) -> list[str]:
    return names_in(workspace, _FOLDER)


def read_model_predictions(workspace: Workspace, model: str) -> pa.Table:
    return read_parquet(workspace, _key(model))


def _key(model: str) -> str:
    return f"{_FOLDER}/{model}.parquet"
