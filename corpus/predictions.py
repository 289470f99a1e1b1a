"""What each saved model has predicted for the workspace's memes, in `predictions/`."""

import pyarrow as pa

from ..storage.parquet import parquet_bytes, read_note, read_parquet
from ..storage.workspace import Workspace
from .memes import Corpus, without
from .sets import names_in

_FOLDER = "predictions"


def keep_predictions(corpus: Corpus, model: str, weights: str, predictions: pa.Table) -> None:
    """Stores the predictions, beside any that the same weights made for other memes.

    They have a `meme_id`, the likeliest `class` by name, and either `probability`, of the second of two classes, or
    a `probability_CLASS` for each of more.
    """
    workspace = corpus.workspace
    if (read_note(workspace, predictions_key(model)) or {}).get("weights") == weights:
        others = without(read_model_predictions(workspace, model), predictions["meme_id"])
        predictions = pa.concat_tables([others, predictions])
    workspace.write(
        predictions_key(model), parquet_bytes(predictions, {"weights": weights, "corpus_version": corpus.version})
    )


def drop_other_predictions(workspace: Workspace, model: str, weights: str) -> None:
    """Deletes what a model of this name predicted, unless it had these weights."""
    if (read_note(workspace, predictions_key(model)) or {}).get("weights", weights) != weights:
        workspace.delete(predictions_key(model))


def models_with_predictions(workspace: Workspace) -> list[str]:
    return names_in(workspace, _FOLDER)


def read_model_predictions(workspace: Workspace, model: str) -> pa.Table:
    """Returns the model's predictions, less those for memes that have been removed or corrected since."""
    corpus, version = Corpus(workspace), (read_note(workspace, predictions_key(model)) or {}).get("corpus_version", 0)
    predictions = without(read_parquet(workspace, predictions_key(model)), corpus.gone())
    return without(predictions, corpus.amendments.since("corrected", version))


def predictions_key(model: str) -> str:
    return f"{_FOLDER}/{model}.parquet"
